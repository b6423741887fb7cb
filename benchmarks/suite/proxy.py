"""The proxy's cost per request beside TensorZero's, over an upstream that answers at once."""

import http.client
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from suite import ROOT, made_up
from suite.bench import SCALES, Bench, beside, cpu_seconds, gate_options, say, section, table
from tests.server.served import AGENT, Served, environment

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
USUAL_SIZE = 27_000
WARM_UP, REQUESTS = 20, 300


@dataclass
class Target:
    name: str
    url: str
    pid: int
    model_prefix: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    write: bool = False
    stream: bool = False


# The first comes before the log has seen the conversation up to its last exchange, and so stores it whole.
UNSEEN = Case("write, history never seen", write=True)
CASES = [
    Case("unchecked turn"),
    Case("unchecked turn, streamed", stream=True),
    Case("write", write=True),
    Case("write, streamed", write=True, stream=True),
]


@contextmanager
def serving(*command: str | Path) -> Iterator[tuple[str, int]]:
    """The URL that a program prints, and its process id."""
    quiet = environment(TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS="1")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=quiet, cwd=ROOT / "benchmarks"
    ) as process:
        try:
            url = next((line.strip() for line in process.stdout or [] if line.startswith("http")), None)
            if not url:
                raise SystemExit(f"{command[0]} did not start a server")
            yield url, process.pid
        finally:
            process.kill()


def start(stack: ExitStack, bench: Bench) -> list[Target]:
    upstream = Target("the upstream", *stack.enter_context(serving(sys.executable, "-m", "suite.upstream")))
    options = ["--db", bench.database("proxy"), "--upstream", upstream.url, *gate_options("airline")]
    gate = stack.enter_context(closing(Served(*options)))
    targets = [upstream, Target("thinkgate", f"{gate.url}/v1", gate.process.pid)]
    if bench.tensorzero:
        models = [
            TENSORZERO_MODEL.format(model=name, url=upstream.url) for name in ("mock-write", "mock-text")
        ]
        config = bench.folder / "tensorzero.toml"
        config.write_text(TENSORZERO_CONFIG + "".join(models))
        url, pid = stack.enter_context(serving(bench.tensorzero, "-c", TENSORZERO_MAIN, config))
        targets.append(Target("TensorZero", url, pid, "tensorzero::model_name::"))
    return targets


def round_trip(
    connection: http.client.HTTPConnection, target: Target, messages: list[made_up.Json], case: Case
) -> float:
    model = target.model_prefix + ("mock-write" if case.write else "mock-text")
    body = made_up.request(messages, model, case.stream)
    path = urlsplit(target.url).path.rstrip("/") + "/chat/completions"
    started = time.perf_counter()
    connection.request("POST", path, body, {"content-type": "application/json", "x-thinkgate-key": AGENT})
    # Keeps a delayed acknowledgement of ours from stalling a stream.
    connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    response = connection.getresponse()
    answer = response.read()
    seconds = time.perf_counter() - started
    delivered = (b"cancel_reservation" if case.write else b"word") in answer
    outcome = "pass" if case.write else "not_checked"
    if not delivered or (target.name == "thinkgate" and response.headers["x-thinkgate-outcome"] != outcome):
        raise SystemExit(f"{target.name} did not give the expected answer: {answer[:500]!r}")
    return seconds


def measure(bench: Bench, targets: list[Target], history: list[made_up.Json], case: Case) -> list[str]:
    """The targets take turns, request by request, each on one kept-alive connection."""
    connections = [http.client.HTTPConnection(urlsplit(target.url).netloc) for target in targets]

    def each_in_turn(messages: list[made_up.Json], case: Case) -> list[float]:
        return [round_trip(*pair, messages, case) for pair in zip(connections, targets, strict=True)]

    def settled_cpu() -> list[float]:
        time.sleep(0 if bench.quick else 0.3)  # Lets background writes finish, so that they count.
        return [cpu_seconds(target.pid) for target in targets]

    if case != UNSEEN:
        each_in_turn(history, CASES[0])
    for _ in range(bench.rounds(WARM_UP)):
        each_in_turn(made_up.continued(history), case)
    before = settled_cpu()
    times = [each_in_turn(made_up.continued(history), case) for _ in range(bench.rounds(REQUESTS))]
    _, *cpu = [(end - start) / len(times) for start, end in zip(before, settled_cpu(), strict=True)]
    alone, *medians = map(statistics.median, zip(*times, strict=True))
    added = [median - alone for median in medians]
    cells = [beside(ours, next(iter(theirs), None)) for ours, *theirs in (cpu, added)]
    return [case.name, f"{len(made_up.request(history, '', False)) / 1000:.0f} KB", *cells[0], *cells[1]]


def run(bench: Bench) -> None:
    section(
        "The proxy",
        """Chat Completions requests with a made-up airline conversation, over an upstream that answers at once, in
        ms. CPU is the whole process's. thinkgate logs to SQLite on disk; TensorZero checks and logs nothing.""",
    )
    if not bench.tensorzero:
        say("No `--tensorzero` was given, so its columns are empty.")
    with ExitStack() as stack:
        targets = start(stack, bench)
        histories = [made_up.conversation(USUAL_SIZE * scale) for scale in SCALES]
        rows = (measure(bench, targets, history, case) for history in histories for case in [UNSEEN, *CASES])
        columns = ["CPU", "TensorZero", "ratio", "added median", "TensorZero", "ratio"]
        table(["answer", "request"], columns, rows)
