#!/usr/bin/env python3
"""Times what the sandbox and the snapshots cost, against a scripted model on loopback.
Each cell is in milliseconds: the median run, and the best in brackets.

usage: scripts/bench_safety.py [--binary target/release/omnius] [--files 100000] [--runs 15]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import median

from scripted_model import Call, Json, Reply, ScriptedModel

STEPS = 20


@dataclass
class Timing:
    """In milliseconds."""

    first_request: float
    first_step: float
    later_step: float
    snapshots: float


def one_run(
    binary: Path, workspace: Path, state: Path, command: str, flags: list[str]
) -> Timing:
    arrivals: list[float] = []

    def respond(_: Json) -> Reply:
        arrivals.append(time.perf_counter())
        step = len(arrivals)
        return (
            Call("shell", {"command": f"{command} {step}"}) if step <= STEPS else "done"
        )

    with ScriptedModel(respond) as model:
        environment = os.environ | model.environment | {"OMNIUS_STATE_DIR": str(state)}

        def omnius(*arguments: str) -> Json:
            done = subprocess.run(
                [binary, *arguments, "--json"],
                cwd=workspace,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=True,
            )
            document: Json = json.loads(done.stdout)
            return document

        start = time.perf_counter()
        run = omnius("task", "--check=true", *flags)["run_id"]
        snapshots = omnius("runs", run, "--diff")["snapshot_ms"]
        omnius("undo", run)
    steps = [1e3 * (later - earlier) for earlier, later in pairwise(arrivals)]
    return Timing(1e3 * (arrivals[0] - start), steps[0], median(steps[1:]), snapshots)


def make_repository(folder: Path, files: int) -> None:
    for number in range(files):
        path = (
            folder / f"p{number // 2000}" / f"d{number // 20 % 100}" / f"f{number}.txt"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number % 500}\n" * 20)
    (folder / ".gitignore").write_text("target/\n*.o\n")
    identity = [
        "-c",
        "user.name=bench",
        "-c",
        "user.email=bench@example.com",
        "-c",
        "gc.auto=0",
    ]
    for arguments in (["init"], ["add", "-A"], [*identity, "commit", "-m", "first"]):
        subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=True)


def git_status(folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(["git", "status"], cwd=folder, capture_output=True, check=True)
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/omnius"))
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    binary = options.binary.resolve()
    cases = [
        ("no sandbox, echo", "echo", ["--sandbox=none"]),
        ("read-only, echo", "echo", ["--sandbox=read-only"]),
        ("default, echo", "echo", []),
        ("default, writes", "echo >>new.txt", []),
    ]
    print(
        "| files | run | first request | first step | later step | snapshots | git status |"
    )
    print("|---|---|---|---|---|---|---|")
    for files in (20, options.files):
        with tempfile.TemporaryDirectory() as scratch:
            workspace, state = Path(scratch, "work"), Path(scratch, "state")
            make_repository(workspace, files)
            # The cases take turns, so that a busy moment falls on all of them alike.
            statuses: list[float] = []
            timings: dict[str, list[Timing]] = {name: [] for name, _, _ in cases}
            for _ in range(options.runs):
                statuses.append(git_status(workspace))
                for name, command, flags in cases:
                    timings[name].append(
                        one_run(binary, workspace, state, command, flags)
                    )
            for name, runs in timings.items():
                columns = zip(*(vars(timing).values() for timing in runs), strict=True)
                cells = " | ".join(
                    f"{median(c):.1f} ({min(c):.1f})" for c in (*columns, statuses)
                )
                print(f"| {files} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
