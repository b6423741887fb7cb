"""A Python object as the judge."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

Answer = float | Mapping[str, float] | Sequence[float]
"""P(yes) for a noul, P by option for a choice, or P by level for a score."""


@dataclass(frozen=True)
class Question:
    id: str
    type: Literal["noul", "choice", "score"]
    ask: str
    text: str
    """The evidence to read."""
    statement: str | None = None
    options: dict[str, str | None] | None = None
    levels: list[str] | None = None


class Judge(Protocol):
    """Its answers are validated and cached. If it raises, the call goes to review."""

    identity: str
    """Names the model. Fitted thresholds, cached answers and open reviews are tied to it."""

    def ask(self, questions: Sequence[Question]) -> Sequence[Answer]:
        """One answer for each question. It may be called from several threads at once."""


def ask_in_json(judge: Judge, asked: str) -> str:
    answers = judge.ask([Question(**question) for question in json.loads(asked)])
    return json.dumps([_tagged(answer) for answer in answers], default=float)


def _tagged(answer: Answer) -> dict[str, Answer]:
    if isinstance(answer, Mapping):
        return {"choice": dict(answer)}
    return {"score": list(answer)} if isinstance(answer, Sequence) else {"noul": float(answer)}
