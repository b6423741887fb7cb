"""The Python package: a bare check, and the middleware."""

import json
import time
from contextlib import closing
from importlib.util import find_spec

from suite.bench import NOW, Bench, beside, ms, say, section, table
from suite.workload import Workload, baseline_seconds, workloads

CHECKS = 500


def bare_check(bench: Bench, workload: Workload) -> list[str]:
    import thinkgate

    db = bench.database(f"python-{workload.file.stem}")
    with closing(thinkgate.Gate(workload.pack, judge="none", now=NOW, db=db)) as gate:
        for text in workload.whole_passes(1):
            gate.check(json.loads(text))
        texts = workload.whole_passes(bench.rounds(CHECKS))
        cpu, wall = time.process_time(), time.perf_counter()
        for text in texts:
            gate.check(json.loads(text))
        cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    times = beside(cpu / len(texts), baseline_seconds(bench, workload))
    return [*workload.labels(), *times, ms(wall / len(texts))]


def run(bench: Bench) -> None:
    section(
        "Python",
        """`gate.check(json.loads(text))` on the same writes, in mean ms. Each is synced to SQLite on disk, and the
        script records nothing.""",
    )
    if not find_spec("thinkgate"):
        return say("Not measured: the `thinkgate` wheel is not installed in this Python.")
    from thinkgate._native import OPTIMISED

    if not OPTIMISED:
        say("The wheel is a debug build, so these times are far too long.")
    columns = ["CPU", "script", "ratio", "wall"]
    table(["pack", "conversation"], columns, (bare_check(bench, workload) for workload in workloads(bench)))
    if not find_spec("langchain"):
        return say("The middleware was not measured: `langchain` is not installed in this Python.")
    from suite import langchain_step

    return langchain_step.run(bench)
