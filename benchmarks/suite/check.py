"""One check: inside a process, and as a command from its start."""

import json
import statistics
import sys

import check_speed

from suite.bench import NOW, Bench, beside, gate_options, ms, say, section, spent_by, table
from suite.workload import Workload, baseline_seconds, save, workloads

COMMANDS = 15


def in_process(bench: Bench, workload: Workload) -> list[str]:
    micros = check_speed.ours(bench.example, workload.pack, workload.file, NOW, bench.rounds(3))
    return [*workload.labels(), *beside(micros / 1e6, baseline_seconds(bench, workload))]


def as_command(bench: Bench, workload: Workload) -> list[str]:
    draft, output = bench.folder / "draft.json", bench.folder / "output"
    ours, theirs = [], []
    for episode in workload.episodes[:: max(1, len(workload.episodes) // bench.rounds(COMMANDS))]:
        draft.write_text(json.dumps(episode["messages"]))
        command = [bench.thinkgate, "check", "--json", *gate_options(workload.pack), draft]
        ours.append(spent_by(command, output, exits=(0, 1)))
        if bench.baseline:
            script = [sys.executable, bench.baseline, workload.pack, save([episode], draft)]
            theirs.append(spent_by(script, output).cpu)
    cpu = beside(statistics.median(run.cpu for run in ours), statistics.median(theirs) if theirs else None)
    return [*workload.labels(), *cpu, ms(statistics.median(run.wall for run in ours))]


def run(bench: Bench) -> None:
    labels, columns = ["pack", "conversation"], ["CPU", "script", "ratio"]
    section("A check", "Mean CPU ms on all threads, from the conversation's JSON text to the verdict.")
    if bench.example.exists():
        table(labels, columns, (in_process(bench, workload) for workload in workloads(bench)))
    else:
        say("Not measured: the `check_speed` example has not been built.")
    say("`thinkgate check` and the script as commands, from the start of the process, in median ms.")
    table(labels, [*columns, "wall"], (as_command(bench, workload) for workload in workloads(bench)))
