"""Counts the tokens that a System One judge is sent for each write, under both profiles.

A mock on loopback answers every question with even odds, so this measures cost and not quality.
Needs `pip install "tokenizers>=1"`. Options that are not listed here go to `thinkgate replay`.
"""

import argparse
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tokenizers import Tokenizer


def even_odds(question: dict[str, Any]) -> dict[str, Any]:
    kind = question["type"]
    if kind == "noul":
        return {"type": kind, "noul": 0.5}
    names = (
        list(question["criteria"]) if kind == "choice" else [str(n) for n in range(len(question["criteria"]))]
    )
    outcome = names[0] if kind == "choice" else (len(names) - 1) / 2
    return {"type": kind, kind: outcome, "probabilities": dict.fromkeys(names, 1 / len(names))}


def start_mock(tokenizer: Tokenizer) -> ThreadingHTTPServer:
    encoder = tokenizer.compile()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            text = f"{request['state']} {json.dumps(list(request['questions'].values()))}"
            answers = {name: even_odds(question) for name, question in request["questions"].items()}
            usage = {"input_tokens": len(encoder.encode(text).ids), "output_tokens": 0}
            body = json.dumps({"model": "mock", "answers": answers, "usage": usage}).encode()
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="thinkgate")
    parser.add_argument("--tokenizer", required=True, help="a tokenizer.json")
    args, replay_options = parser.parse_known_args()
    tokenizer = Tokenizer.from_file(args.tokenizer)
    tokenizer.truncation = None
    judge = f"systemone:http://127.0.0.1:{start_mock(tokenizer).server_port}#window=200000"
    for profile in ["default", "paper"]:
        command = [args.binary, "replay", "--judge", judge, "--no-judge-cache", "--profile", profile]
        report = subprocess.run(
            command + replay_options, check=True, stdout=subprocess.PIPE, text=True
        ).stdout
        print(profile, report[report.index("\nCost") :])


if __name__ == "__main__":
    main()
