"""What the benchmarks share: running a program against a scripted model, and timing it.

A start is from launching the process to its first request. A step is from a reply that calls
`echo hi N` to the next request.
"""

import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# A tool's name and arguments.
Call = tuple[str, Mapping[str, object]]
# What the model calls at each step; None to answer.
Script = Callable[[int], Call | None]


@dataclass
class Timing:
    start: float = 0.0
    steps: list[float] = field(default_factory=list)
    first_bytes: int = 0
    whole: float = 0.0


class Model:
    """Parses no request and stamps the clock at the socket, so that its own time is left out."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/v1"
        self.script: Script = lambda _: None
        self.timing, self.since, self.count = Timing(), 0.0, 0
        self.last_request = b""
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            connection = self.listener.accept()[0]
            threading.Thread(target=self.serve, args=(connection,), daemon=True).start()

    def serve(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError), connection, connection.makefile("rb") as reader:
            while first := reader.readline():
                length = 0
                while (line := reader.readline()).strip():
                    if line.lower().startswith(b"content-length:"):
                        length = int(line.split(b":")[1])
                body = reader.read(length)
                if not first.startswith(b"POST"):
                    connection.sendall(b"HTTP/1.1 404 \r\ncontent-length: 0\r\n\r\n")
                    continue
                waited = (time.perf_counter() - self.since) * 1e3
                if self.count:
                    self.timing.steps.append(waited)
                else:
                    self.timing.start, self.timing.first_bytes = waited, length
                self.count, self.last_request = self.count + 1, body
                response = self.response(self.count)
                self.since = time.perf_counter()
                connection.sendall(response)

    def response(self, step: int) -> bytes:
        return event_stream(chat_events(self.script(step) or "done", step))


def chat_events(reply: Call | str, step: int, finish: str = "stop") -> list[str]:
    """A call or a text, as the events of Chat Completions."""
    delta: dict[str, object] = {"role": "assistant", "content": reply}
    if not isinstance(reply, str):
        arguments = json.dumps(reply[1], separators=(",", ":"))
        function = {"name": reply[0], "arguments": arguments}
        wire = {"index": 0, "id": f"c{step}", "type": "function", "function": function}
        delta, finish = {"role": "assistant", "tool_calls": [wire]}, "tool_calls"
    choices = [
        {"index": 0, "delta": delta},
        {"index": 0, "delta": {}, "finish_reason": finish},
    ]
    return [json.dumps({"choices": [choice]}) for choice in choices] + ["[DONE]"]


def event_stream(events: list[str]) -> bytes:
    body = "".join(f"data: {event}\n\n" for event in events).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n"
    return head % len(body) + body


class Bench:
    def __init__(self, scratch: Path, model: Model | None = None) -> None:
        self.model, self.scratch = model or Model(), scratch
        self.empty = scratch / "empty"
        self.empty.mkdir()
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(scratch / "home"),
            "OMNIUS_MODEL": "openai-compatible/scripted",
            "OMNIUS_BASE_URL": self.model.url,
        }

    def run(
        self,
        command: list[str],
        script: Script,
        folder: Path | None = None,
        code: int = 0,
    ) -> Timing:
        model, timing = self.model, Timing()
        model.script, model.timing, model.count = script, timing, 0
        with tempfile.TemporaryFile() as log:
            start = model.since = time.perf_counter()
            ran = subprocess.run(
                command,
                cwd=folder or self.empty,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                check=False,
            )
            timing.whole = (time.perf_counter() - start) * 1e3
            if ran.returncode != code:
                log.seek(0)
                sys.exit(
                    f"{command[0]} exited {ran.returncode}\n{log.read().decode()[-2000:]}"
                )
        return timing

    def peak_mib(self, command: list[str], script: Script) -> float:
        """GNU time is the parent, because a child of Python would count Python's memory too."""
        report = self.scratch / "time"
        self.run(["/usr/bin/time", "-f", "%M", "-o", str(report), *command], script)
        return int(report.read_text()) / 1024


def echoes(count: int, then: Call | None = None) -> Script:
    return lambda n: ("shell", {"command": f"echo hi {n}"}) if n <= count else then


def row(name: str, unit: str, value: float) -> None:
    print(f"{name:46}{value:10.2f} {unit}", flush=True)
