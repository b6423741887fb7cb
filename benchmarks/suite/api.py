"""`POST /v1/check`, one request at a time and many at once."""

import statistics
import time
from contextlib import ExitStack, closing

from suite.bench import Bench, cpu_seconds, gate_options, ms, section, table
from suite.workload import Workload, workloads
from tests.server.served import Client, Served

AT_ONCE = 16
REQUESTS = 500


def bodies(requests: list[str]) -> list[bytes]:
    return [f'{{"messages": {messages}}}'.encode() for messages in requests]


def exchange(clients: list[Client], batch: list[bytes]) -> float:
    """The seconds until every body of the batch has its verdict."""
    started = time.perf_counter()
    for client, body in zip(clients, batch, strict=False):
        client.send("/v1/check", body)
    for client in clients[: len(batch)]:
        response = client.connection.getresponse()
        reply = response.read()
        if response.status != 200:
            raise SystemExit(f"a check was refused: {reply[:500]!r}")
    return time.perf_counter() - started


def measure(bench: Bench, workload: Workload) -> list[str]:
    with ExitStack() as stack:
        served = Served("--db", bench.database(f"api-{workload.file.stem}"), *gate_options(workload.pack))
        server = stack.enter_context(closing(served))
        clients = [stack.enter_context(closing(Client(server.port))) for _ in range(AT_ONCE)]
        for body in bodies(workload.whole_passes(1)):
            exchange(clients, [body])
        singly, together = (bodies(workload.whole_passes(bench.rounds(REQUESTS))) for _ in range(2))
        before = cpu_seconds(server.process.pid)
        times = [exchange(clients, [body]) for body in singly]
        cpu = (cpu_seconds(server.process.pid) - before) / len(times)
        busy = sum(exchange(clients, together[at : at + AT_ONCE]) for at in range(0, len(together), AT_ONCE))
    median, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    return [*workload.labels(), ms(cpu), ms(median), ms(p95), f"{len(together) / busy:,.0f}"]


def run(bench: Bench) -> None:
    section(
        "The HTTP API",
        """`POST /v1/check` of the same writes over loopback, in ms. Each is synced to SQLite on disk before its
        answer, and the log already holds the earlier turns. The client shares the cores. There is no baseline.""",
    )
    columns = ["server CPU", "median", "p95", f"checks/s, {AT_ONCE} at once"]
    table(["pack", "conversation"], columns, (measure(bench, workload) for workload in workloads(bench)))
