"""`thinkgate ask` beside the vendors' own clients, all talking to a stub on loopback."""

import json
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai.types.decision
import pydantic
import pytest
import trustme
import typesafe_sdk as typesafe

KEY = "sk-test-0123456789"
STATE = "Customer: Yes, cancel it. Café 字"
QUESTIONS = {
    "q1": {"type": "noul", "instructions": "Did they agree?", "criteria": {"true": "They agreed."}},
    "q2": {"type": "choice", "instructions": "What for?", "criteria": {"move": "New date", "cancel": None}},
    "q3": {"type": "score", "instructions": "How risky?", "criteria": ["Low", "Unclear", "High"]},
}
REQUEST = json.dumps({"state": STATE, "questions": QUESTIONS})
ANSWERS = {
    "q1": {"type": "noul", "noul": 0.96},
    "q2": {
        "type": "choice",
        "choice": "cancel",
        "confidence": 0.8,
        "probabilities": {"cancel": 0.9, "move": 0.1},
    },
    "q3": {
        "type": "score",
        "score": 0.16,
        "confidence": 0.76,
        "probabilities": {"0": 0.84, "1": 0.16, "2": 0.0},
        "legend": {"0": "Low", "1": "Unclear", "2": "High"},
    },
}
RESPONSE = {"model": "jev-1.14.0", "answers": ANSWERS, "usage": {"input_tokens": 9, "output_tokens": 2}}


@contextmanager
def stub(respond=lambda body: (200, RESPONSE), tls=None):
    """Yields the server's URL and the requests that it has seen."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            headers = {name: self.headers[name] for name in ("authorization", "content-type")}
            # As text, because the order of options reaches the model.
            seen.append({"path": self.path, **headers, "body": {k: json.dumps(v) for k, v in body.items()}})
            status, reply = respond(body)
            payload = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def command(judge):
    return [os.environ["THINKGATE_BIN"], "ask", "--judge", judge, "-"]


def ask(judge, text=REQUEST, **variables):
    done = subprocess.run(
        command(judge),
        check=False,
        input=text,
        env=variables,
        capture_output=True,
        encoding="utf-8",
        timeout=60,
    )
    return done, [json.loads(line) for line in done.stdout.splitlines()]


def test_system_one_gets_the_request_that_the_sdk_sends(monkeypatch):
    with stub() as (url, seen):
        variables = {"TYPESAFE_BASE_URL": url, "TYPESAFE_API_KEY": KEY, "TYPESAFE_DEFAULT_MODEL": "kev-4b"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        questions = {
            "q1": typesafe.Noul(instructions="Did they agree?", criteria={"true": "They agreed."}),
            "q2": typesafe.Choice(instructions="What for?", criteria={"move": "New date", "cancel": None}),
            "q3": typesafe.Score(instructions="How risky?", criteria=["Low", "Unclear", "High"]),
        }
        with typesafe.TypeSafeClient(base_url=url, compression=False) as client:
            client.system_one(STATE, questions)
        done, [response] = ask("systemone", **variables)
    theirs, ours = seen
    assert (done.returncode, ours) == (0, theirs)
    assert (response["answers"], response["usage"]) == (ANSWERS, RESPONSE["usage"])


def test_the_sdk_reads_our_response():
    with stub() as (url, _):
        _, [response] = ask(f"systemone:{url}")
    with (
        stub(lambda body: (200, response)) as (url, _),
        typesafe.TypeSafeClient(base_url=url, api_key=KEY, compression=False) as client,
    ):
        answers = client.system_one(STATE, QUESTIONS).answers
    assert (answers["q1"].noul, answers["q2"].choice, answers["q3"].score) == (0.96, "cancel", 0.16)


def test_decisions_gets_the_request_that_the_sdk_sends():
    levels = [{"label": str(n), "description": text} for n, text in enumerate(["Low", "Unclear", "High"])]
    choices = [{"value": "move", "description": "New date"}, {"value": "cancel"}]
    agreed = "Did they agree?\nThe answer is yes for: They agreed."
    questions = [
        {"type": "predicate", "name": "q1", "instructions": agreed},
        {"type": "choice", "name": "q2", "instructions": "What for?", "choices": choices},
        {"type": "score", "name": "q3", "instructions": "How risky?", "levels": levels},
    ]
    picked = [{"value": name, "probability": p} for name, p in ANSWERS["q2"]["probabilities"].items()]
    scored = [{"value": n, "label": str(n), "probability": p} for n, p in enumerate([0.84, 0.16, 0.0])]
    answers = [
        {"type": "predicate", "name": "q1", "probability": 0.96},
        {"type": "choice", "name": "q2", "choice": "cancel", "confidence": 0, "probabilities": picked},
        {"type": "score", "name": "q3", "score": 0, "confidence": 0, "probabilities": scored},
    ]
    pydantic.TypeAdapter(list[openai.types.decision.Answer]).validate_python(answers)
    with stub(lambda body: (200, {"answers": answers})) as (url, seen):
        with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
            client.decisions.create(model="gpt-6-luna", input=STATE, questions=questions)
        _, [response] = ask("decisions", OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY=KEY)
    theirs, ours = seen
    assert ours == theirs
    assert response["answers"] == ANSWERS


def test_a_key_that_the_server_quotes_is_never_shown():
    with stub(lambda body: (401, {"detail": {"message": f"{KEY} is revoked"}})) as (url, seen):
        done, _ = ask(f"systemone:{url}", THINKGATE_JUDGE_KEY=KEY, RUST_LOG="trace", THINKGATE_LOG="trace")
    assert seen[0]["authorization"] == f"Bearer {KEY}"
    assert done.returncode == 1
    assert "[hidden] is revoked" in done.stderr
    assert KEY not in done.stdout + done.stderr


@pytest.mark.parametrize("is_trusted", [True, False])
def test_certificates_are_verified(tmp_path, is_trusted):
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    with stub(tls=tls) as (url, seen):
        done, _ = ask(f"systemone:{url}", SSL_CERT_FILE=str(tmp_path / "ca.pem"))
    assert (done.returncode, len(seen)) == ((0, 1) if is_trusted else (1, 0))
    assert ("certificate" in done.stderr) != is_trusted


def test_bad_lines_are_numbered_and_the_rest_are_answered():
    lines = ["\ufeff" + REQUEST, "", "{broken", json.dumps({"state": "x" * (5 << 20)}), REQUEST, ""]
    with stub() as (url, _):
        done, responses = ask(f"systemone:{url}", "\r\n".join(lines))
    assert done.returncode == 2
    assert [response.get("line") for response in responses] == [None, 3, 4, None]
    assert responses[0]["answers"] == responses[3]["answers"] == ANSWERS
    assert "line 3: the request is not JSON" in done.stderr
    assert "line 4: the request is over 4 MiB" in done.stderr


def test_lines_are_in_flight_together_and_come_out_in_order():
    everyone = threading.Barrier(4, timeout=20)

    def respond(body):
        everyone.wait()
        return 200, {"answers": {"q1": {"type": "noul", "noul": float(body["state"])}}}

    states = [0.1, 0.2, 0.3, 0.4]
    lines = [json.dumps({"state": str(state), "questions": {"q1": QUESTIONS["q1"]}}) for state in states]
    with stub(respond) as (url, _):
        _, responses = ask(f"systemone:{url}", "\n".join(lines))
    assert [response["answers"]["q1"]["noul"] for response in responses] == states


def test_a_line_is_answered_before_the_input_ends():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": {}}
    with stub() as (url, _), subprocess.Popen(command(f"systemone:{url}"), **pipes) as process:
        watchdog = threading.Timer(20, process.kill)
        watchdog.start()
        print(REQUEST, file=process.stdin, flush=True)
        line = process.stdout.readline()
        watchdog.cancel()
    assert json.loads(line)["answers"] == ANSWERS
