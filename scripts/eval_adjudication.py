#!/usr/bin/env python3
"""Measures `omnius adjudicate` against one plain call, with a real model served by Ollama.

DATA has a folder for each set, with a dev.jsonl of {"case": ..., "gold": ...} lines. Each result is
appended to OUT/results.jsonl as it comes, so a second run goes on where the first one stopped.
"""

import argparse
import hashlib
import itertools
import json
import subprocess
import sys
import time
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

INSUFFICIENT = "insufficient_evidence"
CONTEXT = 8192
# The prompts were tried on the first lines of each set, so those are never drawn.
DEVELOPMENT_LINES = 3

Json = dict[str, Any]


@dataclass
class Labelled:
    group: str
    case: Json
    gold: str


@dataclass
class Answer:
    outcome: str | None
    input_tokens: int
    output_tokens: int
    seconds: float


@dataclass
class Result:
    id: str
    group: str
    gold: str
    panel: Answer
    plain: Answer
    verified: bool
    reached_judge: bool
    held: str | None
    faults: list[str]


def deal(piles: Iterable[list[Labelled]]) -> list[Labelled]:
    """Takes one from each pile in turn."""
    return [row for turn in itertools.zip_longest(*piles) for row in turn if row]


def size(case: Json) -> int:
    return len(case["question"]) + sum(
        len(item["content"]) for item in case["evidence"]
    )


def draw(path: Path, args: argparse.Namespace) -> list[Labelled]:
    """Orders the short cases by SHA-256 of `seed:id`, and takes from each gold label in turn."""
    lines = path.read_text(encoding="utf-8").splitlines()[DEVELOPMENT_LINES:]
    rows = [
        Labelled(path.parent.name, row["case"], row["gold"])
        for row in map(json.loads, lines)
    ]
    rows.sort(
        key=lambda row: hashlib.sha256(
            f"{args.seed}:{row.case['id']}".encode()
        ).digest()
    )
    by_gold: defaultdict[str, list[Labelled]] = defaultdict(list)
    for row in rows:
        if size(row.case) <= args.max_chars:
            by_gold[row.gold].append(row)
    return deal(by_gold[gold] for gold in sorted(by_gold))[: args.per_set]


def ask_plainly(case: Json, args: argparse.Namespace) -> Answer:
    choices = [*case["outcomes"], INSUFFICIENT]
    lines = [f"Rule: {rule}" for rule in case.get("rules", [])]
    lines += [f"{item['id']}: {item['content']}" for item in case["evidence"]]
    lines += [
        f"Question: {case['question']}",
        f"Outcomes: {' | '.join(choices)}",
        'Reason briefly. Reply on one line: {"reasoning":<why>,"outcome":<outcome>}',
    ]
    fields = {
        "reasoning": {"type": "string", "maxLength": 600},
        "outcome": {"enum": choices},
    }
    request = {
        "model": args.model,
        "messages": [{"role": "user", "content": "\n".join(lines)}],
        "format": {"type": "object", "properties": fields, "required": list(fields)},
        "options": {"temperature": 0, "num_ctx": CONTEXT},
        "stream": False,
    }
    start = time.monotonic()
    url = f"{args.ollama}/api/chat"
    with urllib.request.urlopen(
        url, json.dumps(request).encode(), timeout=1800
    ) as response:
        reply = json.load(response)
    try:
        outcome = json.loads(reply["message"]["content"])["outcome"]
    except (ValueError, KeyError):
        outcome = None
    seconds = time.monotonic() - start
    return Answer(outcome, reply["prompt_eval_count"], reply["eval_count"], seconds)


def measure(row: Labelled, args: argparse.Namespace) -> Result:
    command = [args.binary, "adjudicate", "-", "--json", "-q", "-C", args.out]
    command += ["-m", f"ollama/{args.model}", "--base-url", args.ollama]
    command += ["--context-size", str(CONTEXT), "--concurrency", "1"]
    ran = subprocess.run(
        command, input=json.dumps(row.case), capture_output=True, text=True, check=False
    )
    if ran.returncode not in (0, 7, 8):
        sys.exit(f"{row.case['id']} exited {ran.returncode}:\n{ran.stderr}")
    path = json.loads(ran.stdout)["receipt"]
    receipt = json.loads(Path(path).read_text(encoding="utf-8"))
    verify = subprocess.run(
        [args.binary, "verify", path], capture_output=True, check=False
    )
    usage = receipt["usage"]
    return Result(
        id=row.case["id"],
        group=row.group,
        gold=row.gold,
        panel=Answer(
            INSUFFICIENT if receipt["status"] == INSUFFICIENT else receipt["outcome"],
            usage["input_tokens"],
            usage["output_tokens"],
            receipt["elapsed_ms"] / 1000,
        ),
        plain=ask_plainly(row.case, args),
        verified=verify.returncode == 0,
        reached_judge=receipt["quorum"]["met"],
        held=receipt["held"],
        faults=[
            fault["code"]
            for failure in receipt["failures"]
            for fault in failure["faults"]
        ],
    )


def load(path: Path) -> dict[str, Result]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {
        row["id"]: Result(
            **row | {way: Answer(**row[way]) for way in ("panel", "plain")}
        )
        for row in map(json.loads, lines)
    }


def share(hits: Iterable[bool]) -> str:
    counted = list(hits)
    return (
        f"{sum(counted)}/{len(counted)} ({sum(counted) / len(counted):.0%})"
        if counted
        else "-"
    )


def scores(results: list[Result], way: Callable[[Result], Answer]) -> list[str]:
    def decides(result: Result) -> bool:
        return way(result).outcome not in (None, INSUFFICIENT)

    read = fmean(way(result).input_tokens for result in results)
    written = fmean(way(result).output_tokens for result in results)
    return [
        share(map(decides, results)),
        share(
            way(result).outcome == result.gold for result in results if decides(result)
        ),
        share(decides(result) for result in results if result.gold == INSUFFICIENT),
        share(way(result).outcome == result.gold for result in results),
        f"{read:.0f} + {written:.0f}",
    ]


def report(results: list[Result]) -> None:
    print("| set | way | decided | right, of decided", end=" ")
    print("| decided, of insufficient | right, of all | tokens a case |")
    print("|---" * 7 + "|")
    for group in [*sorted({result.group for result in results}), "all"]:
        chosen = [result for result in results if group in (result.group, "all")]
        print(
            "|", " | ".join([group, "panel", *scores(chosen, lambda it: it.panel)]), "|"
        )
        print(
            "|",
            " | ".join([group, "one call", *scores(chosen, lambda it: it.plain)]),
            "|",
        )
    print(
        "\nverified and reached the judge:",
        share(r.verified and r.reached_judge for r in results),
    )
    print("held:", dict(Counter(result.held for result in results if result.held)))
    print(
        "faults:", dict(Counter(code for result in results for code in result.faults))
    )
    wins = Counter(
        (r.panel.outcome == r.gold, r.plain.outcome == r.gold) for r in results
    )
    print(
        f"only the panel right: {wins[True, False]}; only one call right: {wins[False, True]}"
    )


def report_shorter(cases: list[Labelled]) -> None:
    """LLMBar's worse output tends to be the longer one, so a judge must beat this rule."""

    def shorter(case: Json) -> str:
        _, first, second = (len(item["content"]) for item in case["evidence"])
        return str(case["outcomes"][second < first])

    pairs = [row for row in cases if row.group == "llmbar"]
    print(
        "llmbar, the shorter output:", share(shorter(r.case) == r.gold for r in pairs)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=Path("target/eval-adjudication"))
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--ollama", default="http://127.0.0.1:11434")
    parser.add_argument("--model", default="smol")
    parser.add_argument("--per-set", type=int, default=15)
    parser.add_argument("--seed", default="1")
    parser.add_argument(
        "--max-chars", type=int, default=500, help="of question and evidence"
    )
    parser.add_argument(
        "--so-far", action="store_true", help="score the cases in OUT, and hear no more"
    )
    args = parser.parse_args()

    cases = deal(draw(path, args) for path in sorted(args.data.glob("*/dev.jsonl")))
    if not cases:
        sys.exit(f"no case to draw from {args.data}/*/dev.jsonl")
    args.out.mkdir(parents=True, exist_ok=True)
    log = args.out / "results.jsonl"
    done = load(log)
    if args.so_far:
        cases = [row for row in cases if row.case["id"] in done]
        if not cases:
            sys.exit(f"no result in {log}")
    for position, row in enumerate(cases, 1):
        if row.case["id"] not in done:
            print(f"[{position}/{len(cases)}] {row.case['id']}", file=sys.stderr)
            result = done[row.case["id"]] = measure(row, args)
            with log.open("a", encoding="utf-8") as file:
                print(json.dumps(asdict(result)), file=file)
    report([done[row.case["id"]] for row in cases])
    report_shorter(cases)


if __name__ == "__main__":
    main()
