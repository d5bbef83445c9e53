#!/usr/bin/env python3
"""Times each feature at a usual size, a large one and ten times that, against a scripted model.

Fails if ten times the job takes more than twenty times as long. A figure is the median of
`--rounds` whole processes, unless its name says otherwise, and comes with their peak memory.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench_adjudication import FINDING
from bench_run import Bench, Model, Script, Timing, chat_events, echoes, event_stream
from bench_serve import mib
from bench_session import Session
from scripted_model import ScriptedModel
from served import serve

LINE = "2027-01-04 10:15:00 INFO request served in 12 ms\n"
STEEPEST = 20


@dataclass
class Figure:
    ms: float
    mib: float


Figures = dict[str, Figure]


class Site:
    """A fresh workspace, state folder and cache."""

    def __init__(self, bench: Bench, binary: str) -> None:
        self.bench, self.binary, self.peak = bench, binary, 0.0
        self.root = Path(tempfile.mkdtemp(dir=bench.scratch))
        self.work = self.root / "work"
        self.work.mkdir()
        bench.environment["OMNIUS_STATE_DIR"] = str(self.root / "state")
        bench.environment["OMNIUS_CACHE_DIR"] = str(self.root / "cache")

    def run(
        self,
        *arguments: str,
        script: Script = lambda _: None,
        code: int = 0,
        stdin: str = "/dev/null",
    ) -> Timing:
        """GNU time is the parent, because a child of Python would count Python's memory too."""
        report = self.root / "time"
        measured = ["/usr/bin/time", "-q", "-f", "%M", "-o", str(report), self.binary]
        redirected = ["sh", "-c", 'exec "$@" <"$0"', stdin, *measured, *arguments]
        timing = self.bench.run(redirected, script, self.work, code)
        self.peak = int(report.read_text()) / 1024
        return timing

    def figure(self, ms: float) -> Figure:
        return Figure(ms, self.peak)

    def whole(self, *arguments: str, script: Script = lambda _: None) -> Figure:
        return self.figure(self.run(*arguments, script=script).whole)

    def log(self, megabytes: int) -> int:
        """Writes `big.log`, and gives the number of its last line."""
        lines = megabytes * 1_000_000 // len(LINE)
        (self.work / "big.log").write_text(LINE * lines + "the end\n")
        return lines + 1


def once(tool: str, **arguments: object) -> Script:
    return lambda n: (tool, arguments) if n == 1 else None


def large_file(site: Site, megabytes: int) -> Figures:
    last = site.log(megabytes)
    read = once("read", path="big.log", start_line=last)
    edit = once("edit", path="big.log", old="the end", new="no end")
    check = "tail -n 1 big.log | grep -q no"
    return {
        "read its last line": site.whole("read", script=read),
        "edit it": site.whole("edit", "--check", check, script=edit),
        "undo that": site.whole("undo", "--last"),
    }


def stdin(site: Site, megabytes: int) -> Figures:
    site.log(megabytes)
    moved = (site.work / "big.log").rename(site.root / "input")
    return {"a run": site.figure(site.run("sum up", stdin=str(moved)).whole)}


def many_files(site: Site, count: int) -> Figures:
    for n in range(count):
        if n % 100 == 0:
            folder = site.work / f"d{n // 10_000}" / f"d{n // 100}"
            folder.mkdir(parents=True)
        (folder / f"f{n}.txt").write_text("x")
    os.sync()

    def writes(n: int) -> tuple[str, dict[str, object]] | None:
        return ("shell", {"command": f"echo {n} > new{n}"}) if n <= 20 else None

    timing = site.run("write", "--check", "true", script=writes)
    return {
        "to the first request": site.figure(timing.start),
        "the first writing step": site.figure(timing.steps[0]),
        "a later one": site.figure(statistics.median(timing.steps[1:])),
        "a run of 20": site.figure(timing.whole),
        "undo": site.whole("undo", "--last"),
    }


def many_steps(site: Site, count: int) -> Figures:
    script = echoes(count, then=("ask", {"question": "Go on?"}))
    timing = site.run("count", "--max-turns", str(count + 9), script=script, code=3)
    return {
        "the last step": site.figure(statistics.median(timing.steps[-9:])),
        "resume": site.whole("resume", "--last", "yes"),
    }


def stored_runs(site: Site, count: int) -> Figures:
    site.run("say hi", script=echoes(5))
    journal = next((site.root / "state/runs").glob("*/*.jsonl"))
    for n in range(count - 1):
        shutil.copy(journal, journal.with_stem(f"20200101-000000-{n:08x}"))
    return {
        "a run": site.whole("say hi"),
        "a follow-up": site.whole("again", "--continue"),
        "runs": site.whole("runs"),
        "runs RUN": site.whole("runs", journal.stem),
    }


def catalog(site: Site, count: int) -> Figures:
    entries = [
        {
            "id": f"tool.t{n}",
            "kind": "tool",
            "title": f"Convert format{n % 97} to format{n % 89}",
            "summary": f"Reads a file of kind{n % 1009} and writes one of kind{n}.",
        }
        for n in range(count)
    ]
    (site.work / "catalog.json").write_text(json.dumps(entries))
    search = ["discover", "convert format7 of kind7", "--catalog", "catalog.json"]
    return {"index": site.whole(*search), "discover": site.whole(*search)}


def case(site: Site, kilobytes: int) -> Figures:
    lines = kilobytes * 1000 // len(LINE)
    content = "".join(f"{n} {LINE}"[: len(LINE) - 1] + "\n" for n in range(lines))
    evidence = [{"id": "E1", "content": content + "passed"}]
    fields = {"question": "Did it pass?", "outcomes": ["yes", "no"]}
    seats = [{"focus": f"angle {n}", "evidence_ids": ["E1"]} for n in range(3)]
    written = fields | {"evidence": evidence, "constituents": seats}
    (site.work / "case.json").write_text(json.dumps(written))
    with ScriptedModel(lambda _: json.dumps(FINDING)) as model:
        decided = site.whole("adjudicate", "case.json", "--base-url", model.base_url)
    receipt = next(site.work.glob(".omnius/adjudications/*/*/receipt.json"))
    return {"adjudicate": decided, "verify": site.whole("verify", str(receipt))}


def timed(pid: int, work: Callable[[], object]) -> Figure:
    """For a process that goes on running."""
    start = time.perf_counter()
    work()
    return Figure((time.perf_counter() - start) * 1e3, mib(pid, "VmHWM"))


def say(session: Session, script: Script) -> Figure:
    def work() -> None:
        session.send(script)
        session.shown(b"answered")

    return timed(session.process.pid, work)


def surface_steps(site: Site, count: int) -> Figures:
    model, bound = site.bench.model, ["--max-turns", str(count + 9)]
    model.script, model.count = echoes(count), 0
    with serve(site.binary, model.url, *bound) as server:
        run = partial(server.ask, "/v1/run?wait=600", {"task": "count"})
        over_http = timed(server.pid, run)
    session = Session(site.binary, model, site.root, *bound)
    session.shown(b"Ctrl-D")
    in_session = say(session, echoes(count))
    session.leave()
    return {"a run over HTTP": over_http, "in the session": in_session}


def messages(site: Site, count: int) -> Figures:
    model = site.bench.model
    model.script = lambda _: None
    with serve(site.binary, model.url) as server:
        chat = server.ask("/v1/chat", {"message": "hi"})["chat_id"]
        send = partial(server.ask, "/v1/chat", {"message": "go", "chat_id": chat})
        over_http = [timed(server.pid, send) for _ in range(count - 1)]
    session = Session(site.binary, model, site.root)
    session.shown(b"Ctrl-D")
    in_session = [say(session, lambda _: None) for _ in range(count)]
    session.leave()
    return {"the last over HTTP": over_http[-1], "in the session": in_session[-1]}


class Talker(Model):
    """Streams one text, 20 bytes an event."""

    def __init__(self, text: str) -> None:
        pieces = (text[at : at + 20] for at in range(0, len(text), 20))
        events = [chat_events(piece, 0)[0] for piece in pieces]
        self.stream = event_stream(events + chat_events("", 0))
        super().__init__()

    def response(self, step: int) -> bytes:
        return self.stream


def long_reply(site: Site, kilobytes: int) -> Figures:
    lines, figures = LINE * (kilobytes * 1000 // len(LINE)), {}
    texts = {"a paragraph": lines, "a code block": f"```\n{lines}```"}
    for name, text in texts.items():
        session = Session(site.binary, Talker(text), site.root)
        session.shown(b"Ctrl-D")
        figures[f"{name} in the session"] = say(session, lambda _: None)
        session.leave()
    return figures


JOBS: list[tuple[str, Callable[[Site, int], Figures], list[int]]] = [
    ("MB in a file", large_file, [1, 100, 1_000]),
    ("MB on stdin", stdin, [1, 10, 100]),
    ("files", many_files, [100, 10_000, 100_000]),
    ("steps", many_steps, [10, 1_000, 10_000]),
    ("stored runs", stored_runs, [10, 10_000, 100_000]),
    ("catalog entries", catalog, [100, 10_000, 100_000]),
    ("kB of evidence", case, [2, 200, 2_000]),
    ("steps of a surface", surface_steps, [10, 100, 1_000]),
    ("messages", messages, [3, 30, 300]),
    ("kB of reply", long_reply, [1, 50, 500]),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a word of the job's name")
    options = parser.parse_args()
    binary, steep = str(Path(options.binary).absolute()), []
    print("| size | job | usual | large | ten times that |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))

        def measure(job: Callable[[Site, int], Figures], size: int) -> Figures:
            site = Site(bench, binary)
            try:
                return job(site, size)
            finally:
                shutil.rmtree(site.root)

        for unit, job, sizes in (it for it in JOBS if options.only in it[0]):
            label = f"{' / '.join(f'{size:,}' for size in sizes)} {unit}"
            rounds = [[measure(job, n) for _ in range(options.rounds)] for n in sizes]
            for name in rounds[0][0]:
                times = [statistics.median(it[name].ms for it in r) for r in rounds]
                peaks = [max(it[name].mib for it in r) for r in rounds]
                cells = (f"{t:,.1f} ms, {m:,.0f} MiB" for t, m in zip(times, peaks))
                print(f"| {label} | {name} | {' | '.join(cells)} |", flush=True)
                label = ""
                if times[2] > STEEPEST * times[1]:
                    steep.append(f"{unit}: {name}")
    if steep:
        sys.exit(f"grows faster than its job: {'; '.join(steep)}")


if __name__ == "__main__":
    main()
