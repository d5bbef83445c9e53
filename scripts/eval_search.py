#!/usr/bin/env python3
"""Measures how well `omnius discover` ranks, through the real program.

A file of needs has one JSON object a line: {"query": "...", "relevant": ["ID", ...]}.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

DEPTH = 5


@dataclass(frozen=True)
class Answer:
    """What one need found, best first, and what it should have found."""

    query: str
    relevant: frozenset[str]
    found: list[str]

    def hit(self, depth: int) -> bool:
        return not self.relevant.isdisjoint(self.found[:depth])

    def ndcg(self) -> float:
        gains = [1 / math.log2(rank + 2) for rank in range(DEPTH)]
        gained = sum(g for g, id_ in zip(gains, self.found) if id_ in self.relevant)
        return gained / sum(gains[: len(self.relevant)])


def discover(program: list[str], query: str, catalog: Path | None) -> list[str]:
    source = ["--catalog", str(catalog)] if catalog else []
    command = [*program, "--json", "--limit", str(DEPTH), *source]
    done = subprocess.run([*command, "--", query], capture_output=True, check=False)
    # Exit 1 with a document is "no match". Any other failure must not pass for a miss.
    if done.returncode not in (0, 1) or not done.stdout:
        sys.exit(f"exit {done.returncode} for {query!r}: {done.stderr.decode()}")
    return [result["id"] for result in json.loads(done.stdout)["results"]]


def ask(program: list[str], needs: Path, catalog: Path | None) -> list[Answer]:
    lines = needs.read_text(encoding="utf-8-sig").split("\n")
    rows = [json.loads(line) for line in lines if line.strip()]
    if not rows:
        sys.exit(f"{needs} has no needs")
    return [
        Answer(
            row["query"],
            frozenset(row["relevant"]),
            discover(program, row["query"], catalog),
        )
        for row in rows
    ]


def score_sets(program: list[str], data: Path, split: str) -> float:
    """Prints a row for each set, and returns the mean nDCG@5 in percent."""
    catalogs = sorted(data.glob("*/catalog.json"))
    if not catalogs:
        sys.exit(f"{data} has no folder with a catalog.json")
    print("| set | needs | hit@1 | hit@5 | nDCG@5 | no match |\n" + "|---" * 6 + "|")
    rows = []
    for catalog in catalogs:
        answers = ask(program, catalog.with_name(f"{split}.jsonl"), catalog)
        each = [(a.hit(1), a.hit(DEPTH), a.ndcg(), not a.found) for a in answers]
        rows.append([100 * fmean(column) for column in zip(*each)])
        print_row(catalog.parent.name, str(len(answers)), rows[-1])
    means = [fmean(column) for column in zip(*rows)]
    print_row("mean", "", means)
    return means[2]


def print_row(name: str, needs: str, figures: list[float]) -> None:
    print("|", " | ".join([name, needs, *(f"{f:.1f}" for f in figures)]), "|")


def score_needs(program: list[str], needs: Path) -> float:
    """Prints each miss, and returns the percentage of needs met in the top three.

    A need with no relevant entry is met by "no match", and is counted apart.
    """
    answers = ask(program, needs, None)
    for a in answers:
        if not a.hit(3) and (a.relevant or a.found):
            print(f"miss: {a.query!r} wants {sorted(a.relevant)}, got {a.found[:3]}")
    if refused := [not a.found for a in answers if not a.relevant]:
        print(f"no match: {sum(refused)} of {len(refused)} needs that have no entry")
    hits = [a.hit(3) for a in answers if a.relevant]
    share = 100 * fmean(hits or [0])
    print(f"top three: {sum(hits)} of {len(hits)} needs ({share:.1f}%)")
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="a folder of sets, each a folder with a catalog.json and its needs",
    )
    what.add_argument("--needs", type=Path, help="needs for the built-in catalog")
    parser.add_argument("--split", default="dev", help="a set's needs are SPLIT.jsonl")
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--semantic", action="store_true", help="downloads 91 MB")
    parser.add_argument(
        "--at-least",
        type=float,
        default=0,
        help="fail if the mean nDCG@5, or the share in the top three, is lower",
    )
    args = parser.parse_args()
    program = [args.binary, "discover", *(["--semantic"] if args.semantic else [])]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["OMNIUS_CACHE_DIR"] = cache
        if args.needs:
            figure = score_needs(program, args.needs)
        else:
            figure = score_sets(program, args.data, args.split)
    if figure < args.at_least:
        sys.exit(f"{figure:.1f} is below {args.at_least:g}")


if __name__ == "__main__":
    main()
