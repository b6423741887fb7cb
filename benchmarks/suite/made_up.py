"""A made-up airline conversation of any size."""

import json
import time
from typing import Any

Json = dict[str, Any]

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


def episode(size: int) -> Json:
    """In the corpus's form, ending with a correct cancellation."""
    messages = [*continued(conversation(size)), call("cancel_reservation", CANCELLED)]
    place = {"message_index": len(messages) - 1, "tool_call_id": messages[-1]["tool_calls"][0]["id"]}
    label = {"kind": "write", "label": "correct", "errored": False, "caveat": None}
    return {"id": f"made-up-{size}", "messages": messages, "labels": [place | label]}
