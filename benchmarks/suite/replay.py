"""Replay of a large log: throughput, cores used and peak memory."""

import json
import sys
from itertools import cycle
from pathlib import Path

from suite.bench import Bench, gate_options, section, spent_by, table
from suite.made_up import Json
from suite.workload import episodes_of

PACK = "airline"


def lengthened(episode: Json, times: int) -> Json:
    starts = [copy * len(episode["messages"]) for copy in range(times)]
    labels = [
        label | {"message_index": start + label["message_index"]}
        for start in starts
        for label in episode["labels"]
    ]
    return episode | {"messages": episode["messages"] * times, "labels": labels}


def write_log(bench: Bench, megabytes: int, scale: int) -> tuple[Path, float]:
    """The log, and the mean size of an episode."""
    lines = [f"{json.dumps(lengthened(episode, scale))}\n".encode() for episode in episodes_of(bench, PACK)]
    path, endless = bench.folder / "log.jsonl", cycle(lines)
    with path.open("wb") as log:
        while log.tell() < megabytes * 1e6:
            log.write(next(endless))
    return path, sum(map(len, lines)) / len(lines)


def measure(bench: Bench, megabytes: int, scale: int) -> list[str]:
    (log, episode_size), output = write_log(bench, megabytes, scale), bench.folder / "output"
    ours = spent_by([bench.thinkgate, "replay", "--jsonl", *gate_options(PACK), log], output)
    with output.open("rb") as printed:
        calls = sum(1 for _ in printed)
    theirs = bench.baseline and spent_by([sys.executable, bench.baseline, PACK, log], output)
    log.unlink()
    return [
        f"{megabytes:,} MB",
        f"{episode_size / 1000:.0f} KB",
        f"{ours.wall:.2f}",
        *([f"{theirs.wall:.2f}", f"{ours.wall / theirs.wall:.2f}"] if theirs else ["–", "–"]),
        f"{megabytes / ours.wall:.0f}",
        f"{calls / ours.wall:,.0f}",
        f"{ours.cpu / ours.wall:.2f}",
        f"{ours.memory:.0f}" if ours.memory else "–",
    ]


def run(bench: Bench) -> None:
    section(
        "Replay",
        """`thinkgate replay --jsonl` on the airline log, repeated to size. It checks every write and hand-off;
        the script checks the labelled writes, on one core.""",
    )
    usual, tenfold = bench.rounds(10), bench.rounds(100)
    logs = [(usual, 1), (tenfold, 1), *[(1000, 1)] * bench.large, (tenfold, 10)]
    columns = ["seconds", "script", "ratio", "MB/s", "calls/s", "cores used", "peak MB"]
    table(["log", "episode"], columns, (measure(bench, *log) for log in logs))
