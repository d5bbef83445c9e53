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
from collections import Counter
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


def exact(symbol: str) -> str:
    """Without what the optimiser or valgrind adds, and the version of the standard library."""
    symbol = re.sub(r"\.llvm\..*|'\d+$", "", symbol)
    return re.sub(r"(?<=Cs)[0-9A-Za-z]+_", "*_", symbol)


def unhashed(symbol: str) -> str:
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*", "", exact(symbol))


def sizes(binary: str) -> Counter[str]:
    """The bytes that each name covers without its hash, which tells a generic's instances apart."""
    total: Counter[str] = Counter()
    for row in subprocess.check_output(["nm", "-S", binary], text=True).splitlines():
        if len(fields := row.split()) == 4:
            total[unhashed(fields[3])] += int(fields[1], 16)
            total[exact(fields[3]) + " alone"] = int(fields[1], 16)
    return total


def executed(bench: Bench, command: list[str], script: Script) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--demangle=no", "--compress-strings=no"]
        valgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/%p"]
        bench.run([*valgrind, *options, *command], script)
        text = "".join(path.read_text() for path in Path(folder).iterdir())
    return {exact(it) for it in re.findall(r"^fn=(_ZN.*|_R.*)", text, re.MULTILINE)}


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
    size = sizes(omnius)

    def pattern(symbol: str) -> str:
        """A hash changes with the compiler and the version, so it stays only where it saves much."""
        others = size[unhashed(symbol)] - size[symbol + " alone"]
        return symbol if others > SLACK_BYTES else unhashed(symbol)

    start, steps, search = (set(map(pattern, it)) for it in (start, steps, search))
    groups = [start, (steps | UNSEEN) - start, search - steps - start]
    # Once a hash is out of date, the function is at least among these.
    hot = set().union(*groups)
    groups.append(set(map(unhashed, hot)) - hot)
    text = "\n\n".join("\n".join(sorted(group)) for group in groups)
    Path(__file__).with_suffix(".txt").write_text(f"{HEADER}{text}\n")


if __name__ == "__main__":
    main()
