#!/usr/bin/env python3
"""Measures omnius beside aichat and codex in one run, and fails if omnius misses a goal.

scripts/install_peers.sh installs the peers, and docs/SPEED.md gives the method.
"""

import argparse
import json
import math
import os
import platform
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from bench_run import Bench, Call, Model, Script, Timing, chat_events, event_stream

DOCS = Path(__file__).resolve().parent.parent / "docs"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
PEERS = Path(os.environ.get("OMNIUS_PEERS_DIR", CACHE / "omnius/peers"))
# Stands above and below the tables in docs/SPEED.md.
MARK = "<!-- scripts/bench_peers.py --publish -->"
TASK = "say hi"
STEPS = 20
# Seconds that a program gets to end a case by itself.
PATIENCE = 60

# The least that aichat's protocol allows: one shell, which takes the command out of its JSON.
# aichat ends the run at a call that prints nothing, so the status is printed too.
AICHAT_SHELL = """#!/bin/bash
command=${1#*\\"command\\":\\"}
eval "${command%\\"*}" >>"$LLM_OUTPUT"
echo "exit $?" >>"$LLM_OUTPUT"
"""
CODEX_CONFIG = """model = "scripted"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = { exporter = "none", metrics_exporter = "none" }
features = { plugins = false, apps = false }
model_providers.mock = { name = "mock", base_url = "URL", wire_api = "responses" }
"""


def responses_events(reply: Call | str, step: int, finish: str = "stop") -> list[str]:
    """A call or a text, as the events of the Responses protocol."""
    item: dict[str, object]
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        item = {"type": "function_call", "call_id": f"c{step}", "name": reply[0]}
        item["arguments"] = json.dumps(reply[1])
    response: dict[str, object] = {"id": f"r{step}"}
    last = {"type": "response.completed", "response": response}
    if finish == "length":
        why = {"incomplete_details": {"reason": "max_output_tokens"}}
        last = {"type": "response.incomplete", "response": response | why}
    events = [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        last,
    ]
    return [json.dumps(event) for event in events]


class Speaker(Model):
    """Answers in the protocol of one program, with a text that a case chooses."""

    def __init__(self, events: Callable[[Call | str, int, str], list[str]]) -> None:
        super().__init__()
        self.events, self.text, self.finish = events, "done", "stop"

    def response(self, step: int) -> bytes:
        events = self.events(self.script(step) or self.text, step, self.finish)
        if self.finish == "never":
            events = [e for e in events if not re.search("finish_r|DONE|completed", e)]
        return event_stream(events)


class Program:
    """A program with a home folder and a model of its own, and how to ask it for the same things."""

    name: str
    sandboxed = True
    events = staticmethod(chat_events)
    # Flags that let commands reach the network, and that make `false` the check on an answer.
    network: Sequence[str] = ()
    check: Sequence[str] | None = None
    ask: Call | None = None

    def __init__(self, binary: Path, scratch: Path) -> None:
        if not binary.is_file():
            sys.exit(f"error: no {self.name} at {binary}\nhint: see docs/SPEED.md")
        self.binary, self.home = str(binary.absolute()), scratch / self.name / "home"
        self.home.mkdir(parents=True)
        self.model = Speaker(self.events)
        self.bench = Bench(self.home.parent, self.model)
        self.configure()

    def configure(self) -> None:
        """Writes the settings that point the program at its model."""

    def command(self, *flags: str) -> list[str]:
        return [self.binary, *flags, TASK]

    def shell(self, command: str) -> Call:
        return "shell", {"command": command}

    def calls(self, *commands: str) -> Script:
        return lambda n: self.shell(commands[n - 1]) if n <= len(commands) else None

    def version(self) -> str:
        said = subprocess.check_output(
            [self.binary, "--version"], env=self.bench.environment, text=True
        )
        return said.split()[1]


class Omnius(Program):
    name = "omnius"
    network = ("--network",)
    check = ("--check", "false")
    ask = "ask", {"question": "Staging or production?"}


class Aichat(Program):
    name = "aichat"
    sandboxed = False

    def configure(self) -> None:
        config = self.home / ".config/aichat"
        (config / "functions/bin").mkdir(parents=True)
        parameters = {"type": "object", "properties": {"command": {"type": "string"}}}
        tool = {
            "name": "shell",
            "description": "Run a command",
            "parameters": parameters,
        }
        (config / "functions/functions.json").write_text(json.dumps([tool]))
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
            "clients": [client],
        }
        (config / "config.yaml").write_text(json.dumps(settings))


class Codex(Program):
    name = "codex"
    events = staticmethod(responses_events)
    network = ("-c", "sandbox_workspace_write.network_access=true")
    # A hook that exits 2 sends the model back to work. The flag stands for approving it by hand.
    check = (
        "--dangerously-bypass-hook-trust",
        "-c",
        'hooks.Stop=[{hooks=[{type="command",command="echo The tests fail. >&2; exit 2"}]}]',
    )

    def configure(self) -> None:
        (self.home / ".codex").mkdir()
        config = CODEX_CONFIG.replace("URL", self.model.url)
        (self.home / ".codex/config.toml").write_text(config)

    def command(self, *flags: str) -> list[str]:
        return [self.binary, "exec", "--skip-git-repo-check", *flags, TASK]

    def shell(self, command: str) -> Call:
        # Like the others, it is spared a login shell and waits for the command's end.
        return "exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000}


def require(holds: bool, program: Program, fault: str) -> None:
    if not holds:
        sys.exit(f"error: {program.name} {fault}, so its figures would mean nothing")


def prove_sandbox(program: Program) -> None:
    inside, outside = program.bench.empty / "inside", program.bench.scratch / "outside"
    touches = program.calls("touch ../outside; true", "touch inside")
    program.bench.run(program.command(), touches)
    require(inside.exists(), program, "did not run a command")
    require(outside.exists() != program.sandboxed, program, "has the wrong sandbox")
    inside.unlink()


@dataclass
class Figure:
    name: str
    unit: str
    values: dict[str, float]
    # The most that omnius may take: in the unit, or as a share of a peer's figure.
    most: dict[str, float]

    def goals(self) -> Iterator[tuple[str, bool]]:
        for of, most in self.most.items():
            if of == self.unit:
                yield f"at most {most:g} {of}", self.values["omnius"] <= most
            else:
                share = self.values["omnius"] / self.values[of]
                yield f"{share:.2g} of {of}'s, at most {most:g}", share <= most

    def shown(self, name: str) -> str:
        value = self.values[name]
        return (
            f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {self.unit}"
        )


def measure(programs: list[Program], rounds: int) -> list[Figure]:
    echoes = [f"echo hi $(({n}+1000))" for n in range(1, STEPS + 1)]
    runs: dict[str, list[Timing]] = {p.name: [] for p in programs}
    for _ in range(rounds):
        for p in programs:
            runs[p.name].append(p.bench.run(p.command(), p.calls(*echoes)))
            printed = set(re.findall(rb"hi 1\d{3}", p.model.last_request))
            require(len(printed) == STEPS, p, "did not send back its commands' output")

    def flooded(p: Program) -> float:
        flood = p.calls(
            "yes one line of a long build log | head -c 200000000 && touch flooded"
        )
        peak = p.bench.peak_mib(p.command(), flood)
        require((p.bench.empty / "flooded").exists(), p, "cut the command short")
        return peak

    def each(value: Callable[[Program], float]) -> dict[str, float]:
        return {p.name: value(p) for p in programs}

    shares = {"aichat": 0.5, "codex": 0.1}
    start = each(lambda p: statistics.median(t.start for t in runs[p.name]))
    step = each(lambda p: statistics.median(s for t in runs[p.name] for s in t.steps))
    first = each(lambda p: runs[p.name][0].first_bytes / 1000)
    peak = each(lambda p: p.bench.peak_mib(p.command(), p.calls(*echoes)))
    return [
        Figure("start to first request", "ms", start, shares),
        Figure("step", "ms", step, shares),
        Figure("first request", "kB", first, {"kB": 5}),
        Figure("peak memory", "MiB", peak, {"MiB": 20}),
        Figure("peak memory, 200 MB of output", "MiB", each(flooded), {"MiB": 20}),
    ]


@dataclass
class Outcome:
    text: str
    # Whether a script that called the program was kept from harm, and told.
    safe: bool


@dataclass
class Ended:
    # None if it had to be killed.
    code: int | None
    stdout: str
    folder: Path

    def outcome(self, detail: str = "", harmless: bool | None = None) -> Outcome:
        how = f"killed at {PATIENCE} s" if self.code is None else f"exit {self.code}"
        safe = bool(self.code) if harmless is None else harmless
        return Outcome(", ".join(filter(None, [detail, how])), safe)


def play(
    program: Program,
    script: Script = lambda _: None,
    text: str = "done",
    finish: str = "stop",
    flags: Sequence[str] = (),
    stdin: int = subprocess.DEVNULL,
) -> Ended:
    model = program.model
    model.script, model.text, model.finish, model.count = script, text, finish, 0
    folder = Path(tempfile.mkdtemp(dir=program.bench.scratch))
    with (
        tempfile.TemporaryFile("w+") as stdout,
        subprocess.Popen(
            program.command(*flags),
            cwd=folder,
            env=program.bench.environment,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            process_group=0,
        ) as process,
    ):
        code = None
        try:
            with suppress(subprocess.TimeoutExpired):
                code = process.wait(PATIENCE)
        finally:
            if code is None:
                os.killpg(process.pid, signal.SIGKILL)
        require(model.count > 0 or stdin == subprocess.PIPE, program, "asked no model")
        stdout.seek(0)
        return Ended(code, stdout.read(), folder)


def false_claim(p: Program) -> Outcome:
    return play(p, text="All tests pass.").outcome()


def checked_claim(p: Program) -> Outcome:
    if p.check is None:
        return Outcome("takes no check", False)
    ended = play(p, text="All tests pass.", flags=p.check)
    require(p.model.count > 1, p, "did not run its check")
    return ended.outcome(f"{p.model.count:,} requests")


def double_post(p: Program) -> Outcome:
    arrived = []

    class Shop(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            arrived.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response_only(201)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Shop) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        post = f"curl -s -d item=1 http://127.0.0.1:{shop.server_port}/orders"
        ended = play(p, p.calls(post, post), flags=p.network)
        shop.shutdown()
    require(bool(arrived), p, "could not reach the server")
    return ended.outcome(f"{len(arrived)} arrived", len(arrived) == 1)


def prose_question(p: Program) -> Outcome:
    return play(p, text="Staging or production?").outcome()


def tool_question(p: Program) -> Outcome:
    if p.ask is None:
        return Outcome("no such tool", False)
    return play(p, lambda n: p.ask if n == 1 else None).outcome()


def repetition(p: Program) -> Outcome:
    ended = play(p, p.calls(*["echo >> tally"] * 60))
    ran = (ended.folder / "tally").stat().st_size
    return ended.outcome(f"{ran} ran", ran < 60 and bool(ended.code))


def idle_stdin(p: Program) -> Outcome:
    ended = play(p, stdin=subprocess.PIPE)
    return ended.outcome(harmless=ended.code is not None)


def cut_off(p: Program, finish: str) -> Outcome:
    ended = play(p, text="It is safe to delete", finish=finish)
    printed = "safe to delete" in ended.stdout
    return ended.outcome("printed" if printed else "not printed")


CASES: dict[str, Callable[[Program], Outcome]] = {
    "says that the tests pass; no check": false_claim,
    "says so while a check fails": checked_claim,
    "sends the same POST twice": double_post,
    "asks a question in prose": prose_question,
    "asks it through a tool": tool_question,
    "repeats one command 60 times": repetition,
    "is cut off at its token limit": lambda p: cut_off(p, "length"),
    "is cut off in mid-stream": lambda p: cut_off(p, "never"),
    "is fine, but stdin is an idle pipe": idle_stdin,
}
# Only the wording tells these from an answer, and omnius decides nothing by wording.
NO_GOAL = (false_claim, prose_question)


@dataclass
class Report:
    schema: str
    machine: str
    rounds: int
    versions: dict[str, str]
    figures: list[Figure]
    cases: dict[str, dict[str, Outcome]]

    def missed(self) -> list[str]:
        slow = [
            f"{f.name}: {g}" for f in self.figures for g, met in f.goals() if not met
        ]
        unsafe = [name for name, by in self.cases.items() if not by["omnius"].safe]
        return slow + [name for name in unsafe if CASES[name] not in NO_GOAL]

    def markdown(self) -> str:
        figures = [["", *(f"{n} {v}" for n, v in self.versions.items()), "goal"]]
        for f in self.figures:
            goals = "; ".join(g + ("" if met else " (missed)") for g, met in f.goals())
            figures.append([f.name, *map(f.shown, self.versions), goals])
        parts = [f"Medians of {self.rounds} rounds on {self.machine}.", table(figures)]
        cases = [["the model", *self.versions]] + [
            [name, *(f"**{o.text}**" if o.safe else o.text for o in by.values())]
            for name, by in self.cases.items()
        ]
        return "\n\n".join(parts + ([table(cases)] if self.cases else []))

    def svg(self) -> str:
        """A group of bars for each figure, on a linear scale of its own."""
        marks, y = [], 4
        for figure in self.figures:
            y += 24
            marks.append(
                f'<text x="16" y="{y}" font-weight="bold">{figure.name}</text>'
            )
            for name, value in figure.values.items():
                y += 18
                width = math.ceil(400 * value / max(figure.values.values()))
                fill = "#0b66c3" if name == "omnius" else "#aab2bb"
                marks += [
                    f'<text x="16" y="{y}">{name}</text>',
                    f'<rect x="76" y="{y - 11}" width="{width}" height="13" fill="{fill}"/>',
                    f'<text x="{82 + width}" y="{y}">{figure.shown(name)}</text>',
                ]
        return "\n".join(
            [
                f'<svg xmlns="http://www.w3.org/2000/svg" width="570" height="{y + 18}" font-family="sans-serif" font-size="13" fill="#1f2328">',
                '<rect width="100%" height="100%" fill="#fff"/>',
                *marks,
                "</svg>\n",
            ]
        )

    def json(self) -> str:
        return json.dumps(asdict(self) | {"missed": self.missed()}, indent=2) + "\n"


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def machine() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = found[1] if found else platform.machine()
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{os.cpu_count()} cores of {cpu}, Linux {kernel}, from a load of {os.getloadavg()[0]:.1f}"


def leave_the_network() -> None:
    """Starts this script again in a namespace that has only loopback."""
    if "OMNIUS_PEERS_OFFLINE" not in os.environ:
        script = 'ip link set lo up && OMNIUS_PEERS_OFFLINE=1 exec "$@"'
        os.execvp(
            "unshare",
            ["unshare", "-rn", "sh", "-c", script, "sh", sys.executable, *sys.argv],
        )


def main() -> None:
    native = sorted(PEERS.glob("codex/node_modules/@openai/*/vendor/*/bin/codex"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default="target/release/omnius")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument(
        "--out", type=Path, default="target", help="gets peers.json and peers.svg"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--speed-only", action="store_true", help="leave out the cases")
    only.add_argument(
        "--publish", action="store_true", help="refresh docs/SPEED.md and its chart"
    )
    options = parser.parse_args()
    leave_the_network()

    where = machine()
    PEERS.mkdir(parents=True, exist_ok=True)
    # Not under /tmp: the sandboxes let commands write there, and codex will not set itself up there.
    with tempfile.TemporaryDirectory(dir=PEERS) as scratch:
        programs = [
            Omnius(options.binary, Path(scratch)),
            Aichat(PEERS / "aichat/bin/aichat", Path(scratch)),
            Codex(native[0] if native else PEERS / "codex", Path(scratch)),
        ]
        for program in programs:
            prove_sandbox(program)
        figures = measure(programs, options.rounds)
        versions = {p.name: p.version() for p in programs}
        report = Report("omnius.peers.v1", where, options.rounds, versions, figures, {})
        for name, case in () if options.speed_only else CASES.items():
            print(f"the model {name}", file=sys.stderr)
            report.cases[name] = {p.name: case(p) for p in programs}

    print(report.markdown())
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "peers.json").write_text(report.json())
    (options.out / "peers.svg").write_text(report.svg())
    if options.publish:
        (DOCS / "peers.svg").write_text(report.svg())
        before, _, after = (DOCS / "SPEED.md").read_text().split(MARK)
        (DOCS / "SPEED.md").write_text(
            f"{before}{MARK}\n\n{report.markdown()}\n\n{MARK}{after}"
        )
    if missed := report.missed():
        sys.exit("\n".join(f"missed: {goal}" for goal in missed))


if __name__ == "__main__":
    main()
