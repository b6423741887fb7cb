import asyncio
import re
import subprocess
import sys
import threading
from pathlib import Path

import anthropic
import pytest
import thinkgate
from openai.types.chat import ChatCompletionMessage
from shop import CONTEXT, LOOK_UP, ORDER, REQUEST, Nay, chat, open_gate, refund

EXAMPLES = Path(__file__).parents[2] / "examples"
REVIEWER_KEY = "reviewer-key-of-these-tests"


@pytest.fixture(params=["local", "remote"])
def gate(request, tmp_path, monkeypatch):
    if request.param == "local":
        yield open_gate(tmp_path)
        return
    monkeypatch.setenv("THINKGATE_REVIEWER_KEY", REVIEWER_KEY)
    serve = ["serve", "--pack", "refunds", "--judge", "none", "--listen", "127.0.0.1:0"]
    command = [sys.executable, "-m", "thinkgate", *serve]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            urls = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            yield thinkgate.RemoteGate(next(filter(None, urls))[0])
        finally:
            server.terminate()


def test_a_verdict_is_typed_and_true_only_for_a_pass(gate):
    verdict = gate.check(chat(LOOK_UP, refund(77)), context=CONTEXT)
    assert not verdict
    assert (verdict.decision, verdict.step.action) == ("send_back", "revise")
    assert verdict.calls[0].findings[0].id == "amount_owed"
    assert asyncio.run(gate.acheck(chat(LOOK_UP, refund(20)), context=CONTEXT))


def test_a_review_releases_its_call_once(gate):
    review_id = gate.check(chat(LOOK_UP, refund(40)), context=CONTEXT).calls[0].review_id
    assert gate.review(review_id, wait=0.01).status == "pending"
    with pytest.raises(thinkgate.ReviewError, match="ceiling"):
        gate.decide(review_id, "edit", arguments=refund(900)[1])
    gate.decide(review_id, "edit", arguments=refund(30)[1])
    assert gate.claim(review_id).arguments["amount"] == 30
    with pytest.raises(thinkgate.ReviewError, match="claimed"):
        gate.claim(review_id)


def test_a_call_made_with_tools_switched_off_does_not_run(gate):
    *history, denied = chat(LOOK_UP, refund(900))
    drafts = iter([denied, chat(LOOK_UP, refund(20))[-1]])
    message, verdict = thinkgate.next_message(gate, history, lambda *_: next(drafts), context=CONTEXT)
    assert verdict.step.action == "close" and "tool_calls" not in message


def test_sdk_objects_are_read_like_dicts(gate):
    *history, draft = chat(LOOK_UP, refund(77))
    assert gate.check([*history, ChatCompletionMessage(**draft)], context=CONTEXT).decision == "send_back"

    def calling(name, arguments):
        block = {"type": "tool_use", "id": "c", "name": name, "input": arguments}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return anthropic.types.Message(
            id="m", type="message", role="assistant", model="m", content=[block], usage=usage
        )

    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": ORDER}]}
    messages = [{"role": "user", "content": REQUEST}, calling(*LOOK_UP), result, calling(*refund(77))]
    assert gate.check(messages, context=CONTEXT).calls[0].findings[0].id == "amount_owed"


def test_unusable_input_names_its_cause(gate):
    with pytest.raises(thinkgate.InputError, match="last message must be the assistant's"):
        gate.check(chat())
    with pytest.raises(thinkgate.InputError, match="cannot be written as JSON"):
        gate.check([object()])


def test_a_wrong_pack_is_refused_with_a_suggestion(tmp_path):
    with pytest.raises(thinkgate.SetupError, match="did you mean `refunds`"):
        open_gate(tmp_path, "refund")


@pytest.mark.parametrize(
    ("ask", "decision"),
    [
        (Nay().ask, "send_back"),
        (lambda _: 1 / 0, "review"),
        (lambda asked: [7] * len(asked), "review"),
        (lambda _: [], "review"),
    ],
)
def test_a_python_judge_is_asked_and_not_trusted(tmp_path, ask, decision):
    judge = Nay()
    judge.ask = ask
    assert (
        open_gate(tmp_path, judge=judge).check(chat(LOOK_UP, refund(20)), context=CONTEXT).decision
        == decision
    )


def test_other_threads_run_while_the_gate_waits(tmp_path):
    gate = open_gate(tmp_path)
    review_id = gate.check(chat(LOOK_UP, refund(40)), context=CONTEXT).calls[0].review_id
    threading.Timer(0.1, gate.decide, [review_id, "approve"]).start()
    assert gate.review(review_id, wait=20).status == "approved"


@pytest.mark.parametrize("example", ["plain_loop.py", "langchain_agent.py", "openai_agent.py"])
def test_an_example_pays_only_for_the_missing_item(example, tmp_path):
    printed = subprocess.run(
        [sys.executable, EXAMPLES / example], cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
    )
    assert re.findall(r"Paid \$(\S+)", printed.stdout) == ["40.00"]
