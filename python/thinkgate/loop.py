"""The send-back loop around a model call. The gate decides each step; this only carries them out."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from thinkgate.gate import BaseGate, Context, encode
from thinkgate.results import Json, Release, Verdict

HELD = "That needs a colleague's approval, so it has not been done yet."
# Triage reads the first request, which may follow a greeting.
OPENING_TURNS = 2
_NOTE = "[Policy check. The user did not write this, and has seen neither it nor your draft.]"

Message = TypeVar("Message")
_released: ContextVar[str | None] = ContextVar("idempotency_key", default=None)


def idempotency_key() -> str | None:
    """Inside a tool that an adapter runs after a review, the key to pass to the system that does the work."""
    return _released.get()


@contextmanager
def running(release: Release) -> Iterator[None]:
    token = _released.set(release.idempotency_key)
    try:
        yield
    finally:
        _released.reset(token)


@lru_cache(maxsize=1024)
def hint_for(gate: BaseGate, opening: tuple[str, ...]) -> str | None:
    """The triage hint for the user's first turns. It stays the same all through a conversation."""
    return gate.triage([{"role": "user", "content": text} for text in opening]) if opening else None


@dataclass
class Turn:
    """One model call with its revisions: ask the model, `submit` its draft, and repeat while `note` is set."""

    gate: BaseGate
    conversation_id: str | None = None
    context: Context | None = None
    tools: Sequence[Any] | None = None
    attempt: int = 0
    note: str | None = None
    """To add as a last user message to the next request, and to nothing else."""
    text_only: bool = False
    """The next request must not allow tool calls."""

    def submit(self, history: Sequence[Any], draft: Sequence[Any]) -> Verdict:
        """`history` is without the note. `draft` is one message, or the items of a Responses answer."""
        verdict = self.gate.check(
            [*history, *draft],
            tools=self.tools,
            context=self.context,
            conversation_id=self.conversation_id,
            attempt=self.attempt,
        )
        self.attempt += 1
        self.text_only = verdict.step.action == "reply"
        self.note = None
        if verdict.step.feedback:
            self.note = "\n".join([_NOTE, *_calls_in(json.loads(encode(draft))), verdict.step.feedback])
        return verdict


def _calls_in(draft: Any) -> Iterator[str]:
    """The calls of a draft in any format, for an agent that will not see that draft again."""
    if isinstance(draft, dict) and "name" in draft and (given := draft.get("arguments", draft.get("input"))):
        yield f"You proposed `{draft['name']}` with {given if isinstance(given, str) else encode(given)}."
    elif isinstance(draft, dict | list):
        for part in draft.values() if isinstance(draft, dict) else draft:
            yield from _calls_in(part)


def next_message(
    gate: BaseGate,
    messages: Sequence[Any],
    generate: Callable[[list[Any], bool], Message],
    *,
    conversation_id: str | None = None,
    context: Context | None = None,
    tools: Sequence[Any] | None = None,
) -> tuple[Message | Json, Verdict]:
    """The agent's next message, for a plain `while` loop. It holds no call that may not run.

    `generate(messages, text_only)` asks the model and returns its message. If the draft is held,
    the message tells the user so, and the verdict's calls name the reviews to claim.
    """
    turn = Turn(gate, conversation_id, context, tools)
    while True:
        note = [{"role": "user", "content": turn.note}] if turn.note else []
        draft = generate([*messages, *note], turn.text_only)
        verdict = turn.submit(messages, [draft])
        if verdict.step.action == "commit":
            return draft, verdict
        if not turn.note:
            return {"role": "assistant", "content": verdict.step.message or HELD}, verdict
