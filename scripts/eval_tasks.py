#!/usr/bin/env python3
"""Runs a file of tasks against a model, and reports what was solved and what was only claimed.

Each line of the file is JSON: {"id", "task", "files": {path: text}, "check"}. A task runs in a
scratch folder under omnius's sandbox. This script then runs the check again itself, so that a
false success would show.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass
class Task:
    id: str
    task: str
    files: dict[str, str]
    check: str


@dataclass
class Outcome:
    id: str
    exit: int
    solved: bool
    turns: int
    tokens: int
    seconds: float


def load(path: Path) -> list[Task]:
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows = [json.loads(line) for line in lines if line.strip()]
    return [
        Task(row["id"], row["task"], row.get("files", {}), row["check"]) for row in rows
    ]


def confined(check: str, folder: Path) -> list[str]:
    """The check runs what a model wrote, so it gets no network and can write only to its folder."""
    mounts = [
        "--ro-bind",
        "/",
        "/",
        "--dev",
        "/dev",
        "--bind",
        str(folder),
        str(folder),
    ]
    return ["bwrap", *mounts, "--unshare-net", "--die-with-parent", "bash", "-c", check]


def attempt(task: Task, options: argparse.Namespace) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "work")
        folder.mkdir()
        for name, text in task.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        proof = [] if options.proof == "none" else [f"--{options.proof}", task.check]
        command = [options.binary, "run", "--json", "--model", options.model, *proof]
        command += ["--max-turns", str(options.max_turns), "-C", str(folder)]
        start = time.monotonic()
        ran = subprocess.run(
            [*command, "--", task.task],
            env=os.environ | {"OMNIUS_STATE_DIR": str(Path(scratch, "state"))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if options.verbose else subprocess.PIPE,
            text=True,
            check=False,
        )
        seconds = time.monotonic() - start
        if not ran.stdout:
            sys.exit(
                f"omnius exited {ran.returncode} with no result\n{ran.stderr or ''}"
            )
        checked = subprocess.run(
            confined(task.check, folder),
            cwd=folder,
            capture_output=True,
            timeout=600,
            check=False,
        )
    result = json.loads(ran.stdout)
    tokens = result["usage"]["input_tokens"] + result["usage"]["output_tokens"]
    solved = checked.returncode == 0
    return Outcome(task.id, ran.returncode, solved, result["turns"], tokens, seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--proof", choices=["until", "check", "none"], default="until")
    parser.add_argument("--max-turns", type=int, default=12)
    parser.add_argument("--only", nargs="+", help="the IDs of the tasks to run")
    parser.add_argument(
        "--at-least", type=int, default=0, help="fail below so many solved"
    )
    parser.add_argument("--json", action="store_true", help="one JSON line a task")
    parser.add_argument(
        "--verbose", action="store_true", help="show each run's progress"
    )
    options = parser.parse_args()
    if subprocess.run(["env", *confined("true", Path.cwd())], check=False).returncode:
        sys.exit(
            "this script needs a working bubblewrap (bwrap), to confine the checks"
        )

    outcomes = []
    for task in load(options.tasks):
        if options.only and task.id not in options.only:
            continue
        o = attempt(task, options)
        outcomes.append(o)
        row = (
            f"{o.id:20} {'solved' if o.solved else 'unsolved':9} exit {o.exit}"
            f" {o.turns:3} turns {o.tokens:6} tokens {o.seconds:6.1f} s"
        )
        print(json.dumps(asdict(o)) if options.json else row, flush=True)

    solved = sum(o.solved for o in outcomes)
    false = sum(o.exit == 0 and not o.solved for o in outcomes)
    print(
        f"solved {solved} of {len(outcomes)}, false successes {false},"
        f" {sum(o.turns for o in outcomes)} turns, {sum(o.tokens for o in outcomes)} tokens,"
        f" {sum(o.seconds for o in outcomes):.0f} s",
        file=sys.stderr if options.json else sys.stdout,
    )
    return int(false > 0 or solved < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
