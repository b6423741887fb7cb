"""The model-labelled probes, and what the judge benchmarks share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DEFAULT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"


def probes(kind: str) -> list[Json]:
    """System One requests with one question, `q`, of this type, and with its right answer as `label`."""
    lines = Path(__file__).with_suffix(".jsonl").read_text(encoding="utf-8").splitlines()
    return [probe for probe in map(json.loads, lines) if probe["questions"]["q"]["type"] == kind]


def as_lines(requests: Sequence[Json]) -> str:
    return "".join(json.dumps(request) + "\n" for request in requests)


def ask_command(binary: str, model: str) -> list[str]:
    return [binary, "ask", "--judge", f"local:{model}", "--no-judge-cache", "-"]


def by_label(requests: Sequence[Json], responses: Sequence[Json]) -> tuple[list[float], list[float]]:
    """P(yes) for the probes whose answer is yes, and for those whose answer is no."""
    pairs = [
        (request["label"], response["answers"]["q"]["noul"])
        for request, response in zip(requests, responses, strict=True)
    ]
    return [p for label, p in pairs if label], [p for label, p in pairs if not label]


def auroc(yes: Sequence[float], no: Sequence[float]) -> float:
    return sum((a > b) + (a == b) / 2 for a in yes for b in no) / (len(yes) * len(no))
