#!/usr/bin/env python3
"""Runs omnius in a crowd, on full disks, short of memory and files, and past its limits.

Prints each fault, and fails if there is one. Linux only: `disks` mounts small file systems in a
namespace of its own.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from bench_adjudication import FINDING, PLAN, case
from scripted_model import Call, Json, Reply, ScriptedModel

MIB = 1 << 20
PAGE = 4096
BRIEFLY = "ulimit -t 20; "
IN_NAMESPACE = "OMNIUS_STRESS_NAMESPACE"


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self) -> Json:
        return dict(json.loads(self.out or "{}"))

    def __str__(self) -> str:
        return f"exit {self.code}: {self.err.strip()[-400:]!r}"


class Service(ThreadingHTTPServer):
    """Counts the POSTs to each path."""

    request_queue_size = 256

    def __init__(self) -> None:
        posts = self.posts = Counter[str]()

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["content-length"]))
                posts[self.path] += 1
                self.send_response(201)
                self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                """Keeps the terminal for the faults."""

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Rig:
    """The binary, a model that follows the plan which a task names, and the tally."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary.resolve()
        self.plans: list[list[Callable[[], Reply] | Reply]] = []
        self.model = ScriptedModel(self.respond)
        self.service = Service()
        self.root = Path()
        self.processes = self.faults = 0

    def respond(self, request: Json) -> Reply:
        if "response_format" in request:
            planning = request["response_format"]["json_schema"]["name"] == "plan"
            return json.dumps(PLAN if planning else FINDING)
        named = re.search(r"plan (\d+)", json.dumps(request["messages"][1]))
        plan = self.plans[int(named[1])] if named else []
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        step = plan[turn] if turn < len(plan) else "done"
        return step() if callable(step) else step

    def task(self, *plan: Callable[[], Reply] | Reply) -> str:
        self.plans.append(list(plan))
        return f"plan {len(self.plans) - 1}"

    def post(self, name: str) -> Call:
        return shell(f"curl -s -d a=1 127.0.0.1:{self.service.server_port}/{name}")

    @contextmanager
    def scratch(self, small: str = "") -> Iterator[Path]:
        """Gives the workspace. The folder named `small` is a file system of its own."""
        with tempfile.TemporaryDirectory() as folder:
            self.root = Path(folder)
            for name in ("work", "state", "tmp", "out", "home"):
                (self.root / name).mkdir()
            if small:
                call("mount", "-t", "tmpfs", "tmpfs", self.root / small)
                (self.root / small / ".ballast").write_text("a size of 0 is no limit")
            try:
                yield self.root / "work"
            finally:
                if small:
                    call("umount", "--lazy", self.root / small)

    def leave_room(self, small: str, pages: int = 99_999, files: int = 99_999) -> None:
        now = os.statvfs(self.root / small)
        pages += now.f_blocks - now.f_bfree
        files += now.f_files - now.f_ffree
        options = f"remount,size={pages * PAGE},nr_inodes={files}"
        call("mount", "-o", options, self.root / small)

    def run(self, *args: str, shell: str = '"$@"') -> Ran:
        """`shell` stands around the command, to set limits and to redirect."""
        self.processes += 1
        environment = self.model.environment | {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.root / "tmp"),
            "OMNIUS_STATE_DIR": str(self.root / "state"),
        }
        done = subprocess.run(
            ["bash", "-c", shell, "bash", self.binary, *args],
            cwd=self.root / "work",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    def expect(self, holds: object, what: str, seen: object = "") -> None:
        if not holds:
            self.faults += 1
            print(f"FAULT {what}: {str(seen)[:500]}", flush=True)

    def expect_clear(self, ran: Ran, what: str, cause: str) -> None:
        """It worked, or ended in order with the cause and what to do."""
        told = cause in ran.err + ran.out and re.search("hint: |omnius resume", ran.err)
        self.expect(ran.code == 0 or (0 < ran.code < 9 and told), what, ran)


def call(*args: str | Path) -> None:
    subprocess.run(args, check=True, stdout=subprocess.DEVNULL)


def shell(command: str) -> Call:
    return Call("shell", {"command": command})


def write(path: str, content: str) -> Call:
    return Call("write", {"path": path, "content": content})


def files(work: Path) -> dict[str, str]:
    found = (path for path in work.iterdir() if path.is_file())
    return {path.name: path.read_text() for path in found if path.name != ".ballast"}


def crowd(rig: Rig, size: int) -> None:
    for git, keyed in ((True, False), (False, True)):
        with rig.scratch() as work:
            if git:
                call("git", "init", "-q", work)
            own_files(rig, work, size, keyed)
    with rig.scratch():
        one_key(rig, size)


def own_files(rig: Rig, work: Path, size: int, keyed: bool) -> None:
    """Each run writes a file, by a tool, a redirection or a script, and every other is undone."""
    (rig.root / "case").write_text(case(0))
    (rig.root / "make").write_text('cp /etc/passwd "$1"')
    ways = [lambda n: write(n, n), lambda n: shell(f"sleep 1; echo > {n}")]
    ways.append(lambda n: shell(f"sleep 1; sh ../make {n}"))
    tasks = [rig.task(ways[n % 3](f"f{n}")) for n in range(size)]
    ids: set[str] = set()
    receipts: list[str] = []
    over = threading.Event()

    def one(n: int) -> None:
        args = [tasks[n], "--json", f"--check=test -e f{n}"] + [f"--key={n}"] * keyed
        ran = rig.run(*args)
        rig.expect(ran.code == 0, "a run in the crowd", ran)
        ids.add(run_id := ran.json.get("run_id", ""))
        changed = ran.json.get("changed_files", [])
        rig.expect(f"f{n}" in changed, "a run's own file is listed", ran)
        named = [name for name in changed if re.fullmatch(r"f\d+", name)]
        others = [it for it in named if it != f"f{n}" and int(it[1:]) % 3 < 2]
        rig.expect(not others, "a run lists another's files", others)
        if keyed:
            again = rig.run(*args)
            rig.expect(again.json.get("run_id") == run_id, "a key gives its run", again)
        if n % 2:
            undone = rig.run("undo", run_id, "--json")
            touched = undone.json.get("removed", []) + undone.json.get("restored", [])
            rig.expect(undone.code == 0, "undo in the crowd", undone)
            rig.expect(set(touched) <= {f"f{n}"}, "undo takes another's work", touched)

    def meanwhile(*args: str) -> None:
        while not over.wait(0.2):
            ran = rig.run(*args, "--json")
            rig.expect(ran.code == 0 and "unreadable" not in ran.out, args[0], ran)
            if "receipt" in ran.json:
                receipts.append(ran.json["receipt"])

    others = [["runs"], ["runs", "--prune"], ["adjudicate", "../case"]]
    with ThreadPoolExecutor(size + len(others)) as pool:
        runs = pool.map(one, range(size))
        busy = [pool.submit(meanwhile, *args) for args in others]
        try:
            list(runs)
        finally:
            over.set()
        for thread in busy:
            thread.result()
    for n in range(size):
        if n % 2 == 0 or n % 3 < 2:
            rig.expect((work / f"f{n}").exists() == (n % 2 == 0), "the files left", n)
    journals = {path.stem for path in rig.root.glob("state/runs/*/*.jsonl")}
    rig.expect(journals == ids and len(ids) == size, "runs are lost", ids ^ journals)
    for receipt in receipts:
        rig.expect(rig.run("verify", receipt).code == 0, "a receipt is lost", receipt)


def one_key(rig: Rig, size: int) -> None:
    args = [rig.task(rig.post("shared")), "--key=k", "--network", "--json"]
    with ThreadPoolExecutor(size) as pool:
        results = list(pool.map(lambda _: rig.run(*args), range(size)))
    for ran in results:
        rig.expect(ran.code == 0 or (ran.code == 2 and "live" in ran.err), "a key", ran)
    ids = {ran.json["run_id"] for ran in results if ran.code == 0}
    posts = rig.service.posts["/shared"]
    rig.expect(len(ids) == posts == 1, "one key is one run", (ids, posts))


def disks(rig: Rig, _: int) -> None:
    """Leaves one more page, or one more file, each time, until there is room for all."""
    trials = (full_run, full_undo, full_hearing)
    places = ("state", "work", "tmp", "out")
    for trial, small, unit in itertools.product(trials, places, ("pages", "files")):
        # Padding moves the ends of pages to other lines of the journal.
        padded = (trial, small, unit) == (full_run, "state", "pages")
        for padding in range(0, PAGE if padded else 1, 256):
            for room in itertools.count():
                with rig.scratch(small) as work:
                    (work / "old").write_text("old\n" * 2_000)
                    (work / "gone").write_text("gone\n" * 2_000)
                    what = f"{trial.__name__}, {small} with {room} {unit}"
                    met = trial(Trial(rig, small, {unit: room}, what, padding))
                if not met:
                    break


@dataclass
class Trial:
    rig: Rig
    small: str
    room: dict[str, int]
    what: str
    padding: int

    def cramped(self, *args: str) -> tuple[Ran, bool]:
        """Runs a command with little room and then makes more. Says whether it met the limit."""
        rig, out = self.rig, self.rig.root / "out/stdout"
        out.touch()
        rig.leave_room(self.small, **self.room)
        ran = rig.run(*args, shell='"$@" > ../out/stdout')
        rig.leave_room(self.small)
        ran.out = out.read_text()
        rig.expect_clear(ran, self.what, "No space left")
        return ran, ran.code != 0 or "No space left" in ran.err

    def edits(self) -> list[Call]:
        edits = [write("old", "new\n" * 1_000), write("new", "new\n" * 2_000)]
        return [*edits, shell("rm gone")]


def full_run(trial: Trial) -> bool:
    rig, work = trial.rig, trial.rig.root / "work"
    before, name = files(work), f"p{len(rig.plans)}"
    task = rig.task(*trial.edits(), rig.post(name)) + " " + "x" * trial.padding
    args = [task, "--key=k", "--network", "--json"]
    first, met = trial.cramped(*args)
    whole = {*before.values(), "new\n" * 1_000, "new\n" * 2_000}
    rig.expect(set(files(work).values()) <= whole, f"{trial.what}: a torn file")
    if first.code == 0:
        is_done = "new" in files(work) and rig.service.posts[f"/{name}"]
        rig.expect(is_done, f"{trial.what}: exit 0 with the work not done", first)
    again = rig.run(*args)
    posts = rig.service.posts[f"/{name}"]
    states = [effect["state"] for effect in again.json.get("effects", [])]
    recorded = {"applied", "unknown"} & set(states)
    rig.expect(posts <= bool(recorded), f"{trial.what}: {posts} posts", states)
    unsettled = again.code == 4 and {"unknown", "absent"} & set(states)
    rig.expect(again.code == 0 or unsettled, f"{trial.what}: resume", again)
    undone = rig.run("undo", again.json.get("run_id", ""))
    warned = "cannot be undone" in first.err and undone.code == 1
    rig.expect(files(work) == before or warned, f"{trial.what}: undo", undone)
    return met


def full_undo(trial: Trial) -> bool:
    rig, work = trial.rig, trial.rig.root / "work"
    (work / "old").chmod(0o444)
    before = files(work)
    rig.run(rig.task(*trial.edits()))
    _, met = trial.cramped("undo", "--last")
    again = rig.run("undo", "--last")
    rig.expect(again.code == 0 and files(work) == before, f"{trial.what}: again", again)
    return met


def full_hearing(trial: Trial) -> bool:
    rig = trial.rig
    (rig.root / "case").write_text(case(0))
    _, met = trial.cramped("adjudicate", "../case", "--json")
    again = rig.run("adjudicate", "../case")
    rig.expect(again.code == 0, f"{trial.what}: again", again)
    checked = rig.run("verify", ".omnius")
    rig.expect(checked.code == 0, f"{trial.what}: verify", checked.out)
    drafts = list(rig.root.glob("work/.omnius/*/*/*/.*"))
    rig.expect(not drafts, f"{trial.what}: litter", drafts)
    return met


def memory(rig: Rig, _: int) -> None:
    """Large things within 256 MiB of data, and then a run with ever more open files."""
    capped = f"ulimit -d {256 << 10}; "
    endless = itertools.repeat("word " * 2_000)
    edit = Call("edit", {"path": "big", "old": "needle", "new": "pin"})
    read = Call("read", {"path": "big"})
    line = "head -c 300M /dev/zero | tr '\\0' x"
    trials: dict[str, tuple[Reply, str, set[int]]] = {
        "1 GB of output": (shell("yes | head -c 1G"), "", {0}),
        "one line of output": (shell(line), "", {0}),
        "an answer of 7 MB": ("word " * 1_400_000, "", {0}),
        "a write of 7 MB": (write("a", "word " * 1_400_000), "", {0}),
        "an answer of 100 MB": (itertools.islice(endless, 10_000), "", {6}),
        "one event of 100 MB": ("word " * 20_000_000, "", {6}),
        "an endless reply": (endless, "", {6}),
        "50 MB of stdin": ("done", "yes | head -c 50M |", {0}),
        "250 MB of stdin": ("done", "yes | head -c 250M |", {0, 2}),
        "reading a large file": (read, f"{line} > big;", {0}),
        "editing a large file": (edit, f"(echo needle; {line}) > big;", {0}),
        "replacing a large file": (write("big", "a"), f"{line} > big;", {0}),
        "a command that makes a large file": (shell(f"{line} > big"), "", {0}),
    }
    for what, (reply, before, codes) in trials.items():
        with rig.scratch():
            ran = rig.run(
                rig.task(reply, reply) if 6 in codes else rig.task(reply),
                "-q",
                shell=f'{capped}{before} "$@"',
            )
            rig.expect(ran.code in codes, what, ran)
            for args in (["runs"], ["undo", "--last"]) if ran.code == 0 else ():
                after = rig.run(*args, shell=f'{capped} "$@"')
                rig.expect(0 <= after.code < 2, f"{args[0]} after {what}", after)
    for most in range(4, 48):
        with rig.scratch() as work:
            (work / "old").write_text("old")
            (rig.root / "case").write_text(case(0))
            name, what = f"open{most}", f"{most} open files"
            task = rig.task(write("old", "new"), shell("echo > a"), rig.post(name))
            args, few = [task, "--key=k", "--network"], f'ulimit -n {most}; exec "$@"'
            for command in (args, ["adjudicate", "../case"], ["runs"]):
                ran = rig.run(*command, shell=few)
                rig.expect_clear(ran, f"{command[0]}, {what}", "Too many open files")
            again = rig.run(*args)
            rig.expect(again.code in (0, 4), f"{what}: resume", again)
            rig.expect(rig.service.posts[f"/{name}"] <= 1, f"{what}: sent twice")
            rig.run("undo", "--last", shell=few)
            rig.expect("old" in files(work), f"{what}: undo loses a file")


def limits(rig: Rig, _: int) -> None:
    """Each ends in order within 20 s of CPU, and leaves a journal that opens."""
    deep = "[" * 100_000
    huge = "truncate -s 100G big;"
    config = "mkdir .omnius; cp ../input .omnius/config.toml;"
    effects = "mkdir -p ~/.config/omnius/effects; cp ../input ~/.config/omnius/effects/a.json;"
    hear = "adjudicate --question=q --outcome=a --outcome=b"
    many = json.loads(case(0)) | {"evidence": [{"content": "a"}] * 200_000}
    inputs = {
        "endless stdin": ("task", "yes |", "", 2),
        "a huge stdin": ("task", f"{huge} <big", "", 2),
        "a huge case": ("adjudicate big", huge, "", 2),
        "an endless case": ("adjudicate -", "yes |", "", 2),
        "an endless line of a batch": ("adjudicate --batch -", "</dev/zero", "", 2),
        "huge evidence": (f"{hear} --evidence=big", huge, "", 7),
        "endless evidence": (f"{hear} --evidence=-", "yes |", "", 7),
        "much evidence": ("adjudicate ../input", "", json.dumps(many), 7),
        "a deep case": ("adjudicate ../input", "", '{"exclusions":' + deep, 2),
        "a huge receipt": ("verify big", huge, "", 2),
        "a deep receipt": ("verify ../input", "", deep, 1),
        "a huge catalog": ("discover a --catalog=big", huge, "", 2),
        "an endless catalog": ("discover a --catalog=/dev/stdin", "yes |", "", 2),
        "a deep catalog": ("discover a --catalog=../input", "", '[{"a":' + deep, 2),
        "a huge configuration": ("task", config, "#" * 2 * MIB, 2),
        "deep TOML": ("task", config, "a = " + deep, 2),
        "a deep TOML key": ("task", config, "a." * 100_000 + "a = 1", 2),
        "deep recognisers": ("task", effects, deep, 2),
        "a huge attachment": ("task -f big", huge, "", 2),
        "an endless attachment": ("task --no-stdin -f /dev/stdin", "yes |", "", 2),
        "a huge schema": ("task --output-schema=big", huge, "", 2),
        "a deep schema": ("task --output-schema=../input", "", '{"enum":' + deep, 2),
        "huge instructions": ("task", "truncate -s 100G AGENTS.md;", "", 0),
        "a huge .env": ("task", "truncate -s 100G .env;", "", 0),
    }
    for what, (args, before, content, code) in inputs.items():
        with rig.scratch():
            (rig.root / "input").write_text(content)
            ran = rig.run(*args.split(), shell=f'{BRIEFLY}{before} "$@"')
            rig.expect(ran.code == code, what, ran)
    written = '<tool_call>{"name":"read","arguments":{"path":"."}}</tool_call>.'
    replies: dict[str, Reply] = {
        "5,000 calls": [Call("read", {"path": "."})] * 5_000,
        "100,000 written calls": written * 100_000,
        "100,000 mentions of a call": "<tool_call> is\n" * 100_000 + " " * MIB,
        "50,000 links": " ".join(f"https://x.test/{n}" for n in range(50_000)),
        "a command of 4 MB": shell("echo a; " * 500_000),
        "7,000 effects": shell("".join(f"git push a {n};" for n in range(7_000))),
        "20,000 criteria": Call(
            "objective",
            {
                "criteria": [
                    {"description": f"{n}", "check": f": {n}"} for n in range(20_000)
                ]
            },
        ),
        "a huge file": [
            shell(
                "truncate -s 100G a; printf '\\x89PNG\\r\\n\\x1a\\n' > a.png; truncate -s 100G a.png"
            ),
            Call("edit", {"path": "a", "old": "a", "new": "b"}),
            Call("read", {"path": "a"}),
            Call("read", {"path": "a.png"}),
        ],
        "a deep path": write("a/" * 100_000, ""),
    }
    for opener in (
        "$(",
        "(",
        "{ ",
        "${a:-",
        "$((",
        "if ",
        "eval ",
        "env ",
        "[[ ! ",
        "a|",
    ):
        replies[f"20,000 times {opener}"] = shell("exit\n" + opener * 20_000)
    for depth in (60, 124, 126, 500):
        nested = json.loads("[" * depth + "]" * depth)
        replies[f"arguments {depth} deep"] = Call("read", {"path": ".", "a": nested})
    for what, reply in replies.items():
        with rig.scratch():
            ran = rig.run(rig.task(reply), "--json", "-q", shell=f'{BRIEFLY}"$@"')
            rig.expect(ran.code in (0, 4, 5, 6), what, ran)
            shown = rig.run("runs", ran.json.get("run_id", ""), shell=f'{BRIEFLY}"$@"')
            rig.expect(shown.code == 0, f"the journal after {what}", shown)


def main() -> int:
    parts = {part.__name__: part for part in (crowd, disks, memory, limits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/omnius"))
    parser.add_argument("--runs", type=int, default=200, help="how many run at once")
    parser.add_argument("--only", choices=parts, action="append")
    args = parser.parse_args()
    chosen = args.only or list(parts)
    if "disks" in chosen and IN_NAMESPACE not in os.environ:
        unshare = ["unshare", "--map-root-user", "--mount", sys.executable, *sys.argv]
        os.execvpe("unshare", unshare, os.environ | {IN_NAMESPACE: "1"})
    rig, faults = Rig(args.binary), 0
    with rig.model:
        for name in chosen:
            start, rig.processes, rig.faults = time.monotonic(), 0, 0
            parts[name](rig, args.runs)
            took, faults = time.monotonic() - start, faults + rig.faults
            print(
                f"{name}: {rig.processes} commands, {rig.faults} faults, {took:.0f} s"
            )
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
