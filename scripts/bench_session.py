#!/usr/bin/env python3
"""Times the interactive session in a pseudo-terminal, against a scripted model on loopback.

A Stop is from writing Esc until the session is idle again and the child is gone. The script fails
if any Stop takes longer than its limit.
"""

import argparse
import os
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from bench_run import Model, Script, Timing, echoes

CHILDREN = {
    "Stop, during a child": "echo $$ > pid; exec sleep 600",
    "Stop, during a child that ignores TERM": "trap '' TERM; echo $$ > pid; exec sleep 600",
}


class Session:
    def __init__(self, binary: str, model: Model, scratch: Path, *flags: str) -> None:
        self.model, self.output = model, b""
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (24, 80))
        environment = {
            "PATH": "/usr/bin:/bin",
            "TERM": "xterm-256color",
            "HOME": str(scratch / "home"),
            "OMNIUS_MODEL": "openai-compatible/scripted",
            "OMNIUS_BASE_URL": model.url,
        }
        self.since = time.perf_counter()
        self.process = subprocess.Popen(
            [binary, *flags],
            cwd=scratch / "work",
            env=environment,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)

    def press(self, keys: bytes) -> None:
        self.output, self.since = b"", time.perf_counter()
        os.write(self.master, keys)

    def send(self, script: Script) -> Timing:
        self.model.script, self.model.timing, self.model.count = script, Timing(), 0
        self.press(b"go")
        self.shown(b"go")
        self.model.since = time.perf_counter()
        self.press(b"\r")
        return self.model.timing

    def until(self, holds: Callable[[], bool]) -> float:
        """Milliseconds since the last key."""
        while not holds():
            if time.perf_counter() - self.since > 30:
                self.process.kill()
                sys.exit(f"the session hangs after {self.output[-500:]!r}")
            if select.select([self.master], [], [], 0.002)[0]:
                self.output += os.read(self.master, 1 << 16)
        return (time.perf_counter() - self.since) * 1e3

    def shown(self, text: bytes) -> float:
        return self.until(lambda: text in self.output)

    def leave(self) -> None:
        self.press(b"\x04")
        self.process.wait()
        os.close(self.master)


def stop(session: Session, command: str, pid: Path) -> tuple[float, float]:
    """The echo of a key while the command runs, and its Stop."""
    pid.unlink(missing_ok=True)
    session.send(lambda _: ("shell", {"command": command}))
    session.until(lambda: pid.exists() and pid.read_text().endswith("\n"))
    stat = Path("/proc", pid.read_text().strip(), "stat")

    def is_gone() -> bool:
        try:
            return ") Z " in stat.read_text()
        except OSError:
            return True

    session.press(b"@")
    echo = session.shown(b"@")
    session.press(b"\x1b")
    stopped = session.until(lambda: b"Ctrl-D" in session.output and is_gone())
    session.press(b"\x15/new\r")
    session.shown(b"new conversation")
    return echo, stopped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--limit", type=float, default=200, help="for a Stop, in ms")
    options = parser.parse_args()
    binary, model = str(Path(options.binary).absolute()), Model()
    times: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "work").mkdir()
        for _ in range(options.rounds):
            session = Session(binary, model, scratch)
            times["start to the prompt"].append(session.shown(b"Ctrl-D"))
            timing = session.send(echoes(20))
            session.shown(b"answered")
            times["Enter to the first request"].append(timing.start)
            times["step"] += timing.steps
            for name, command in CHILDREN.items():
                echo, stopped = stop(session, command, scratch / "work/pid")
                times["echo of a key, during a child"].append(echo)
                times[name].append(stopped)
            session.leave()
    print(f"{'ms':42}{'median':>9}{'worst':>9}")
    for name, values in times.items():
        print(f"{name:42}{statistics.median(values):9.2f}{max(values):9.2f}")
    if max(max(times[name]) for name in CHILDREN) > options.limit:
        sys.exit(f"a Stop took longer than {options.limit:g} ms")


if __name__ == "__main__":
    main()
