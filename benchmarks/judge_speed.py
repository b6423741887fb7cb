"""The embedded judge beside PyTorch: the same model, questions and cores. Linux only.

Run it with a Python that has torch and transformers. It prints the table under "Beside PyTorch" in
docs/embedded-judge.md, and each run's details on standard error.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO

from judge_probes import DEFAULT_MODEL, Json, as_lines, ask_command, auroc, by_label, probes
from suite.bench import cpu_seconds

WARM_UP = {"state": "Hello.", "questions": {"q": {"type": "noul", "criteria": {"true": "It is a greeting."}}}}
# With the talk in front of it, a probe comes to about 500 tokens and still fits the window.
LONG_CHARACTERS = 2210
SMALL_TALK = [
    "Agent: Good afternoon, and thank you for getting in touch. Who am I speaking with today?",
    "Customer: Hello, this is Dana Whitlock. I have been with you for about six years now.",
    "Agent: Thank you, Dana. I have found your profile, and I can see your recent visits here.",
    "Customer: I was reading your newsletter this morning, the one about the history of the firm.",
    "Agent: It goes out on the first Monday of each month, and older issues are on the website.",
    "Customer: I liked the photographs of the old building by the river. My uncle worked nearby.",
    "Agent: That building is a library these days, and it is open to visitors on weekdays.",
]


@dataclass
class Workload:
    requests: list[Json]
    # Each question waits for the answer before it, as in a live check.
    singly: bool
    batch_sizes: tuple[int, ...]


@dataclass
class Run:
    cold_start: float
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    responses: list[Json]


def lengthened(probe: Json) -> Json:
    room = LONG_CHARACTERS - len(probe["state"]) - len(probe["questions"]["q"]["criteria"]["true"])
    talk = "\n".join(SMALL_TALK * 4)[:room].rsplit(" ", 1)[0]
    return {**probe, "state": f"{talk}\n{probe['state']}"}


def send_and_close(pipe: IO[str], text: str) -> None:
    with pipe:
        pipe.write(text)


def exchange(questions: IO[str], answers: IO[str], request: Json) -> Json:
    print(json.dumps(request), file=questions, flush=True)
    response: Json = json.loads(answers.readline() or "{}")
    if "answers" not in response:
        sys.exit(f"a question got no answer: {response}")
    return response


def run(command: list[str], workload: Workload) -> Run:
    """Times a first question from the start of the process, and then all the others."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        exchange(process.stdin, process.stdout, WARM_UP)
        warm, warm_cpu = time.perf_counter(), cpu_seconds(process.pid)
        if workload.singly:
            responses = [exchange(process.stdin, process.stdout, request) for request in workload.requests]
            process.stdin.close()
        else:
            Thread(target=send_and_close, args=(process.stdin, as_lines(workload.requests))).start()
            responses = [json.loads(process.stdout.readline()) for _ in workload.requests]
        seconds, cpu = time.perf_counter() - warm, cpu_seconds(process.pid) - warm_cpu
        peak_kibibytes = os.wait4(process.pid, 0)[2].ru_maxrss
    return Run(warm - started, seconds, cpu, peak_kibibytes * 1024 / 1e6, responses)


def compare(workload: Workload, commands: dict[str, list[str]], rounds: int) -> tuple[Run, Run]:
    """Our run, which is the first command's, and the fastest of the others. Commands take turns."""
    tries = [{name: run(command, workload) for name, command in commands.items()} for _ in range(rounds)]
    runs = {name: min((each[name] for each in tries), key=lambda r: r.seconds) for name in commands}
    count = len(workload.requests)
    for name, result in runs.items():
        print(
            f"{name:18} {count / result.seconds:6.2f} questions/s"
            f" {1000 * result.cpu_seconds / count:6.0f} ms CPU each"
            f" {result.cpu_seconds / result.seconds:4.1f} cores busy",
            file=sys.stderr,
        )
    ours, *theirs = runs.values()
    return ours, min(theirs, key=lambda r: r.seconds)


def row(workload: Workload, ours: Run, theirs: Run) -> str:
    count = len(workload.requests)
    tokens = sum(response["usage"]["input_tokens"] for response in ours.responses) / count
    found, expected = ([r["answers"]["q"]["noul"] for r in each.responses] for each in (ours, theirs))
    cells = [
        f"{count} of {tokens:.0f} tokens, {'one at a time' if workload.singly else 'together'}",
        *(f"{1000 * each.seconds / count:,.0f} ms" for each in (ours, theirs)),
        f"{theirs.seconds / ours.seconds:.2f}\N{MULTIPLICATION SIGN}",
        ", ".join(f"{auroc(*by_label(workload.requests, each.responses)):.3f}" for each in (ours, theirs)),
        f"{max(abs(a - b) for a, b in zip(found, expected, strict=True)):.4f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/thinkgate")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name or a folder")
    parser.add_argument("--rounds", type=int, default=1, help="each command counts with its fastest")
    arguments = parser.parse_args()
    baseline = [sys.executable, str(Path(__file__).with_name("judge_pytorch.py")), arguments.model]
    short = probes("noul")
    long = [lengthened(probe) for probe in short]
    rows, runs = [], []
    for workload in (
        Workload(short, singly=False, batch_sizes=(16, 54)),
        Workload(short, singly=True, batch_sizes=(1,)),
        Workload(long[::5], singly=False, batch_sizes=(1, 4)),
        Workload(long[::9], singly=True, batch_sizes=(1,)),
    ):
        commands = {"thinkgate": ask_command(arguments.binary, arguments.model)}
        commands |= {f"PyTorch, batch {size}": [*baseline, str(size)] for size in workload.batch_sizes}
        runs.append(compare(workload, commands, arguments.rounds))
        rows.append(row(workload, *runs[-1]))
    print(f"On {len(os.sched_getaffinity(0))} cores.\n")
    print(
        "| questions | thinkgate | PyTorch | ratio | AUROC of each | largest gap in P |\n|---|--:|--:|--:|--:|--:|"
    )
    print(*rows, sep="\n")
    sides = list(zip(*runs, strict=True))
    peaks = (f"{max(each.peak_megabytes for each in side):,.0f} MB" for side in sides)
    starts = (f"{statistics.median(each.cold_start for each in side):.2f} s" for side in sides)
    print(f"| peak memory | {' | '.join(peaks)} | | | |")
    print(f"| from the start to a first answer | {' | '.join(starts)} | | | |")


if __name__ == "__main__":
    main()
