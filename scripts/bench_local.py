#!/usr/bin/env python3
"""Times the embedded engine beside Ollama, on the very GGUF file that Ollama runs.

    cargo build --release --bins --examples
    scripts/ollama.sh scripts/bench_local.py TASKS

TASKS is a file for eval_tasks.py. Linux only. It unloads Ollama's model between rounds,
so give it an Ollama that nobody else uses.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

ROWS = {
    "load": ("start to first token, s", 2),
    "prompt": ("prompt, tokens/s", 0),
    "generation": ("new text, tokens/s", 1),
    "copying": ("copied text, tokens/s", 1),
    "memory": ("peak resident memory, MiB", 0),
    "seconds": ("task file, s", 0),
    "solved": ("tasks solved", 0),
    "false": ("false exit 0", 0),
    "turns": ("turns", 0),
}


@dataclass
class Engine:
    name: str
    model: str
    variables: dict[str, str] = field(default_factory=dict)
    figures: dict[str, list[float]] = field(default_factory=dict)

    def record(self, figures: dict[str, float]) -> None:
        print(self.name, json.dumps(figures), file=sys.stderr, flush=True)
        for key in ROWS.keys() & figures.keys():
            self.figures.setdefault(key, []).append(figures[key])


def ollama(*arguments: str) -> str:
    command = ["ollama", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def runner_peaks(blob: str) -> list[float]:
    """The peak MiB of each Ollama runner that holds this file."""
    peaks = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            peak = re.search(r"VmHWM:\s+(\d+)", (process / "status").read_text())
        except OSError:
            continue
        if peak and b"runner" in words and blob.encode() in words:
            peaks.append(int(peak[1]) / 1024)
    return peaks


def unload(model: str, blob: str) -> None:
    ollama("stop", model)
    for _ in range(100):
        if not runner_peaks(blob):
            return
        time.sleep(0.1)
    sys.exit("Ollama keeps its model loaded: is someone else using it?")


def rates(engine: Engine, build: Path, blob: str) -> dict[str, float]:
    command = [str(build / "examples/rates"), engine.model]
    environment = os.environ | engine.variables
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as child:
        printed = child.stdout.read() if child.stdout else b""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{engine.name} failed")
    figures: dict[str, float] = json.loads(printed)
    return figures | {"memory": max([usage.ru_maxrss / 1024, *runner_peaks(blob)])}


def tasks(engine: Engine, build: Path, file: Path) -> dict[str, float]:
    script = Path(__file__).with_name("eval_tasks.py")
    command = [sys.executable, str(script), str(file), "--json"]
    command += ["--model", engine.model, "--binary", str(build / "omnius")]
    environment = os.environ | engine.variables
    ran = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
    outcomes = [json.loads(line) for line in ran.stdout.splitlines()]
    if len(outcomes) < sum(bool(row.strip()) for row in file.read_bytes().splitlines()):
        sys.exit(f"{engine.name} did not get through {file}")
    sums = {k: sum(it[k] for it in outcomes) for k in ("seconds", "solved", "turns")}
    return sums | {
        "false": sum(it["exit"] == 0 and not it["solved"] for it in outcomes)
    }


def report(engines: list[Engine]) -> None:
    print("| |", " | ".join(engine.name for engine in engines), "|")
    print("|---" * (len(engines) + 1) + "|")
    for key, (label, digits) in ROWS.items():
        columns = [engine.figures.get(key) for engine in engines]
        cells = [f"{median(it):,.{digits}f}" if it else "" for it in columns]
        print(f"| {label} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="?")
    parser.add_argument("--ollama", default="smol", help="Ollama's name for the model")
    parser.add_argument("--also", default="local/smollm2-1.7b", help="another column")
    parser.add_argument("--build", type=Path, default=Path("target/release"))
    parser.add_argument("--rounds", type=int, default=3, help="of the rates")
    args = parser.parse_args()
    source = re.search(
        r"^FROM (.+)$", ollama("show", "--modelfile", args.ollama), re.MULTILINE
    )
    if not source:
        sys.exit(f"Ollama does not say where the weights of {args.ollama} are")
    blob = source[1]
    engines = [
        Engine("Ollama", f"ollama/{args.ollama}"),
        Engine("omnius, same file", f"local/{blob}"),
        Engine(
            "without its kernel", f"local/{blob}", {"OMNIUS_LOCAL_KERNEL": "candle"}
        ),
        Engine(f"`{args.also}`", args.also),
    ]
    # This fetches the model, so that no round times a download.
    probe = [str(args.build / "omnius"), "doctor", "ollama", "--probe", "-m", args.also]
    subprocess.run(probe, stdout=subprocess.DEVNULL, check=True)
    for engine in engines * args.rounds:
        unload(args.ollama, blob)
        engine.record(rates(engine, args.build, blob))
    for engine in engines[:2] if args.tasks else []:
        unload(args.ollama, blob)
        engine.record(tasks(engine, args.build, args.tasks))
    report(engines)


if __name__ == "__main__":
    main()
