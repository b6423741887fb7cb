"""Times refusals of bad requests, then floods a server whose judge hangs and reads its peak memory.

    THINKGATE_BIN=target/release/thinkgate python benchmarks/server_overload.py

The server runs with its default limits. Linux only.
"""

import asyncio
import json
import re
import resource
import shutil
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from tests.server.served import AGENT, PACK, REVIEWER, Served, refund, serve

FLOODS = [(1500, 27_000), (3000, 27_000), (500, 1_000_000), (2000, 1_000_000)]
JUDGE_TIMEOUT = 8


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
    check = refund(10)
    check["messages"].insert(0, {"role": "system", "content": "x" * size})
    body = json.dumps(check).encode()
    replies = asyncio.gather(*(post(server.port, body) for _ in range(clients)))
    await asyncio.sleep(JUDGE_TIMEOUT / 2)
    inbox = await asyncio.to_thread(server.call, "/v1/decisions", key=REVIEWER)
    statuses = dict(sorted(Counter(await asyncio.wait_for(replies, 120)).items()))
    peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[0]
    print(f"| {clients} x {size // 1000} KB | {statuses} | {inbox.status} | {int(peak) // 1024} |")


def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as silent:
        pack = Path(shutil.copytree(PACK, f"{folder}/pack"))
        declared = (pack / "pack.toml").read_text()
        (pack / "pack.toml").write_text(declared.replace("not_requested = false", "not_requested = true"))
        judge = f"systemone:http://127.0.0.1:{silent.getsockname()[1]}"

        def start() -> Served:
            return serve(
                f"sqlite://{folder}/gate.db", "--judge-timeout", JUDGE_TIMEOUT, pack=pack, judge=judge
            )

        with closing(start()) as server:
            time_refusals(server)
        print("\n| at once | replies | a reviewer's request meanwhile | peak MB |\n|---|---|---|---|")
        for clients, size in FLOODS:
            with closing(start()) as server:
                asyncio.run(flood(server, clients, size))


if __name__ == "__main__":
    main()
