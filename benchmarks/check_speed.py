"""CPU time of one check without the judge, from the conversation's JSON text, beside a baseline.

The baseline is a script that takes a domain and an episode file, and prints "N us of CPU per check".
Each side is given its best of several runs, so that a busy machine weighs on neither.
"""

import argparse
import re
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 20


def cpu_of(command: list[str]) -> tuple[float, str]:
    """The CPU seconds of a command, on all its threads and in the kernel, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, printed


def ours(example: Path, domain: str, episodes: Path, now: str, runs: int) -> float:
    """Microseconds a check. Reading the episodes and loading the pack are timed apart and taken off."""
    command = [str(example), str(ROOT / "packs" / domain), str(episodes), now]
    set_up = min(cpu_of([*command, "0"])[0] for _ in range(runs))
    seconds, printed = min(cpu_of([*command, str(ROUNDS)]) for _ in range(runs))
    return (seconds - set_up) / int(printed.split()[0]) * 1e6


def theirs(baseline: Path, domain: str, episodes: Path, runs: int) -> float:
    printed = "".join(cpu_of([sys.executable, str(baseline), domain, str(episodes)])[1] for _ in range(runs))
    return min(float(figure) for figure in re.findall(r"([\d.]+) us of CPU per check", printed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder that holds DOMAIN/dev.jsonl")
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--example", type=Path, default=ROOT / "target/release/examples/check_speed")
    parser.add_argument("--domains", nargs="+", default=["airline", "retail"])
    parser.add_argument("--now", default="2024-05-15T15:00:00-05:00")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    for domain in options.domains:
        episodes = options.corpus / domain / "dev.jsonl"
        measured = ours(options.example, domain, episodes, options.now, options.runs)
        line = f"{domain}: {measured:.0f} us of CPU a check"
        if options.baseline:
            baseline = theirs(options.baseline, domain, episodes, options.runs)
            line += f", baseline {baseline:.0f} us, ratio {baseline / measured:.2f}"
        print(line)


if __name__ == "__main__":
    main()
