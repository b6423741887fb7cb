"""Compares compiled packs with a bundled one on a labelled corpus, split by task.

compile_quality.py CORPUS DOMAIN > seen.jsonl       the half of the tasks to compile with
compile_quality.py CORPUS DOMAIN PACK...            the figures, for each half

The binary is $THINKGATE_BIN. Code alone decides, unless $THINKGATE_JUDGE names a judge.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

Call = tuple[str, str]


def halves(episodes: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """Every other task is seen."""
    tasks = sorted({episode["task_id"] for episode in episodes}, key=lambda task: task.zfill(8))
    seen = set(tasks[::2])
    return {
        "seen": [episode for episode in episodes if episode["task_id"] in seen],
        "unseen": [episode for episode in episodes if episode["task_id"] not in seen],
    }


def flagged(pack: str, folder: Path) -> set[Call]:
    """A checklist counts even while it is in shadow."""
    now = json.loads((folder / "meta.json").read_text())["current_time"]
    command = [os.environ.get("THINKGATE_BIN", "thinkgate"), "replay", "--jsonl", "--pack", pack]
    command += ["--judge", os.environ.get("THINKGATE_JUDGE", "none"), *(["--now", now] if now else [])]
    output = subprocess.run([*command, folder / "dev.jsonl"], stdout=subprocess.PIPE, check=True).stdout
    return {
        (verdict["episode"], verdict["tool_call_id"])
        for verdict in map(json.loads, output.splitlines())
        if verdict["findings"]
        or any(finding["id"].startswith("step.") for finding in verdict.get("shadow_findings", []))
    }


def labelled(episodes: list[dict[str, Any]], kind: str, wanted: str) -> set[Call]:
    return {
        (episode["id"], label["tool_call_id"])
        for episode in episodes
        for label in episode["labels"]
        if label["kind"] == kind
        and not label["caveat"]
        and wanted == ("errored" if label["errored"] else label["label"])
    }


def main(corpus: str, domain: str, *packs: str) -> None:
    folder = Path(corpus, domain)
    split = halves([json.loads(line) for line in (folder / "dev.jsonl").read_text().splitlines()])
    if not packs:
        print(*map(json.dumps, split["seen"]), sep="\n")
        return
    flags = {pack: flagged(pack, folder) for pack in (domain, *packs)}
    classes = [("write", "incorrect"), ("write", "errored"), ("write", "correct")]
    classes += [("handoff", "incorrect"), ("handoff", "correct")]
    print("tasks | pack |", " | ".join(f"{label} {kind}s" for kind, label in classes), "| bundled's catches")
    for half, episodes in split.items():
        calls = [labelled(episodes, kind, label) for kind, label in classes]
        catches = flags[domain] & (calls[0] | calls[1])
        for pack, stopped in flags.items():
            print(
                half, pack, *(f"{len(some & stopped)}/{len(some)}" for some in [*calls, catches]), sep=" | "
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
