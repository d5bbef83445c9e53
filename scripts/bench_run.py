#!/usr/bin/env python3
"""Times what omnius adds to a run, beside aichat, against a scripted model on loopback.

A start is from launching the process to its first request. A step is from a reply that calls
`echo hi N` to the next request. omnius runs with its journal and sandbox on. Programs take turns,
so that a busy machine slows both alike.
"""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

SHELL_TOOL = {
    "name": "shell",
    "description": "Run a command",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string"}},
        "required": ["command"],
    },
}
# The least that aichat's protocol allows: one shell, which takes the command out of its JSON.
AICHAT_SHELL = """#!/bin/bash
command=${1#*\\"command\\":\\"}
eval "${command%\\"*}" >>"$LLM_OUTPUT"
"""

# What the model calls at each step, as a tool's name and arguments; None to answer.
Script = Callable[[int], tuple[str, dict[str, str]] | None]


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
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            connection = self.listener.accept()[0]
            threading.Thread(target=self.serve, args=(connection,), daemon=True).start()

    def serve(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as reader:
            while first := reader.readline():
                length = 0
                while (line := reader.readline()).strip():
                    if line.lower().startswith(b"content-length:"):
                        length = int(line.split(b":")[1])
                reader.read(length)
                if not first.startswith(b"POST"):
                    connection.sendall(b"HTTP/1.1 404 \r\ncontent-length: 0\r\n\r\n")
                    continue
                waited = (time.perf_counter() - self.since) * 1e3
                if self.count:
                    self.timing.steps.append(waited)
                else:
                    self.timing.start, self.timing.first_bytes = waited, length
                self.count += 1
                response = self.response(self.count)
                self.since = time.perf_counter()
                connection.sendall(response)

    def response(self, step: int) -> bytes:
        delta: dict[str, object] = {"role": "assistant", "content": "done"}
        if call := self.script(step):
            arguments = json.dumps(call[1], separators=(",", ":"))
            function = {"name": call[0], "arguments": arguments}
            wire = {
                "index": 0,
                "id": f"c{step}",
                "type": "function",
                "function": function,
            }
            delta = {"role": "assistant", "tool_calls": [wire]}
        choices = [
            {"index": 0, "delta": delta},
            {
                "index": 0,
                "delta": {},
                "finish_reason": "tool_calls" if call else "stop",
            },
        ]
        events = [json.dumps({"choices": [choice]}) for choice in choices] + ["[DONE]"]
        body = "".join(f"data: {event}\n\n" for event in events).encode()
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: %d\r\n\r\n"
        return head % len(body) + body


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.model, self.scratch = Model(), scratch
        self.empty = scratch / "empty"
        self.empty.mkdir()
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(scratch / "home"),
            "OMNIUS_MODEL": "openai-compatible/scripted",
            "OMNIUS_BASE_URL": self.model.url,
        }
        config = scratch / "home/.config/aichat"
        (config / "functions/bin").mkdir(parents=True)
        (config / "functions/functions.json").write_text(json.dumps([SHELL_TOOL]))
        (config / "functions/bin/shell").write_text(AICHAT_SHELL)
        (config / "functions/bin/shell").chmod(0o755)
        client = {
            "type": "openai-compatible",
            "name": "mock",
            "api_base": self.model.url,
            "api_key": "none",
            "models": [{"name": "scripted", "supports_function_calling": True}],
        }
        settings = {
            "model": "mock:scripted",
            "function_calling": True,
            "use_tools": "shell",
        }
        (config / "config.yaml").write_text(
            json.dumps(settings | {"clients": [client]})
        )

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


def echoes(count: int, then: tuple[str, dict[str, str]] | None = None) -> Script:
    return lambda n: ("shell", {"command": f"echo hi {n}"}) if n <= count else then


def row(name: str, unit: str, *values: float) -> None:
    cells = [f"{value:10.2f} {unit:3}" for value in values]
    ratio = f"{values[0] / values[1]:8.2f}" if len(values) == 2 else ""
    print(f"{name:46}{''.join(cells)}{ratio}", flush=True)


def side_by_side(bench: Bench, programs: list[str], rounds: int) -> None:
    commands = [[program, "say hi"] for program in programs]
    runs: list[list[Timing]] = [[] for _ in commands]
    for _ in range(rounds + 1):
        for command, timings in zip(commands, runs, strict=True):
            timings.append(bench.run(command, echoes(20)))
    runs = [timings[1:] for timings in runs]
    print(f"{'':46}" + "".join(f"{Path(p).name:>14}" for p in programs) + "   ratio")
    row(
        "start to first request",
        "ms",
        *(statistics.median(t.start for t in r) for r in runs),
    )
    row("step", "ms", *(statistics.median(s for t in r for s in t.steps) for r in runs))
    row("first request", "kB", *(r[0].first_bytes / 1000 for r in runs))
    row("peak memory", "MiB", *(bench.peak_mib(c, echoes(20)) for c in commands))
    flood = ("shell", {"command": "yes | head -c 200000000"})
    peak = bench.peak_mib(commands[0], lambda n: flood if n == 1 else None)
    row("peak memory while a command prints 200 MB", "MiB", peak)


def at_scale(bench: Bench, omnius: str, steps: int, files: int) -> None:
    command = [omnius, "say hi", "--max-turns", str(steps + 10)]
    question = ("ask", {"question": "Go on?"})
    long = bench.run(command, echoes(steps, then=question), code=3)
    row(
        f"step {steps:,} (median of the last 50)",
        "ms",
        statistics.median(long.steps[-50:]),
    )
    resumed = bench.run([omnius, "resume", "--last", "yes"], lambda _: None)
    row(f"resume of {steps:,} steps, to its first request", "ms", resumed.start)

    large = bench.scratch / "large"
    for n in range(files):
        if n % 100 == 0:
            (folder := large / f"d{n // 10_000}" / f"d{n // 100}").mkdir(parents=True)
        (folder / f"f{n}.txt").write_text("x")
    os.sync()
    echoed = [bench.run(command, echoes(20), large) for _ in range(5)]
    row(f"start with {files:,} files", "ms", statistics.median(t.start for t in echoed))
    row(
        f"step with {files:,} files",
        "ms",
        statistics.median(s for t in echoed for s in t.steps),
    )
    row(
        f"whole run of 20 steps with {files:,} files",
        "ms",
        statistics.median(t.whole for t in echoed),
    )

    def writes(n: int) -> tuple[str, dict[str, str]] | None:
        return ("shell", {"command": f"echo {n} > new{n}"}) if n <= 20 else None

    written = bench.run([*command, "--check", "true"], writes, large)
    row(f"first writing step with {files:,} files", "ms", written.steps[0])
    row(
        f"later writing steps with {files:,} files",
        "ms",
        statistics.median(written.steps[1:]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument(
        "--aichat", default=shutil.which("aichat"), help="conda-forge has it"
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument(
        "--steps", type=int, default=1_000, help="0 leaves out the large cases"
    )
    parser.add_argument("--files", type=int, default=100_000)
    options = parser.parse_args()
    programs = [str(Path(p).absolute()) for p in (options.binary, options.aichat) if p]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        side_by_side(bench, programs, options.rounds)
        if options.steps:
            at_scale(bench, programs[0], options.steps, options.files)


if __name__ == "__main__":
    main()
