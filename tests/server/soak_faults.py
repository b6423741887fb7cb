"""What the soak breaks: a relay in front of each of the server's dependencies, and a PostgreSQL cluster."""

import asyncio
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

UNAVAILABLE = b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}"


class Relay:
    """Passes bytes between a loopback port and `target`, a loopback port or a Unix socket.

    refuse: nothing listens. 5xx: every request gets a 503. cut: some replies stop halfway.
    hang: a connection that is used falls silent for good, on both sides, as when a host drops off the network.
    """

    def __init__(self, target, share_cut):
        self.target, self.share_cut = target, share_cut
        self.fault, self.connections, self.random = None, set(), random.Random(1)
        # Bound all along, so that no other program gets the port while nothing listens on it.
        self.holder = socket.socket()
        self.holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.holder.bind(("127.0.0.1", 0))
        self.port, self.listener = self.holder.getsockname()[1], None
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.set(None)

    def set(self, fault):
        asyncio.run_coroutine_threadsafe(self.change(fault), self.loop).result()

    def close(self):
        self.set("refuse")
        self.holder.close()

    async def change(self, fault):
        self.fault = fault
        if fault == "refuse" and self.listener:
            self.listener.close()
            self.listener = None
            for writer in list(self.connections):
                writer.transport.abort()
        elif fault != "refuse" and not self.listener:
            self.listener = await asyncio.start_server(self.serve, "127.0.0.1", self.port)

    async def serve(self, reader, writer):
        try:
            if isinstance(self.target, Path):
                far_reader, far_writer = await asyncio.open_unix_connection(self.target)
            else:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        except OSError:
            return writer.close()
        ends, silent = {writer, far_writer}, asyncio.Event()
        self.connections |= ends

        async def carry(source, sink, is_reply):
            with suppress(OSError):
                while chunk := await source.read(65536):
                    if self.fault == "hang" or silent.is_set():
                        silent.set()
                    elif self.fault == "5xx" and not is_reply:
                        writer.write(UNAVAILABLE)
                        break
                    elif self.fault == "cut" and is_reply and self.random.random() < self.share_cut:
                        sink.write(chunk[: len(chunk) // 2])
                        break
                    else:
                        sink.write(chunk)
            if not silent.is_set():
                sink.close()
                (far_writer if is_reply else writer).close()

        await asyncio.gather(carry(reader, far_writer, False), carry(far_reader, writer, True))
        for end in ends:
            end.close()
        self.connections -= ends


class Postgres:
    """A cluster of its own behind a relay. Besides the relay's faults it can `stop`, or be `killed`."""

    def __init__(self):
        self.programs = max(
            Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name)
        )
        self.folder = Path(tempfile.mkdtemp())
        # PostgreSQL refuses to run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        assert self.run("initdb", "-D", "data", "-A", "trust", "-U", "postgres", "--no-sync").wait() == 0
        self.process = None
        self.relay = Relay(self.folder / ".s.PGSQL.5432", share_cut=0.1)
        self.url = f"postgres://postgres@127.0.0.1:{self.relay.port}/postgres"
        self.set(None)

    def run(self, program, *arguments):
        command, quiet = [self.programs / program, *arguments], subprocess.DEVNULL
        return subprocess.Popen(command, user=self.user, cwd=self.folder, env={}, stdout=quiet, stderr=quiet)

    def set(self, fault):
        if fault in ("stop", "killed"):
            return self.end(signal.SIGINT if fault == "stop" else signal.SIGKILL)
        self.relay.set(fault)
        while not self.process or self.run("pg_isready", "-h", self.folder).wait() != 0:
            # A start fails while the last one's processes still hold its shared memory.
            if not self.process or self.process.poll() is not None:
                self.process = self.run("postgres", "-D", "data", "-h", "", "-k", self.folder)
            time.sleep(0.1)

    def end(self, how):
        pid = self.process.pid
        children = (
            Path(f"/proc/{pid}/task/{pid}/children").read_text().split() if how == signal.SIGKILL else []
        )
        for victim in [pid, *map(int, children)]:
            with suppress(ProcessLookupError):
                os.kill(victim, how)
        self.process.wait()
        self.process = None

    def close(self):
        self.relay.close()
        if self.process:
            self.end(signal.SIGQUIT)
        shutil.rmtree(self.folder)
