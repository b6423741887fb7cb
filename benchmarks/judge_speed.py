"""The embedded judge beside PyTorch: the same model, questions and cores. Linux only.

Run it with a Python that has torch and transformers. No question repeats, so no cache helps.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import IO

from judge_probes import DEFAULT_MODEL, Json, as_lines, ask_command, auroc, by_label, probes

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


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def send_and_close(pipe: IO[str], text: str) -> None:
    with pipe:
        pipe.write(text)


def run(command: list[str], requests: list[Json]) -> Run:
    """Times a first question from the start of the process, and then all the others."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        print(json.dumps(WARM_UP), file=process.stdin, flush=True)
        if "answers" not in json.loads(process.stdout.readline() or "{}"):
            sys.exit(f"{' '.join(command)} gave no answer")
        warm, warm_cpu = time.perf_counter(), cpu_seconds(process.pid)
        Thread(target=send_and_close, args=(process.stdin, as_lines(requests))).start()
        responses = [json.loads(process.stdout.readline()) for _ in requests]
        seconds, cpu = time.perf_counter() - warm, cpu_seconds(process.pid) - warm_cpu
        peak_kibibytes = os.wait4(process.pid, 0)[2].ru_maxrss
    return Run(warm - started, seconds, cpu, peak_kibibytes * 1024 / 1e6, responses)


def compare(requests: list[Json], commands: dict[str, list[str]], rounds: int) -> None:
    """The first command is ours. Commands take turns, and each counts with its fastest round."""
    tries = [{name: run(command, requests) for name, command in commands.items()} for _ in range(rounds)]
    runs = {name: min((each[name] for each in tries), key=lambda r: r.seconds) for name in commands}
    ours, *theirs = runs.values()
    tokens = [response["usage"]["input_tokens"] for response in ours.responses]
    print(f"\n{len(requests)} questions of {sum(tokens) / len(tokens):.0f} tokens on average")
    for name, result in runs.items():
        print(
            f"{name:18} {len(requests) / result.seconds:6.2f} questions/s"
            f" {1000 * result.cpu_seconds / len(requests):6.0f} ms CPU each"
            f"  AUROC {auroc(*by_label(requests, result.responses)):.3f}"
            f"  cold start {result.cold_start:.2f} s  peak {result.peak_megabytes:.0f} MB"
        )
    found, expected = ([r["answers"]["q"]["noul"] for r in each.responses] for each in (ours, theirs[0]))
    print(
        f"against PyTorch's best: {min(r.seconds for r in theirs) / ours.seconds:.2f}x by the clock,"
        f" {min(r.cpu_seconds for r in theirs) / ours.cpu_seconds:.2f}x by CPU time;"
        f" probabilities within {max(abs(a - b) for a, b in zip(found, expected, strict=True)):.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/thinkgate")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Hugging Face name or a folder")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    baseline = [sys.executable, str(Path(__file__).with_name("judge_pytorch.py")), arguments.model]
    short = probes("noul")
    for requests, batch_sizes in ((short, (16, 54)), ([lengthened(p) for p in short[::5]], (1, 4))):
        commands = {"thinkgate": ask_command(arguments.binary, arguments.model)}
        commands |= {f"PyTorch, batch {size}": [*baseline, str(size)] for size in batch_sizes}
        compare(requests, commands, arguments.rounds)


if __name__ == "__main__":
    main()
