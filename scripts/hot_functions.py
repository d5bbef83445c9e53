#!/usr/bin/env python3
"""Rewrites hot_functions.txt: the functions that a plain run and a search execute.

build.rs has the linker put them side by side, so that a start touches few pages of the binary. A
list that is out of date only gives some of that gain back. It needs valgrind, and symbols:

    cargo rustc --release --bin omnius -- -C strip=none && scripts/hot_functions.py
"""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from bench_run import Bench, Call, Script

HEADER = "# Written by hot_functions.py. A blank line parts the groups, the most used first.\n"
WORK: list[Call] = [
    ("shell", {"command": "echo hi && ls | head -n 3"}),
    ("write", {"path": "a.txt", "content": "one\n"}),
    ("read", {"path": "a.txt"}),
    ("edit", {"path": "a.txt", "old": "one", "new": "two"}),
]
SLACK_BYTES = 6_000
# valgrind has no Landlock and no SHA instructions, so it never sees these run.
UNSEEN = {"_ZN8landlock", "_ZN11seccompiler", "_ZN6omnius4exec", "_ZN4sha26sha256"}


def name(symbol: str) -> str:
    """Without its hashes, which change with the compiler and with every dependency."""
    symbol = re.sub(r"(?<=17h)[0-9a-f]{16}E.*|\.llvm\..*|'\d+$", "", symbol)
    return re.sub(r"(?<=Cs)[0-9A-Za-z]+_", "*_", symbol)


def bulky(binary: str) -> set[str]:
    """The generic functions whose other instances would spread the rest apart."""
    sizes: dict[str, list[int]] = defaultdict(list)
    for row in subprocess.check_output(["nm", "-S", binary], text=True).splitlines():
        if len(fields := row.split()) == 4:
            sizes[name(fields[3])].append(int(fields[1], 16))
    return {it for it, each in sizes.items() if sum(each) - max(each) > SLACK_BYTES}


def executed(bench: Bench, command: list[str], script: Script) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--demangle=no", "--compress-strings=no"]
        valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/%p"]
        bench.run([*valgrind, *options, *command], script)
        text = "".join(path.read_text() for path in Path(folder).iterdir())
    return {name(it) for it in re.findall(r"^fn=(_ZN.*|_R.*)", text, re.MULTILINE)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    omnius = str(Path(parser.parse_args().binary).absolute())
    run = [omnius, "say hi", "--sandbox", "none"]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        start = executed(bench, run, lambda _: None)
        subprocess.run(["git", "init", "--quiet"], cwd=bench.empty, check=True)
        (bench.empty / ".gitignore").write_text("target/\n*.log\n")
        steps = executed(
            bench, [*run, "--check", "true", "--json"], dict(enumerate(WORK, 1)).get
        )
        search = executed(bench, [omnius, "discover", "undo a run"], lambda _: None)
    steps |= UNSEEN
    last = bulky(omnius) & (start | steps | search)
    groups = [start - last, steps - start - last, search - steps - start - last, last]
    text = "\n\n".join("\n".join(sorted(group)) for group in groups)
    Path(__file__).with_suffix(".txt").write_text(f"{HEADER}{text}\n")


if __name__ == "__main__":
    main()
