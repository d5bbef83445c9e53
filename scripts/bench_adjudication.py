#!/usr/bin/env python3
"""Times a planned panel of five against a model that takes T a call, and measures a batch's memory.

Fails if the panel takes more than 3.2 T, or if the larger batch needs a fifth more memory.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripted_model import Json, ScriptedModel

SEATS = 5
FINDING = {
    "citations": [{"evidence_id": "E1", "quote": "passed"}],
    "reasoning": "The log says so.",
    "outcome": "yes",
}
PLAN = {
    "assignments": [
        {"focus": f"angle {n}", "evidence_ids": ["E1"]} for n in range(SEATS)
    ]
}


def case(number: int) -> str:
    evidence = [{"id": "E1", "content": f"build {number} passed\n" * 200}]
    fields = {
        "question": "Did it pass?",
        "outcomes": ["yes", "no"],
        "evidence": evidence,
    }
    return json.dumps({"id": f"build-{number}", "constituents": SEATS} | fields)


def model(delay: float) -> ScriptedModel:
    def respond(request: Json) -> str:
        time.sleep(delay)
        planning = request["response_format"]["json_schema"]["name"] == "plan"
        return json.dumps(PLAN if planning else FINDING)

    return ScriptedModel(respond)


def panel_seconds(binary: Path, workspace: str, delay: float) -> float:
    with model(delay) as server:
        start = time.perf_counter()
        subprocess.run(
            [binary, "adjudicate", "-", "-q", "-C", workspace],
            input=case(0).encode(),
            env=os.environ | server.environment,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start


def batch(binary: Path, workspace: str, cases: int) -> tuple[float, float]:
    """Seconds and peak MiB. The peak is read from /proc, since rusage counts the forked Python."""
    command = [
        str(binary),
        "adjudicate",
        "--batch",
        "-",
        "-q",
        "--json",
        "-C",
        workspace,
    ]
    with model(0) as server:
        start = time.perf_counter()
        with subprocess.Popen(
            command,
            env=os.environ | server.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stdin and process.stdout
            for number in range(cases):
                print(case(number), file=process.stdin, flush=True)
                if json.loads(process.stdout.readline())["status"] != "decided":
                    sys.exit(f"case {number} was not decided")
            status = Path(f"/proc/{process.pid}/status").read_text()
        [peak] = re.findall(r"VmHWM:\s+(\d+) kB", status)
        return time.perf_counter() - start, int(peak) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/omnius"))
    parser.add_argument("--delay", type=float, default=0.5, help="T, in seconds")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as workspace:
        runs = [panel_seconds(args.binary, workspace, args.delay) for _ in range(5)]
    ratio = statistics.median(runs) / args.delay
    print(
        f"planned panel of {SEATS}, T = {args.delay} s: {ratio:.2f} T (median of {len(runs)})"
    )
    peaks = []
    for cases in (100, 1000):
        with tempfile.TemporaryDirectory() as workspace:
            seconds, peak = batch(args.binary, workspace, cases)
            again, _ = batch(args.binary, workspace, cases)
        peaks.append(peak)
        print(
            f"batch of {cases}: {seconds:.1f} s, peak {peak:.1f} MiB; run again: {again:.2f} s"
        )
    if ratio > 3.2 or peaks[1] > 1.2 * peaks[0]:
        sys.exit("over the bound")


if __name__ == "__main__":
    main()
