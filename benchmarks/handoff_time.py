"""Time of one hand-off check with the embedded judge and no cache. Usage: TELECOM_EPISODES

It needs Linux, and the command at $THINKGATE_BIN.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.server.served import Served


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    episodes = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    drafts = [
        episode["messages"][: label["message_index"] + 1]
        for episode in episodes
        for label in episode["labels"]
        if label["kind"] == "handoff"
    ]
    options = ["--pack", "telecom", "--now", "2025-02-25T12:08:00-05:00", "--no-judge-cache"]
    server = Served("--db", "sqlite::memory:", *options)
    spent: dict[str, list[float]] = {"wall": [], "CPU": []}
    try:
        # The first check loads the model, and is not counted.
        for messages in [drafts[0], *drafts]:
            started, used = time.perf_counter(), cpu_seconds(server.process.pid)
            reply = server.call("/v1/check", {"messages": messages})
            if reply.status != 200 or reply.body["calls"][0].get("failed_checks"):
                raise RuntimeError(reply)
            spent["wall"].append(time.perf_counter() - started)
            spent["CPU"].append(cpu_seconds(server.process.pid) - used)
    finally:
        server.close()
    for clock, (_, *seconds) in spent.items():
        median, p95 = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
        print(f"{len(seconds)} hand-offs, {clock}: median {median:.2f} s, p95 {p95:.2f} s")


if __name__ == "__main__":
    main()
