#!/usr/bin/env python3
"""Shows a whole adjudication with no model: overlapping streams, the ruling and the receipt.

The real binary hears a fixed case against scripted replies. The script fails unless the seats'
streams overlap, the misquote is caught, the receipt verifies and an edited copy of it does not.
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
from collections.abc import Iterator
from pathlib import Path

from scripted_model import Json, Reply, ScriptedModel

CASE = {
    "id": "cache-choice",
    "question": "Should the service keep its in-process cache, or replace it with Redis?",
    "outcomes": ["keep", "replace"],
    "evidence": [
        {"id": "E1", "path": "bench.txt"},
        {"id": "E2", "content": "Two replicas served different prices for 11 minutes."},
        {"id": "E3", "content": "The latency budget for a read is 5 ms."},
    ],
    "rules": ["Correct prices outrank speed, within the latency budget."],
}
BENCH = "in-process: p99 0.2 ms\nredis: p99 1.4 ms\n"
PLAN = {"speed": ["E1"], "correctness": ["E2"], "the budget": ["E1", "E3"]}
# By focus: the evidence cited, the quote, the reasoning and the outcome.
FINDINGS = {
    "speed": (
        "E1",
        "in-process: p99 0.2 ms",
        "The present cache is seven times faster. Nothing before me speaks against it. Keep it.",
        "keep",
    ),
    "correctness": (
        "E2",
        "served different prices",
        "The replicas disagreed on prices. A shared cache cannot do that. Replace it.",
        "replace",
    ),
    "the budget": (
        "E3",
        "budget for a read is 5 ms",
        "Redis needs 1.4 ms. That is well inside the budget. So correctness decides.",
        "replace",
    ),
}
RULING = "Both caches meet the budget. Only a shared one keeps prices the same."
TOGETHER = threading.Barrier(len(PLAN), timeout=20)


def finding(cited: str, quote: str, reasoning: str, outcome: str) -> str:
    citations = [{"evidence_id": cited, "quote": quote}]
    return json.dumps(
        {"citations": citations, "reasoning": reasoning, "outcome": outcome}
    )


def in_step(text: str, place: int) -> Iterator[str]:
    """Says a sentence each time that every seat is ready to, so seats that run in turn time out."""
    for sentence in re.split(r"(?<=\. )", text):
        TOGETHER.wait()
        time.sleep(0.1 * (place + 1))
        yield sentence


def respond(request: Json) -> Reply:
    prompt = request["messages"][-1]["content"]
    match request["response_format"]["json_schema"]["name"]:
        case "plan":
            seats = [
                {"focus": focus, "evidence_ids": ids} for focus, ids in PLAN.items()
            ]
            return json.dumps({"assignments": seats})
        case "finding":
            focus = next(focus for focus in PLAN if f"Your focus: {focus}" in prompt)
            return in_step(finding(*FINDINGS[focus]), list(PLAN).index(focus))
        case _ if "quote_not_found" in prompt:
            return finding("E1", "redis: p99 1.4 ms", RULING, "replace")
        case _:
            return finding(
                "E1", "redis: p99 0.1 ms", "Redis is the faster one.", "replace"
            )


def show(
    binary: Path, arguments: list[str], environment: dict[str, str], code: int
) -> str:
    print("\n$ omnius", *arguments, flush=True)
    lines = []
    with subprocess.Popen(
        [binary, *arguments],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode != code:
        sys.exit(f"expected exit {code}, and got {process.returncode}")
    return "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/omnius"))
    binary = parser.parse_args().binary.resolve()
    if not binary.is_file():
        sys.exit(f"there is no {binary}: run `cargo build --release`, or give --binary")
    with tempfile.TemporaryDirectory() as workspace, ScriptedModel(respond) as model:
        os.chdir(workspace)
        Path("case.json").write_text(json.dumps(CASE))
        Path("bench.txt").write_text(BENCH)
        output = show(binary, ["adjudicate", "case.json"], model.environment, 0)
        speakers = re.findall(r"^\[(seat \d)\] “", output, re.MULTILINE)
        if len(list(itertools.groupby(speakers))) <= len(PLAN):
            sys.exit("the streams did not overlap")
        [receipt] = Path().glob(".omnius/adjudications/*/*/receipt.json")
        print(
            f"\n$ cat report.md\n{receipt.with_name('report.md').read_text()}", end=""
        )
        show(binary, ["verify", str(receipt)], {}, 0)
        edited = json.loads(receipt.read_text()) | {"dissent": []}
        Path("without-dissent.json").write_text(json.dumps(edited))
        show(binary, ["verify", "without-dissent.json"], {}, 1)


if __name__ == "__main__":
    main()
