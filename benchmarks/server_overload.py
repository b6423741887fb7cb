"""Times refusals of bad requests, floods a server whose judge hangs, and saturates the embedded judge.

    THINKGATE_BIN=target/release/thinkgate python benchmarks/server_overload.py

The server runs with its default limits, and the default model. Linux only.
"""

import asyncio
import itertools
import json
import re
import resource
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from tests.server.served import AGENT, REVIEWER, Client, Served, refund, serve

FLOODS = [(1500, 27_000), (3000, 27_000), (500, 1_000_000), (2000, 1_000_000)]
JUDGE_TIMEOUT = 8
JUDGED_CLIENTS, SECONDS_BUSY = 64, 8


def closure(words: str, prompt_size: int = 1) -> bytes:
    """A check that needs the judge, as that of a refund does not."""
    call = {"id": "1", "type": "function", "function": {"name": "close_account", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "x" * prompt_size},
        {"role": "user", "content": f"Close my account. {words}"},
        {"role": "assistant", "tool_calls": [call]},
    ]
    return json.dumps({"messages": messages}).encode()


def time_refusals(server: Served) -> None:
    bodies = {
        "64 MB": b" " * (64 << 20),
        "nested a million deep": b'{"messages": ' + b"[" * 1_000_000,
        "ten million values": b'{"context": [' + b"0," * 10_000_000,
        "cut off": json.dumps(refund(10)).encode()[:-9],
    }
    print("| request | status | median ms, upload included | cause given |\n|---|---|---|---|")
    for name, body in bodies.items():
        times = []
        for _ in range(5):
            start = time.perf_counter()
            reply = server.call("/v1/check", body)
            times.append((time.perf_counter() - start) * 1000)
        print(
            f"| {name} | {reply.status} | {statistics.median(times):.1f} | {reply.body['error']['message']} |"
        )


async def post(port: int, body: bytes) -> str:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /v1/check HTTP/1.1\r\nx-thinkgate-key: {AGENT}\r\ncontent-length: {len(body)}\r\n\r\n"
    try:
        writer.write(head.encode())
        writer.write(body)
        return (await reader.readline()).decode()[9:12] or "closed"
    except OSError:
        return "reset"
    finally:
        writer.transport.abort()


async def flood(server: Served, clients: int, size: int) -> None:
    body = closure("Now.", size)
    replies = asyncio.gather(*(post(server.port, body) for _ in range(clients)))
    await asyncio.sleep(JUDGE_TIMEOUT / 2)
    inbox = await asyncio.to_thread(server.call, "/v1/decisions", key=REVIEWER)
    unjudged = await asyncio.to_thread(server.call, "/v1/check", refund(10))
    statuses = dict(sorted(Counter(await asyncio.wait_for(replies, 120)).items()))
    peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
    print(
        f"| {clients} x {size // 1000} KB | {statuses} | {inbox.status} | {unjudged.status} | {int(peak) // 1024} |"
    )


def time_refunds(server: Served, state: str, goes_on: Callable[[], bool]) -> None:
    times = []
    with closing(Client(server.port)) as client:
        while goes_on():
            start = time.perf_counter()
            assert client.call("/v1/check", refund(10)).body["decision"] == "pass"
            times.append((time.perf_counter() - start) * 1000)
            time.sleep(0.01)
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"| {state} | {len(times)} | {statistics.median(times):.1f} | {p95:.1f} | {max(times):.1f} |")


def lasting(seconds: float) -> Callable[[], bool]:
    end = time.monotonic() + seconds
    return lambda: time.monotonic() < end


def saturate(server: Served) -> None:
    serials, has_answered, is_over, waits = itertools.count(), threading.Event(), threading.Event(), []

    def keep_asking() -> None:
        while not is_over.is_set():
            start = time.perf_counter()
            reply = server.call("/v1/check", closure(f"My customer number is {next(serials)}."))
            has_answered.set()
            assert reply.body["calls"][0]["answers"], reply
            waits.append(time.perf_counter() - start)

    print("\n| the embedded judge | judge-free checks | median ms | p95 | slowest |\n|---|---|---|---|---|")
    time_refunds(server, "is idle", lasting(SECONDS_BUSY))
    with ThreadPoolExecutor(JUDGED_CLIENTS) as threads:
        clients = [threads.submit(keep_asking) for _ in range(JUDGED_CLIENTS)]
        try:
            time_refunds(server, "loads its model", lambda: not has_answered.is_set())
            time_refunds(server, f"has {JUDGED_CLIENTS} clients", lasting(SECONDS_BUSY))
        finally:
            is_over.set()
    for client in clients:
        client.result()
    print(f"\n{len(waits)} judged checks took a median of {statistics.median(waits) * 1000:.0f} ms.")


def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as silent:
        judge = f"systemone:http://127.0.0.1:{silent.getsockname()[1]}"

        def start() -> Served:
            return serve(f"sqlite://{folder}/gate.db", "--judge-timeout", JUDGE_TIMEOUT, judge=judge)

        with closing(start()) as server:
            time_refusals(server)
        print(
            "\n| at once | replies | a reviewer's request | a judge-free check | peak MB |\n|---|---|---|---|---|"
        )
        for clients, size in FLOODS:
            with closing(start()) as server:
                asyncio.run(flood(server, clients, size))
        with closing(serve(f"sqlite://{folder}/busy.db", judge="local")) as server:
            saturate(server)


if __name__ == "__main__":
    main()
