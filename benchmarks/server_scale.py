"""Times the inbox and the log at 10,000 and at 1,000,000 decisions, side by side.

    THINKGATE_BIN=target/release/thinkgate python benchmarks/server_scale.py [sqlite|postgres]

A hundred real checks and their reviews are copied in SQL, a minute apart, until the store is full.
"""

import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).parents[1]))
from tests.server.served import REVIEWER, Client, Served, database, refund, serve

SIZES = (10_000, 1_000_000)
SEEDED, ROUNDS = 100, 200

# An id is four letters, 15 hex digits of time, and a random tail.
COPY = "substr(id, 1, 4) || stamp || substr(id, 20)"
COPIES = [
    (
        f"INSERT INTO decisions SELECT {COPY}, replace(summary, id, {COPY}), replace(detail, id, {COPY})"
        " FROM stamps CROSS JOIN seed_decisions"
    ),
    f"INSERT INTO tags SELECT tag, {COPY} FROM stamps CROSS JOIN seed_tags",
    (
        f"INSERT INTO reviews SELECT {COPY}, conversation || stamp, fingerprint, agent, status, expires_at,"
        f" told, replace(body, id, {COPY}) FROM stamps CROSS JOIN seed_reviews"
    ),
]


def seed(server: Served) -> None:
    for n in range(SEEDED - 10):
        server.call("/v1/check", refund(10, "lost" if n % 9 == 0 else "delivered"))
    for n in range(10):
        review = server.hold()
        if n < 8:
            server.decide(review, "reject" if n % 2 else "approve")


def minutes_ago(minutes: int) -> str:
    return f"{int((time.time() - 60 * minutes) * 1e6):015x}"


def fill(url: str, size: int) -> None:
    connection: Any
    if url.startswith("sqlite://"):
        connection = sqlite3.connect(url.removeprefix("sqlite://"))
    else:
        import psycopg

        connection = psycopg.connect(url)
    stamps = ",".join(f"('{minutes_ago(n)}')" for n in range(size // SEEDED - 1, 0, -1))
    with closing(connection):
        connection.execute("CREATE TEMP TABLE stamps (stamp TEXT)")
        connection.execute(f"INSERT INTO stamps VALUES {stamps}")
        for table in ("decisions", "tags", "reviews"):
            connection.execute(f"CREATE TEMP TABLE seed_{table} AS SELECT * FROM {table}")
        for copy in COPIES:
            connection.execute(copy)
        assert connection.execute("SELECT COUNT(*) FROM decisions").fetchone()[0] == size
        if not url.startswith("sqlite://"):
            connection.execute("ANALYZE decisions, tags, reviews")  # As autovacuum would have.
        connection.commit()


def routes(server: Served, size: int) -> dict[str, str]:
    rare = server.call("/v1/check", refund(900) | {"conversation_id": "rare"}).body["decision_id"]
    return {
        "inbox page": "/",
        "log page": "/decisions",
        "pending reviews": "/v1/reviews?status=pending",
        "newest decisions": "/v1/decisions",
        "halfway down the log": f"/v1/decisions?cursor=dec_{minutes_ago(size // SEEDED // 2)}",
        "a common outcome, tool and rule": "/v1/decisions?outcome=send_back&tool=refund&rule=delivered",
        "a rule that fired once": "/v1/decisions?rule=within_total",
        "common filters that never meet": "/v1/decisions?outcome=pass&rule=small",
        "a conversation and a tool": "/v1/decisions?conversation_id=rare&tool=refund",
        "one trace": f"/v1/decisions/{rare}",
    }


def milliseconds(client: Client, path: str) -> float:
    start = time.perf_counter()
    client.send(path, key=REVIEWER)
    response = client.connection.getresponse()
    response.read()
    assert response.status == 200, path
    return (time.perf_counter() - start) * 1000


def main(kind: str = "sqlite") -> None:
    with ExitStack() as stack:
        folder, servers = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for size in SIZES:
            url = stack.enter_context(database(kind, folder))
            with closing(serve(url)) as seeding:
                seed(seeding)
            fill(url, size)
            servers.append(stack.enter_context(closing(serve(url))))
        sides = [(Client(s.port), routes(s, size)) for s, size in zip(servers, SIZES, strict=True)]
        print(f"| {kind}, median ms | {SIZES[0]:,} | {SIZES[1]:,} | ratio |\n|---|---|---|---|")
        for name in sides[0][1]:
            times = [[milliseconds(client, paths[name]) for client, paths in sides] for _ in range(ROUNDS)]
            small, large = map(statistics.median, zip(*times, strict=True))
            print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
