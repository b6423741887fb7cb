"""A call is released once under races, crashes and a failing store."""

import http.client
import json
import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from served import REVIEWER, Client, refund

on_both = pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)
REVIEWS, RACERS, KILLS = 1000, 16, 20


def race(entrants, shuffle):
    """Sends every request before reading any reply."""
    for client, *request in shuffle(entrants, len(entrants)):
        client.send(*request)
    return [client.receive() for client, *_ in entrants]


def histories(server):
    lines = server.call("/v1/export?outcome=review", key=REVIEWER).body.splitlines()
    reviews = [review for line in lines for review in json.loads(line)["reviews"]]
    return {review["id"]: [step["status"] for step in review["history"]] for review in reviews}


@on_both
def test_raced_reviews_get_one_decision_and_at_most_one_claim(db, start):
    replicas = [start() for _ in range(2 if db.startswith("postgres") else 1)]
    clients = [Client(replicas[n % len(replicas)].port) for n in range(2 * RACERS)]
    edits = [{"action": "edit", "arguments": {"order_id": "A-17", "amount": 120 + n}} for n in range(4)]
    actions = edits + [{"action": "reject"}] * 4 + [{"action": "approve"}] * (RACERS - 8)
    shuffle, expected = random.Random(1).sample, {}
    for _ in range(REVIEWS):
        review = clients[0].call("/v1/check", refund(150)).body["calls"][0]["review_id"]
        path = f"/v1/reviews/{review}"
        deciders = [(c, f"{path}/decision", a, REVIEWER) for c, a in zip(clients, actions, strict=False)]
        claimers = [(c, f"{path}/claim", {"claim_token": str(n)}) for n, c in enumerate(clients[RACERS:])]
        replies = race(deciders + claimers, shuffle)
        assert sorted(reply.status for reply in replies[:RACERS]) == [200] + [409] * (RACERS - 1)
        decided = next(reply.body for reply in replies[:RACERS] if reply.status == 200)
        claims, approved = replies[RACERS:], decided["status"] == "approved"
        if approved and all(claim.status == 409 for claim in claims):
            claims = race(claimers, shuffle)
        assert {claim.status for claim in claims} <= {200, 409}
        released = [claim.body["arguments"] for claim in claims if claim.status == 200]
        assert released == ([decided["arguments"]] if approved else [])
        expected[review] = ["pending", "approved", "claimed"] if approved else ["pending", "rejected"]
    assert histories(replicas[-1]) == expected
    assert {steps[1] for steps in expected.values()} == {"approved", "rejected"}


def work_until_killed(port, acknowledged, passed):
    try:
        with closing(Client(port)) as client:
            while True:
                passed.append(client.call("/v1/check", refund(10)).body["decision_id"])
                review = client.call("/v1/check", refund(150)).body["calls"][0]["review_id"]
                acknowledged[review] = "pending"
                decision = client.call(f"/v1/reviews/{review}/decision", {"action": "approve"}, REVIEWER)
                acknowledged[review] = decision.body["status"]
                assert client.call(f"/v1/reviews/{review}/claim", {"claim_token": "mine"}).status == 200
                acknowledged[review] = "claimed"
    except (OSError, http.client.HTTPException):
        return


@on_both
def test_nothing_acknowledged_is_lost_or_repeated_after_kill_9(start):
    order, pause, server = ["pending", "approved", "claimed"], random.Random(2).uniform, start()
    everything, caught_midway = {}, 0
    for _ in range(KILLS):
        acknowledged, passed = {}, []
        with ThreadPoolExecutor(8) as pool:
            workers = [pool.submit(work_until_killed, server.port, acknowledged, passed) for _ in range(8)]
            while len(acknowledged) < 10 and not any(worker.done() for worker in workers):
                time.sleep(0.01)
            time.sleep(pause(0, 0.1))
            server.close()
        assert [worker.result() for worker in workers] == [None] * 8
        server = start()
        assert all(server.call(f"/v1/decisions/{id}", key=REVIEWER).status == 200 for id in passed)
        for review, reached in acknowledged.items():
            path = f"/v1/reviews/{review}"
            found = server.call(path).body["status"]
            assert order.index(found) >= order.index(reached)
            caught_midway += reached != "claimed"
            assert server.decide(review).status == (200 if found == "pending" else 409)
            assert server.call(f"{path}/claim", {"claim_token": "mine"}).status == 200
            assert server.call(f"{path}/claim", {"claim_token": "another"}).status == 409
        everything |= dict.fromkeys(acknowledged, order)
    assert everything.items() <= histories(server).items()
    assert caught_midway >= KILLS


def test_with_the_disk_full_no_write_passes_and_the_server_recovers(start):
    server = start()
    pending, approved = server.hold(), server.hold()
    server.decide(approved)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    for reply in [
        server.call("/v1/check", refund(10)),
        server.call("/v1/check", refund(150)),
        server.decide(pending),
        server.call(f"/v1/reviews/{approved}/claim", {}),
        server.call("/healthz"),
    ]:
        assert (reply.status, reply.body["error"]["type"]) == (503, "store_unavailable")

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert server.call("/healthz").status == 200
    assert server.call("/v1/check", refund(10)).body["decision"] == "pass"
    assert server.call(f"/v1/reviews/{approved}/claim", {}).status == 200
    assert histories(server)[pending] == ["pending"]
