"""The proxy's cost per request beside TensorZero's, over an upstream that answers at once. Linux only.

    pip install tensorzero==2026.6.0
    python benchmarks/proxy.py target/release/thinkgate

The targets take turns, request by request, each on one kept-alive connection. CPU is the whole
process's, background work included. thinkgate keeps its audit log in SQLite on disk; TensorZero runs
with observability and usage analytics off.
"""

import argparse
import ctypes
import http.client
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import proxy_fixtures as fixtures

TENSORZERO_CONFIG = """
[gateway]
disable_pseudonymous_usage_analytics = true
observability.enabled = false
"""
TENSORZERO_MODEL = """
[models.{model}]
routing = ["mock"]
providers.mock = {{ type = "openai", api_base = "{url}", model_name = "{model}", api_key_location = "none" }}
"""
TENSORZERO_MAIN = """
import signal, sys, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
)
print(gateway.base_url, flush=True)
signal.pause()
"""
WARM_UP = 20


@dataclass
class Target:
    name: str
    url: str
    pid: int
    model_prefix: str = ""

    def cpu_seconds(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)


@dataclass(frozen=True)
class Case:
    size: int
    write: bool
    stream: bool
    unseen: bool

    def __str__(self) -> str:
        return ("write checked by code" if self.write else "unchecked turn") + ", streamed" * self.stream


@contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[str]]:
    quiet = {
        "TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS": "1",
        "THINKGATE_REVIEWER_KEY": "benchmark" * 4,
    }
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def first_line(process: subprocess.Popen[str], start: str = "") -> str:
    return next(line.strip() for line in process.stdout or [] if line.startswith(start))


def start_thinkgate(stack: ExitStack, binary: str, folder: Path, upstream: str) -> Target:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--pack", "airline", "--judge", "none", "--now", fixtures.NOW, "--upstream", upstream]
    options += ["--listen", f"127.0.0.1:{port}", "--db", f"sqlite://{folder}/gate.db"]
    process = stack.enter_context(running(binary, "serve", *options))
    while process.poll() is None:
        with socket.socket() as attempt:
            if attempt.connect_ex(("127.0.0.1", port)) == 0:
                return Target("thinkgate", f"http://127.0.0.1:{port}/v1", process.pid)
        time.sleep(0.05)
    raise SystemExit("thinkgate did not start")


def start_tensorzero(stack: ExitStack, folder: Path, upstream: str) -> Target:
    models = [TENSORZERO_MODEL.format(model=model, url=upstream) for model in ("mock-write", "mock-text")]
    config = folder / "tensorzero.toml"
    config.write_text(TENSORZERO_CONFIG + "".join(models))
    process = stack.enter_context(running(sys.executable, "-c", TENSORZERO_MAIN, str(config)))
    return Target("TensorZero", first_line(process, "http"), process.pid, "tensorzero::model_name::")


def round_trip(connection: http.client.HTTPConnection, target: Target, body: bytes, case: Case) -> float:
    path = urlsplit(target.url).path.rstrip("/") + "/chat/completions"
    start = time.perf_counter()
    connection.request("POST", path, body, {"content-type": "application/json"})
    # Keeps a delayed acknowledgement of ours from stalling a stream.
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    response = connection.getresponse()
    answer = response.read()
    seconds = time.perf_counter() - start
    delivered = (b"cancel_reservation" if case.write else b"word") in answer
    outcome = "pass" if case.write else "not_checked"
    if not delivered or (target.name == "thinkgate" and response.headers["x-thinkgate-outcome"] != outcome):
        raise SystemExit(f"{target.name} did not give the expected answer: {answer[:500]!r}")
    return seconds


def measure(targets: list[Target], case: Case, requests: int) -> str:
    history = fixtures.conversation(case.size)
    model = "mock-write" if case.write else "mock-text"
    connections = [http.client.HTTPConnection(urlsplit(target.url).netloc) for target in targets]
    if not case.unseen:
        for target, connection in zip(targets, connections, strict=True):
            previous = fixtures.request(history, target.model_prefix + "mock-text", case.stream)
            round_trip(connection, target, previous, replace(case, write=False))
    times: list[list[float]] = [[] for _ in targets]
    for serial in range(-WARM_UP, requests):
        if serial == 0:
            time.sleep(1)
            before = [target.cpu_seconds() for target in targets]
        for target, connection, own in zip(targets, connections, times, strict=True):
            body = fixtures.request(fixtures.continued(history), target.model_prefix + model, case.stream)
            own.append(round_trip(connection, target, body, case))
    time.sleep(1)  # Lets background writes finish, so that they count.
    _, *cpu = [
        (target.cpu_seconds() - start) / requests for target, start in zip(targets, before, strict=True)
    ]
    alone, *medians = [statistics.median(own[WARM_UP:]) for own in times]
    added = [median - alone for median in medians]
    cells = [f"{ours * 1e3:.2f} | {theirs * 1e3:.2f} | {ours / theirs:.2f}" for ours, theirs in (cpu, added)]
    return f"| {len(body) / 1000:.0f} KB | {case} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("thinkgate", help="a release build")
    parser.add_argument("--requests", type=int, default=500, help="for each target and case")
    parser.add_argument(
        "--unseen",
        action="store_true",
        help="skip the previous turn, so that the log stores each conversation whole",
    )
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(running(sys.executable, fixtures.__file__))
        upstream = f"http://127.0.0.1:{first_line(mock)}/v1"
        targets = [
            Target("the upstream", upstream, mock.pid),
            start_thinkgate(stack, arguments.thinkgate, folder, upstream),
            start_tensorzero(stack, folder, upstream),
        ]
        print("| request | answer | CPU, ms | TensorZero | ratio | added median, ms | TensorZero | ratio |")
        print("|---|---|--:|--:|--:|--:|--:|--:|")
        for size in (27_000, 270_000):
            for stream in (False, True):
                for write in (False, True):
                    case = Case(size, write, stream, arguments.unseen)
                    print(measure(targets, case, arguments.requests), flush=True)
        print(f"\nload average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
