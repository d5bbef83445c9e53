#!/usr/bin/env python3
"""Times `omnius discover` and `omnius show`, as whole processes, beside an empty one.

Needs rustc for the empty program, and GNU time for peak memory.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

SIZES = (1_000, 10_000, 100_000)
NEED = "how do I search my own list of tools from a script"
ENVIRONMENT = {"PATH": os.environ["PATH"]}


def wall_ms(command: list[str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    pid = os.posix_spawn(command[0], command, ENVIRONMENT, file_actions=quiet)
    _, status = os.waitpid(pid, 0)
    elapsed = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed")
    return 1000 * elapsed


def peak_mib(command: list[str]) -> float:
    # A child of this script would inherit the script's own peak, so a small parent asks.
    timed = ["time", "-f", "%M", *command]
    done = subprocess.run(timed, env=ENVIRONMENT, capture_output=True, check=True)
    return int(done.stderr.split()[-1]) / 1024


def race(commands: dict[str, list[str]], runs: int) -> dict[str, list[float]]:
    """Takes the commands in turn, so that a change of load falls on all alike."""
    rounds = [[wall_ms(c) for c in commands.values()] for _ in range(runs + 3)]
    return {name: list(times) for name, times in zip(commands, zip(*rounds[3:]))}


def spread(times: list[float]) -> str:
    low, middle, high = quantiles(times, n=4)
    return f"{middle:.2f} ({low:.2f} to {high:.2f})"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def built_in(binary: str, folder: Path, runs: int) -> None:
    empty = str(folder / "empty")
    rustc = ["rustc", "-O", "-Cstrip=symbols", "-o", empty, "-"]
    subprocess.run(rustc, input=b"fn main() {}", check=True)
    commands = {
        "an empty Rust program": [empty],
        "`omnius --version`": [binary, "--version"],
        "`discover`, a sentence": [binary, "discover", NEED],
        "`discover`, two typos": [binary, "discover", "serach the catlaog"],
        "`show`, a command": [binary, "show", "command.discover"],
        "`show`, a guide": [binary, "show", "guide.catalog"],
    }
    results = race(commands, runs)
    floor = median(results["an empty Rust program"])
    header("process", "ms: median (quartiles)", "times the empty one")
    for name, times in results.items():
        row(name, spread(times), f"{median(times) / floor:.1f}")


def write_catalog(file: Path, size: int) -> str:
    """Writes entries of made-up words, frequent and rare as in real text. Returns a need."""
    rng = random.Random(size)
    syllables = [c + v for c in "bcdfghklmnprstvw" for v in "aeiou"]
    words = [
        "".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(50_000)
    ]
    zipf = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def text(length: int) -> str:
        return " ".join(rng.choices(words, cum_weights=zipf, k=length))

    entries = [
        {"id": f"tool.t{n}", "kind": "tool", "title": text(3), "summary": text(20)}
        for n in range(size)
    ]
    file.write_text(json.dumps(entries))
    return f"{text(10)} {words[500]}x"


def scaling(binary: str, folder: Path, runs: int) -> None:
    cache = folder / "cache"
    ENVIRONMENT["OMNIUS_CACHE_DIR"] = str(cache)
    columns = ("first search, ms", "its MiB", "cached search, ms", "its MiB")
    header("entries", "file, MB", *columns)
    for size in SIZES:
        file = folder / f"{size}.json"
        need = write_catalog(file, size)
        search = [binary, "discover", need, "--catalog", str(file)]
        first_mib = peak_mib(search)
        first = []
        for _ in range(3):
            shutil.rmtree(cache)
            first.append(wall_ms(search))
        cached = race({"": search}, max(runs // 5, 2))[""]
        row(
            f"{size:,}",
            f"{file.stat().st_size / 1e6:.1f}",
            f"{median(first):,.0f}",
            f"{first_mib:.0f}",
            spread(cached),
            f"{peak_mib(search):.0f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/omnius"))
    parser.add_argument("--runs", type=int, default=500)
    args = parser.parse_args()
    print(f"load average: {os.getloadavg()[0]:.2f} on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        built_in(str(args.binary), Path(folder), args.runs)
        scaling(str(args.binary), Path(folder), args.runs)


if __name__ == "__main__":
    main()
