"""What every part is given, and how it measures and prints."""

import ctypes
import os
import re
import subprocess
import textwrap
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.server.served import environment

# The time in the corpus's airline episodes, and in the made-up ones.
NOW = "2024-05-15T15:00:00-05:00"
SCALES = (1, 10)


@dataclass(frozen=True)
class Bench:
    folder: Path
    thinkgate: Path
    example: Path
    corpus: Path | None
    baseline: Path | None
    tensorzero: Path | None
    postgres: str | None
    large: bool
    quick: bool

    def rounds(self, usual: int) -> int:
        return max(1, usual // 50) if self.quick else usual

    def database(self, name: str) -> str:
        return f"sqlite://{self.folder}/{name}.db"


def gate_options(pack: str) -> list[str]:
    return ["--pack", pack, "--judge", "none", "--now", NOW]


@dataclass(frozen=True)
class Spent:
    """Seconds, and megabytes at the peak."""

    cpu: float
    wall: float
    memory: float


def spent_by(command: Sequence[object], output: Path, exits: Sequence[int] = (0,)) -> Spent:
    """Runs a command from its start. The peak is sampled, so it is zero for one that ends at once."""
    peaks, ended = [0], threading.Event()

    def watch(status: Path) -> None:
        # The kernel's own figure for a child starts from that of its parent.
        while not ended.wait(0.05):
            peaks.extend(map(int, re.findall(r"VmHWM:\s+(\d+)", status.read_text())))

    with output.open("wb") as printed:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=printed, env=environment())
        watcher = threading.Thread(target=watch, args=[Path(f"/proc/{process.pid}/status")], daemon=True)
        watcher.start()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall = time.perf_counter() - started
    ended.set()
    watcher.join()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in exits:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Spent(usage.ru_utime + usage.ru_stime, wall, max(peaks) * 1024 / 1e6)


def cpu_seconds(pid: int) -> float:
    """Of a running process, on all its threads."""
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def say(paragraph: str) -> None:
    print(f"\n{textwrap.fill(' '.join(paragraph.split()), 120, break_on_hyphens=False)}", flush=True)


def section(title: str, method: str) -> None:
    print(f"\n### {title}")
    say(method)


def table(labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as it is measured. The columns of figures follow those of labels."""
    print(f"\n| {' | '.join([*labels, *figures])} |\n|{'---|' * len(labels)}{'--:|' * len(figures)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def ms(seconds: float | None) -> str:
    return "–" if seconds is None else f"{seconds * 1e3:.{2 if seconds < 0.01 else 1}f}"


def beside(ours: float, theirs: float | None) -> list[str]:
    """Two times in ms, and the first as a share of the second."""
    return [ms(ours), ms(theirs), f"{ours / theirs:.2f}" if theirs else "–"]
