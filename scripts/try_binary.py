#!/usr/bin/env python3
"""Has an installed binary run a task, `discover` and `show`, with an empty home folder."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from scripted_model import Call, Json, Reply, ScriptedModel


def respond(request: Json) -> Reply:
    if any(message["role"] == "tool" for message in request["messages"]):
        return "Written."
    return Call("shell", {"command": "echo $((6 * 7)) > answer.txt"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory() as work,
        ScriptedModel(respond) as model,
    ):

        def omnius(*arguments: str) -> Json:
            printed = subprocess.check_output(
                [binary, *arguments, "--json"],
                cwd=work,
                env={"PATH": os.environ["PATH"], "HOME": home} | model.environment,
                stdin=subprocess.DEVNULL,
            )
            return dict(json.loads(printed))

        result = omnius("write the answer", "--check", "grep -x 42 answer.txt", "-q")
        assert result["status"] == "verified", result
        assert result["changed_files"] == ["answer.txt"], result
        found = omnius("discover", "make sure a nightly job posts only once")
        assert "workflow.exactly-once" in [hit["id"] for hit in found["results"]], found
        assert "needs_input" in omnius("show", "guide.exit-codes")["body"]
    print(f"{binary} ran a task, discover and show")


if __name__ == "__main__":
    main()
