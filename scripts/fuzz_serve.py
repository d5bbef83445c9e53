#!/usr/bin/env python3
"""Runs schemathesis against the OpenAPI document of `omnius serve`, in a scratch folder.

The server has a scripted model and the profile `edit`, so no random string runs as a command or is
fetched as a URL. Further arguments go to `schemathesis run`.
"""

import argparse
import subprocess
import sys

from scripted_model import Call, Json, Reply, ScriptedModel
from served import serve

# 400 is for what breaks the document. 422 is for what no schema can know, such as a missing folder.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "403", "404", "409", "422"]

[[operations]]
include-operation-id = ["getTool", "callTool"]
parameters = { name = "read" }

[[operations]]
include-operation-id = "getEntry"
parameters = { id = "tool.adjudicate" }
"""


def respond(request: Json) -> Reply:
    """Every run asks a question first, so that there is something to resume."""
    if any(message["role"] == "tool" for message in request["messages"]):
        return "done"
    return Call("ask", {"question": "Go on?"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="target/release/omnius")
    parser.add_argument("--examples", default="30", help="for each operation")
    options, rest = parser.parse_known_args()
    with (
        ScriptedModel(respond) as model,
        serve(options.binary, model.base_url, "--profile", "edit") as server,
    ):
        (server.scratch / "schemathesis.toml").write_text(CONFIG)
        command = ["schemathesis", "run", f"{server.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {server.token}"]
        command += ["--checks", "all", "--max-examples", options.examples]
        ran = subprocess.run([*command, *rest], cwd=server.scratch, check=False)
    sys.exit(ran.returncode)


if __name__ == "__main__":
    main()
