#!/usr/bin/env python3
"""Times the search tool beside ripgrep, and checks that both count the same.
The tool's time runs from a scripted model's call to the request that brings its result.
Each cell is the median run in milliseconds. Exits 1 if a case takes over 1.5 times ripgrep's time.

usage: scripts/bench_search.py [--binary target/release/omnius] [--files 60000 | --tree DIR] [--runs 9]
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from scripted_model import Call, Json, Reply, ScriptedModel

MOST = 1.5
# ripgrep, over the files that the tool searches.
RIPGREP = ["rg", "--no-config", "--hidden", "--no-require-git", "--line-number"]
SKIPPED = [f"--glob=!{it}" for it in (".git", "node_modules", "__pycache__")]
CASES: dict[str, tuple[Json, list[str]]] = {
    "rare word": ({"pattern": "needle_17"}, ["needle_17"]),
    "common word": ({"pattern": "return"}, ["return"]),
    "any case": ({"pattern": "Needle_17", "ignore_case": True}, ["-i", "Needle_17"]),
    "expression": ({"pattern": r"[a-z]{6}_[0-9]{2}\b"}, [r"[a-z]{6}_[0-9]{2}\b"]),
    "names": ({"glob": "*.rs"}, ["--files", "--type=rust"]),
}


def make_tree(folder: Path, files: int) -> None:
    """Source-like files of 8 KB on average, a tenth of them ignored."""
    rng = random.Random(1)
    words = [
        "".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 10))) for _ in range(999)
    ]
    words += ["return"] * 5
    lines = [" ".join(rng.choices(words, k=6)) + "\n" for _ in range(20_000)]
    for number in range(files):
        name = f"f{number}.{'log' if number % 10 == 0 else rng.choice(['rs', 'c'])}"
        path = folder / f"p{number // 2000}" / f"d{number // 20 % 100}" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(rng.choices(lines, k=int(rng.expovariate(1 / 200))))
        path.write_text(text + ("needle_17\n" if number % 997 == 1 else ""))
    (folder / ".gitignore").write_text("*.log\n")


def counted(result: str, of_lines: bool) -> int:
    """The lines or files that a result shows, with those that it says it left out."""
    if of_lines:
        shown = len(re.findall(r"^\d+:", result, re.MULTILINE))
        more = re.findall(r"(\d+) (?:more lines? in this file|matching line)", result)
    else:
        shown = len(re.findall(r"\.rs$", result, re.MULTILINE))
        more = re.findall(r"left out: (\d+)", result)
    return shown + sum(map(int, more))


def tool(binary: Path, tree: Path, state: Path, arguments: Json) -> tuple[float, int]:
    arrivals: list[float] = []
    messages: list[str] = []

    def respond(request: Json) -> Reply:
        arrivals.append(time.perf_counter())
        messages.append(request["messages"][-1]["content"])
        call = Call("use", {"id": "tool.search", "arguments": arguments})
        return call if len(arrivals) == 1 else "done"

    with ScriptedModel(respond) as model:
        subprocess.run(
            # A run that may write takes its snapshot for undo meanwhile.
            [binary, "find it", "--sandbox=read-only"],
            cwd=tree,
            env=os.environ | model.environment | {"OMNIUS_STATE_DIR": str(state)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    found = counted(messages[1], "pattern" in arguments)
    return 1e3 * (arrivals[1] - arrivals[0]), found


def ripgrep(tree: Path, arguments: list[str]) -> tuple[float, int]:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [*RIPGREP, *SKIPPED, *arguments, "."]
        subprocess.run(command, cwd=tree, stdout=output, check=False)
        elapsed = 1e3 * (time.perf_counter() - start)
        output.seek(0)
        return elapsed, sum(1 for _ in output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/omnius"))
    parser.add_argument("--files", type=int, default=60_000)
    parser.add_argument("--tree", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    options = parser.parse_args()
    binary, worst = options.binary.resolve(), 0.0
    with tempfile.TemporaryDirectory() as scratch:
        tree, state = options.tree or Path(scratch, "tree"), Path(scratch, "state")
        if not options.tree:
            make_tree(tree, options.files)
        print("| search | found | search tool | ripgrep | ratio |")
        print("|---|---|---|---|---|")
        for name, (arguments, flags) in CASES.items():
            # They take turns, so that a busy moment falls on both alike.
            runs = [
                (*tool(binary, tree, state, arguments), *ripgrep(tree, flags))
                for _ in range(options.runs)
            ]
            ours, found, theirs, expected = map(median, zip(*runs, strict=True))
            # In a real tree, the two differ on caches and on files that turn binary.
            if found != expected and not options.tree:
                sys.exit(f"{name}: the tool found {found}, and ripgrep {expected}")
            worst = max(worst, ours / theirs)
            cells = f"{ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}"
            print(f"| {name} | {found:.0f} of {expected:.0f} | {cells} |", flush=True)
    sys.exit(int(worst > MOST))


if __name__ == "__main__":
    main()
