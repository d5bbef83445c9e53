#!/usr/bin/env python3
"""Measures what MCP tools that are configured and cached add to a run and to a search.

Runs with and without the servers take turns, so that a busy machine slows both alike. It fails if
the first request grows by over 300 bytes, or the time before it by over 5 ms.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
from pathlib import Path

from bench_run import Bench, Timing, row

MOST_BYTES, MOST_MS = 300, 5.0
VERBS = ["get", "list", "create", "update", "delete", "search", "export", "archive"]
NOUNS = ["invoice", "ticket", "customer", "order", "page", "channel", "alert", "build"]
TASK = "use update_ticket_10 to close the oldest ticket"


def tool(number: int) -> dict[str, object]:
    verb, noun = VERBS[number // 3 % 8], NOUNS[number // 8 % 8]
    prose = " ".join(random.Random(number).choices(VERBS + NOUNS, k=30))
    field = {"type": "string", "description": f"Which {noun} to {verb}"}
    return {
        "name": f"{verb}_{noun}_{number}",
        "description": f"{verb} one {noun}: {prose}",
        "inputSchema": {"type": "object", "properties": dict.fromkeys("abcd", field)},
    }


def serve(first: int, count: int) -> None:
    """An MCP server on stdio, which only lists its tools."""
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "bench", "version": "1"},
        },
        "tools/list": {"tools": [tool(first + n) for n in range(count)]},
    }
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = results[request["method"]]
            answer = {"jsonrpc": "2.0", "id": request["id"], "result": result}
            print(json.dumps(answer), flush=True)


def measure(bench: Bench, omnius: str, servers: int, tools: int, rounds: int) -> bool:
    each, config = tools // servers, bench.scratch / f"{servers}.json"
    declared = {
        f"service{n}": {
            "command": sys.executable,
            "args": [__file__, "--serve", str(n * each), str(each)],
        }
        for n in range(servers)
    }
    config.write_text(json.dumps({"mcpServers": declared}))

    def run(*words: str) -> Timing:
        return bench.run([omnius, *words], lambda _: None)

    flag = f"--mcp-config={config}"
    print(f"\n{each * servers:,} tools, {each:,} to a server")
    row("omnius mcp, which fills the cache", "ms", run("mcp", flag).whole)
    searches = [run("discover", "close a ticket", flag) for _ in range(rounds + 1)]
    row("the first search, which builds the index", "ms", searches[0].whole)
    row("a later search", "ms", statistics.median(t.whole for t in searches[1:]))
    pairs = [(run(TASK), run(TASK, flag)) for _ in range(rounds)]
    without, within = (statistics.median(p[n].start for p in pairs) for n in (0, 1))
    grown = pairs[0][1].first_bytes - pairs[0][0].first_bytes
    row("start to first request, without them", "ms", without)
    row("added to that", "ms", within - without)
    row("added to the first request", "B", grown)
    return grown <= MOST_BYTES and within - without <= MOST_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--tools", type=int, default=4_000)
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--serve", type=int, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(*options.serve)
        return
    omnius = str(Path(options.binary).absolute())
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        kept = [
            measure(bench, omnius, servers, options.tools, options.rounds)
            for servers in (1, 40)
        ]
    if not all(kept):
        sys.exit(f"over the budget of {MOST_BYTES} bytes and {MOST_MS} ms")


if __name__ == "__main__":
    main()
