"""Running the server: settings, reload, shutdown, telemetry, webhooks and the commands around it."""

import base64
import json
import queue
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from served import AGENT, PACK, REVIEWER, Client, Served, environment, receiver, refund, thinkgate
from standardwebhooks import Webhook

WORKER = Path(__file__).parents[2] / "examples" / "worker.py"


def eventually(holds):
    deadline = time.monotonic() + 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def write(path, text):
    path.write_text(text)
    return path


def test_a_flag_beats_the_environment_which_beats_the_file(tmp_path):
    shutil.copytree(PACK, tmp_path / "mine")
    settings = 'db = "sqlite://file.db"\nlisten = "unused"\n[gate]\npack = "mine"\njudge = "none"\n'
    config = write(tmp_path / "thinkgate.toml", settings)
    with closing(Served("--config", config, THINKGATE_DB=f"sqlite://{tmp_path}/env.db")) as server:
        assert server.call("/v1/pack").body["pack"] == "payouts"
    assert [path.name for path in tmp_path.glob("*.db")] == ["env.db"]
    with closing(Served("--pack", "refunds", THINKGATE_CONFIG=str(config))) as server:
        assert server.call("/v1/pack").body["pack"] == "refunds"
    assert (tmp_path / "file.db").stat().st_mode & 0o077 == 0


def test_a_generated_key_is_printed_as_a_link_and_a_given_one_never(start):
    assert REVIEWER not in "".join(start().output)
    server = start(THINKGATE_REVIEWER_KEY="")
    key = "".join(server.output).split("/login?key=")[1].split()[0]
    assert server.call("/v1/decisions", key=key).status == 200
    assert server.call("/v1/decisions", key="").status == 401


def test_a_reload_takes_a_good_pack_and_keeps_the_old_over_a_broken_one(start, tmp_path):
    pack = shutil.copytree(PACK, tmp_path / "pack")
    server = start(pack=pack)
    script, before = (pack / "checks.js").read_text(), server.call("/v1/pack").body
    write(pack / "checks.js", script + "function (")
    refused = server.call("/v1/pack/reload", {}, REVIEWER)
    assert refused.status == 422 and "checks.js" in refused.body["error"]["message"]
    assert server.call("/v1/pack").body == before
    assert server.call("/v1/check", refund(150)).body["decision"] == "review"

    write(pack / "checks.js", script.replace("<= 100", "<= 200"))
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: server.call("/v1/pack").body != before)
    assert server.call("/v1/check", refund(150)).body["decision"] == "pass"


def test_shadow_mode_records_what_it_would_have_stopped(start):
    server = start("--shadow")
    ruling = server.call("/v1/check", refund(900)).body
    assert (ruling["decision"], ruling["step"]["action"], ruling["reviews"]) == ("pass", "commit", [])
    [line] = server.call("/v1/decisions?outcome=shadow&rule=within_total", key=REVIEWER).body["items"]
    assert line["id"] == ruling["decision_id"]


def test_sigterm_answers_those_who_wait_and_writes_what_is_queued(start):
    server = start()
    review = server.hold()
    with closing(Client(server.port)) as waiter:
        waiter.call("/healthz")
        waiter.send(f"/v1/reviews/{review}?wait=60")
        time.sleep(0.3)
        chat = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}
        queued = server.call("/v1/check", chat).body["decision_id"]
        server.process.terminate()
        assert waiter.receive().body["status"] == "pending"
    assert server.process.wait(10) == 0
    assert start().call(f"/v1/decisions/{queued}", key=REVIEWER).body["outcome"] == "not_checked"


def test_prometheus_reads_the_metrics(start):
    server = start()
    server.hold()
    server.call("/v1/check", refund(900))
    families = text_string_to_metric_families(server.call("/metrics").body)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["thinkgate_decisions_total", "deny"] == 1
    assert samples["thinkgate_findings_total", "small", "enforced"] == 2
    assert samples["thinkgate_http_requests_total", "/v1/check", "200"] == 2
    assert samples["thinkgate_reviews_pending",] == 1
    assert samples["thinkgate_check_seconds_count",] == 2


def test_a_trace_continues_the_callers_and_holds_no_secret(start):
    bodies, trace_id = [], "ab" * 16
    with receiver(lambda _, body: (bodies.append(body), (200, None))[1]) as collector:
        server = start(OTEL_EXPORTER_OTLP_ENDPOINT=collector)
        server.call("/v1/check", refund(150), traceparent=f"00-{trace_id}-{'cd' * 8}-01")
        server.call(f"/login?key={REVIEWER}")
        server.process.terminate()
        assert server.process.wait(10) == 0
    resources = [r for body in bodies for r in ExportTraceServiceRequest.FromString(body).resource_spans]
    spans = {span.name: span for r in resources for scope in r.scope_spans for span in scope.spans}
    assert spans["POST /v1/check"].trace_id.hex() == trace_id
    assert spans["check"].parent_span_id == spans["POST /v1/check"].span_id
    assert "GET /login" in spans
    assert not any(secret.encode() in b"".join(bodies) for secret in [AGENT, REVIEWER, "A-17"])


@pytest.mark.parametrize("db", ["sqlite", "postgres"], indirect=True)
def test_webhooks_are_signed_and_retried_across_a_restart(start, tmp_path):
    secret, events, status = "whsec_" + base64.b64encode(b"s" * 24).decode(), queue.Queue(), [500]

    def answer(headers, body):
        answered = status[0]
        events.put((headers["webhook-id"], Webhook(secret).verify(body, headers)))
        return answered, None

    with receiver(answer) as url:
        config = write(tmp_path / "thinkgate.toml", f'webhook_url = "{url}"')
        server = start("--config", config, THINKGATE_WEBHOOK_SECRET=secret)
        review = server.hold()
        refused = events.get(timeout=20)
        eventually(lambda: "retried" in server.call("/metrics").body)
        server.close()
        status[0] = 204
        server = start("--config", config, THINKGATE_WEBHOOK_SECRET=secret)
        assert events.get(timeout=40)[0] == refused[0]
        assert (refused[1]["type"], refused[1]["data"]["id"]) == ("review.opened", review)
        server.decide(review, "reject", reason="Duplicate")
        decided = events.get(timeout=20)[1]
        assert (decided["type"], decided["data"]["reason"]) == ("review.rejected", "Duplicate")


def test_replay_reaches_the_logged_decisions_from_an_export(db, start, tmp_path):
    server = start()
    checks = [refund(10), refund(150), refund(900), refund(10, "lost")]
    checks.append(refund(10) | {"context": {"flagged": True}})
    logged = {r["decision_id"]: r["decision"] for r in (server.call("/v1/check", c).body for c in checks)}
    assert list(logged.values()) == ["pass", "review", "deny", "send_back", "review"]
    exported = thinkgate("export", "--db", db).stdout
    assert exported == server.call("/v1/export", key=REVIEWER).body
    log = write(tmp_path / "log.jsonl", exported)
    replayed = thinkgate("replay", "--jsonl", "--pack", PACK, "--judge", "none", log).stdout.splitlines()
    assert {line["episode"]: line["decision"] for line in map(json.loads, replayed)} == logged
    assert thinkgate("export", "--db", db, "--outcome", "deny").stdout.count("\n") == 1
    assert thinkgate("export", "--db", f"sqlite://{tmp_path}/typo.db").returncode == 2
    assert not (tmp_path / "typo.db").exists()


def test_a_named_reviewer_decides_from_a_terminal_and_a_worker_runs_the_call(start, tmp_path):
    server = start(THINKGATE_REVIEWER_KEY_ADA="the-key-that-ada-holds")
    hostile = refund(150)
    hostile["messages"][0]["content"] += "\x1b[2J\x9b\u202e"
    edited, rejected = server.hold(**hostile, conversation_id="\x1b]0;x\x07"), server.hold()

    def review(*arguments):
        return thinkgate(
            "review", *arguments, THINKGATE_URL=server.url, THINKGATE_REVIEWER_KEY="the-key-that-ada-holds"
        )

    shown = review("list").stdout + review("show", edited).stdout
    assert edited in shown and rejected in shown and "Please refund" in shown
    assert not set(shown) & set("\x1b\x9b\u202e\x07")
    assert "total" in review("edit", edited, "--arguments", '{"order_id": "A-17", "amount": 900}').stderr
    assert review("edit", edited, "--arguments", '{"order_id": "A-17", "amount": 120}').returncode == 0
    assert review("reject", rejected, "--reason", "Duplicate").returncode == 0
    assert review("approve", rejected).returncode != 0
    assert server.call(f"/v1/reviews/{edited}").body["reviewer"] == "ada"

    def worker(name):
        env = environment(THINKGATE_URL=server.url, WORKER_JOURNAL=str(tmp_path / name))
        return subprocess.Popen([sys.executable, WORKER, "--once"], env=env, stdout=subprocess.PIPE)

    workers = [worker(name) for name in "abc"]
    [run] = [json.loads(line) for each in workers for line in each.communicate()[0].splitlines()]
    assert run["ran"] == {"order_id": "A-17", "amount": 120}
    assert [each.returncode for each in workers] == [0, 0, 0]
