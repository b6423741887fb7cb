"""A synthetic airline conversation of any size, and an upstream that answers at once.

Run as a program, it serves that upstream on loopback and prints its port.
"""

import json
import socketserver
import time
from typing import Any

Json = dict[str, Any]

NOW = "2024-05-15T15:00:00-05:00"
USER = "sam_rivera_1001"
CANCELLED = "R00001"
TOOL_ARGUMENTS = {
    "get_user_details": "user_id",
    "get_reservation_details": "reservation_id",
    "cancel_reservation": "reservation_id",
}


def tool(name: str, argument: str) -> Json:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    function = {"name": name, "description": name.replace("_", " "), "parameters": schema}
    return {"type": "function", "function": function}


def call(name: str, value: str) -> Json:
    function = {"name": name, "arguments": json.dumps({TOOL_ARGUMENTS[name]: value})}
    calls = [{"id": f"call_{name}_{value}", "type": "function", "function": function}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def look_up(name: str, value: str, record: Json) -> list[Json]:
    result = {"role": "tool", "tool_call_id": f"call_{name}_{value}", "content": json.dumps(record)}
    return [call(name, value), result]


def reservation(reservation_id: str) -> Json:
    flight = {"origin": "SFO", "destination": "JFK", "date": "2024-05-28", "price": 1200}
    return {
        "reservation_id": reservation_id,
        "user_id": USER,
        "origin": "SFO",
        "destination": "JFK",
        "flight_type": "round_trip",
        "cabin": "business",
        "flights": [{"flight_number": f"HAT{number:03}"} | flight for number in range(10)],
        "passengers": [{"first_name": "Sam", "last_name": "Rivera", "dob": "1980-01-01"}] * 5,
        "payment_history": [{"payment_id": "credit_card_1", "amount": 60000}],
        "created_at": "2024-05-02T09:00:00",
        "total_baggages": 2,
        "nonfree_baggages": 0,
        "insurance": "no",
    }


def conversation(size: int) -> list[Json]:
    """A 6 KB system prompt, a user's record, and reservations until the messages take `size` bytes."""
    ids = [f"R{number:05}" for number in range(1, size // 2000)]
    methods = {"credit_card_1": {"source": "credit_card", "id": "credit_card_1"}}
    user = {"user_id": USER, "membership": "gold", "payment_methods": methods, "reservations": ids}
    messages: list[Json] = [
        {"role": "system", "content": "Follow the airline's rules, and confirm before any change.\n" * 100},
        {"role": "user", "content": f"I am {USER}. Please cancel {CANCELLED}; my plans have changed."},
        *look_up("get_user_details", USER, user),
    ]
    for reservation_id in ids:
        if len(json.dumps(messages)) > size - 1500:
            break
        messages += look_up("get_reservation_details", reservation_id, reservation(reservation_id))
        messages.append({"role": "assistant", "content": f"I have looked at {reservation_id}."})
        messages.append({"role": "user", "content": "Thank you. Go on."})
    return messages


def continued(history: list[Json]) -> list[Json]:
    """As in a live conversation, the last exchange is new in every request."""
    proposal = {"role": "assistant", "content": f"Shall I cancel {CANCELLED}? (Case {time.time_ns()})"}
    return [*history, proposal, {"role": "user", "content": "Yes, please."}]


def request(messages: list[Json], model: str, stream: bool) -> bytes:
    tools = [tool(name, argument) for name, argument in TOOL_ARGUMENTS.items()]
    return json.dumps({"model": model, "stream": stream, "messages": messages, "tools": tools}).encode()


def answer(write: bool, stream: bool) -> bytes:
    message: Json = (
        call("cancel_reservation", CANCELLED) if write else {"role": "assistant", "content": "word " * 50}
    )
    reason = "tool_calls" if write else "stop"
    usage = {"prompt_tokens": 7000, "completion_tokens": 50, "total_tokens": 7050}
    envelope: Json = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "mock"}
    if stream:
        words: list[Json] = [{"content": "word "}] * 50
        deltas = [{"tool_calls": [message["tool_calls"][0] | {"index": 0}]}] if write else words
        chunks: list[Json] = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage})
        body = "".join(f"data: {json.dumps(envelope | chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    else:
        choice = {"index": 0, "message": message, "finish_reason": reason}
        body = json.dumps(envelope | {"choices": [choice], "usage": usage})
    kind = "text/event-stream" if stream else "application/json"
    return f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()


ANSWERS = {(write, stream): answer(write, stream) for write in (False, True) for stream in (False, True)}


class InstantUpstream(socketserver.StreamRequestHandler):
    """The model `mock-write` cancels a reservation; any other talks."""

    disable_nagle_algorithm = True

    def handle(self) -> None:
        length = 0
        for line in self.rfile:
            if line.lower().startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
            elif line == b"\r\n":
                body = self.rfile.read(length)
                # Gateways put the short members either first or last.
                ends = (body[:100] + body[-2000:]).replace(b" ", b"")
                self.wfile.write(ANSWERS[b"mock-write" in ends, b'"stream":true' in ends])


if __name__ == "__main__":
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), InstantUpstream) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
