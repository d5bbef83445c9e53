#!/usr/bin/env python3
"""Measures `omnius serve` against a scripted model on loopback, with journal and sandbox on.

A start is from sending `POST /v1/run` on an open connection to the run's first request, and a step
is as in bench_run.py. Then come waves of runs, which the model holds at their first request until
all are there. It exits 1 if a run is lost, or if the server's peak memory passes --most-mib.
"""

import argparse
import re
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench_run import Model, Timing, echoes, row
from scripted_model import Call, Json, Reply, ScriptedModel
from served import serve

STEPS = 3


def latency(binary: str, rounds: int) -> None:
    model, timings = Model(), [Timing() for _ in range(rounds + 1)]
    with serve(binary, model.url) as server:
        for timing in timings:
            connection = server.connect()
            model.script, model.timing, model.count = echoes(20), timing, 0
            model.since = time.perf_counter()
            run = server.ask("/v1/run?wait=600", {"task": "say hi"}, connection)
            assert run["status"] == "answered", run
    timings = timings[1:]
    row("start to first request", "ms", statistics.median(t.start for t in timings))
    row("step", "ms", statistics.median(s for t in timings for s in t.steps))


def mib(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def load(binary: str, runs: int, waves: int) -> tuple[int, float]:
    """How many runs were lost, and the peak memory."""
    together = threading.Barrier(runs)

    def respond(request: Json) -> Reply:
        number = re.findall(r"Task: say (\d+)", request["messages"][1]["content"])[0]
        results = [m["content"] for m in request["messages"] if m["role"] == "tool"]
        if not results:
            together.wait(300)
        if len(results) < STEPS:
            return Call("shell", {"command": f"echo {number} {len(results)}"})
        return ",".join(result.splitlines()[1] for result in results)

    def finishes(number: int) -> bool:
        run_id = server.ask("/v1/run", {"task": f"say {number}"})["run_id"]
        result = server.ask(f"/v1/runs/{run_id}?wait=600")["result"] or {}
        expected = ",".join(f"{number} {step}" for step in range(STEPS))
        if not (right := result.get("answer") == expected):
            print(f"run {number}: {result}", file=sys.stderr)
        return right

    lost = 0
    with (
        ScriptedModel(respond) as model,
        serve(binary, model.base_url, "--max-runs", str(runs)) as server,
        ThreadPoolExecutor(runs) as clients,
    ):
        row("memory at rest", "MiB", mib(server.pid, "VmRSS"))
        for wave in range(1, waves + 1):
            start = time.perf_counter()
            lost += list(clients.map(finishes, range(runs))).count(False)
            row(f"wave {wave} of {runs} runs at once", "s", time.perf_counter() - start)
            row("  memory after it", "MiB", mib(server.pid, "VmRSS"))
        return lost, mib(server.pid, "VmHWM")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--rounds", type=int, default=25, help="0 times nothing")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--waves", type=int, default=5)
    parser.add_argument("--most-mib", type=float, default=300)
    options = parser.parse_args()
    if options.rounds:
        latency(options.binary, options.rounds)
    lost, peak = load(options.binary, options.runs, options.waves)
    row("peak memory", "MiB", peak)
    print(f"lost: {lost} of {options.runs * options.waves}")
    sys.exit(lost > 0 or peak > options.most_mib)


if __name__ == "__main__":
    main()
