"""The conversations that are checked: the corpus's, or made-up ones."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path

import check_speed

from suite import made_up
from suite.bench import SCALES, Bench
from suite.made_up import Json

DRAFT_ID = "the-draft"
_serials = count()


@dataclass(frozen=True, eq=False)
class Workload:
    """Episodes that each end with one labelled write."""

    pack: str
    episodes: list[Json]
    file: Path

    def labels(self) -> list[str]:
        size = sum(len(json.dumps(episode["messages"])) for episode in self.episodes) / len(self.episodes)
        return [self.pack, f"{size / 1000:.0f} KB"]

    def requests(self, number: int) -> list[str]:
        """Message arrays as JSON. As in use, no draft has been seen before."""
        texts = cycle(json.dumps(episode["messages"]) for episode in self.episodes)
        return [text.replace(DRAFT_ID, f"call_{next(_serials)}") for text in islice(texts, number)]

    def whole_passes(self, at_least: int) -> list[str]:
        return self.requests(at_least + -at_least % len(self.episodes))


def episodes_of(bench: Bench, pack: str) -> list[Json]:
    if not bench.corpus:
        return [made_up.episode(size) for size in range(12_000, 42_000, 1000)]
    lines = (bench.corpus / pack / "dev.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def save(episodes: Iterable[Json], file: Path) -> Path:
    file.write_text("".join(f"{json.dumps(episode)}\n" for episode in episodes))
    return file


def _writes(episode: Json) -> Iterator[tuple[list[Json], Json, Json]]:
    for label in episode["labels"]:
        if label["kind"] == "write" and not label["caveat"]:
            *history, draft = episode["messages"][: label["message_index"] + 1]
            calls = [call for call in draft["tool_calls"] if call["id"] == label["tool_call_id"]]
            yield history, draft | {"tool_calls": [calls[0] | {"id": DRAFT_ID}]}, label


@cache
def workloads(bench: Bench) -> list[Workload]:
    """Every labelled write as it is; then every tenth by size, after its history ten times over."""
    found = []
    for pack in ("airline", "retail") if bench.corpus else ("airline",):
        writes = [write for episode in episodes_of(bench, pack) for write in _writes(episode)]
        writes.sort(key=lambda write: len(json.dumps(write[0])))
        for scale in SCALES:
            step = scale * (10 if bench.quick else 1)
            episodes = [
                {
                    "messages": [*history * scale, draft],
                    "labels": [label | {"message_index": len(history) * scale, "tool_call_id": DRAFT_ID}],
                }
                for history, draft, label in writes[min(step, len(writes)) // 2 :: step]
            ]
            found.append(Workload(pack, episodes, save(episodes, bench.folder / f"{pack}-{scale}.jsonl")))
    return found


@cache
def baseline_seconds(bench: Bench, workload: Workload) -> float | None:
    """The script's CPU time for one check, from the conversation's JSON text."""
    if not bench.baseline:
        return None
    return check_speed.theirs(bench.baseline, workload.pack, workload.file, bench.rounds(5)) / 1e6
