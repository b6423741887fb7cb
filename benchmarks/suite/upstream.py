"""An upstream that answers at once. As a program, it serves on loopback and prints its URL."""

import json
import socketserver

from suite.made_up import CANCELLED, Json, call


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
        print(f"http://127.0.0.1:{server.server_address[1]}/v1", flush=True)
        server.serve_forever()
