"""Runs approved calls after the customer has left. It needs only the standard library.

    THINKGATE_URL=http://127.0.0.1:8787 THINKGATE_AGENT_KEY=... python examples/worker.py [--once]

Any number of workers may run: the gate releases each call to one of them. A worker writes its
claim token down before it claims, so after a crash it gets the same call and the same idempotency
key again. Pass that key to the system that does the work, and the call takes effect once.
"""

import json
import os
import secrets
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

GATE = os.environ.get("THINKGATE_URL", "http://127.0.0.1:8787")
JOURNAL = Path(os.environ.get("WORKER_JOURNAL", "worker-journal"))
PAUSE_SECONDS = 5


def refund(arguments: dict[str, Any], idempotency_key: str) -> None:
    """Stands in for your own tool."""
    print(json.dumps({"ran": arguments, "idempotency_key": idempotency_key}), flush=True)


TOOLS: dict[str, Callable[[dict[str, Any], str], None]] = {"refund": refund, "issue_refund": refund}


def call_gate(path: str, body: dict[str, Any] | None = None) -> Any:
    headers = {"x-thinkgate-key": os.environ.get("THINKGATE_AGENT_KEY", "")}
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(GATE + path, data, headers), timeout=90) as reply:
        return json.load(reply)


def note_approved(wait: int) -> None:
    """Gives each approved call that this worker can run a claim token, on disk."""
    cursor = ""
    while cursor is not None:
        page = call_gate(f"/v1/reviews?status=approved&oldest_first=true&wait={wait}&cursor={cursor}")
        for review in page["items"]:
            entry = JOURNAL / review["id"]
            if review["name"] in TOOLS and not (entry.exists() and entry.read_text()):
                with entry.open("w") as file:
                    file.write(secrets.token_hex(16))
                    file.flush()
                    os.fsync(file.fileno())
        cursor, wait = page["next"], 0


def claim_and_run(entry: Path) -> None:
    try:
        call = call_gate(f"/v1/reviews/{entry.name}/claim", {"claim_token": entry.read_text()})
    except urllib.error.HTTPError as refusal:
        if refusal.code not in (404, 409):
            raise
        print(f"{entry.name} is not ours to run: {json.load(refusal)['error']['message']!r}", file=sys.stderr)
    else:
        TOOLS[call["name"]](call["arguments"], call["idempotency_key"])
    entry.unlink()


def work(wait: int) -> None:
    note_approved(0 if any(JOURNAL.iterdir()) else wait)
    for entry in sorted(JOURNAL.iterdir()):
        claim_and_run(entry)


def main() -> None:
    JOURNAL.mkdir(exist_ok=True)
    if "--once" in sys.argv:
        return work(wait=0)
    while True:
        try:
            work(wait=60)
        except OSError as error:
            print(f"trying again soon: {error}", file=sys.stderr)
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    main()
