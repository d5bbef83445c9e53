#!/usr/bin/env python3
"""Checks that real cargo, npm, pip, pytest and git work under the default sandbox.

Each project fetches one dependency from a registry on loopback with --network, into an empty home
folder, and then runs its tests and commits with no flag. WHEELS is a folder that
`pip download pytest -d WHEELS` has filled.

usage: scripts/check_toolchains.py WHEELS [BINARY]
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scripted_model import Call, ScriptedModel

NODE_TEST = """
const server = require("http").createServer((_, reply) => reply.end(require("dep")));
server.listen(0, async () => {
  const text = await (await fetch(`http://localhost:${server.address().port}`)).text();
  process.exit(text === "dep" ? 0 : 1);
});
"""
PYTHON_TEST = """
import socket
def test_own_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    (tmp_path / "scratch").write_text("ok")
"""


class Registry(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        """Keeps the terminal for the findings."""


def write(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def pack(served: Path, name: str, top: str, files: dict[str, str]) -> str:
    """Makes a tarball, and gives its SHA-256."""
    write(served / top, files)
    archive = Path(shutil.make_archive(str(served / name), "gztar", served, top))
    return hashlib.sha256(archive.read_bytes()).hexdigest()


def projects(served: Path, url: str) -> dict[str, tuple[dict[str, str], str, str]]:
    """Fills the registry, and gives each project's files, its fetch and its test."""
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = {"Cargo.toml": package.format("dep"), "src/lib.rs": "pub const N: u8 = 1;"}
    digest = pack(served, "crate", "dep-1.0.0", crate)
    row = {"name": "dep", "vers": "1.0.0", "deps": [], "cksum": digest, "features": {}}
    download = {"dl": url + "/crate.tar.gz?{crate}"}
    write(served, {"3/d/dep": json.dumps(row), "config.json": json.dumps(download)})
    manifest = json.dumps({"name": "dep", "version": "1.0.0"})
    pack(
        served,
        "npm",
        "package",
        {"package.json": manifest, "index.js": "module.exports='dep'"},
    )
    rust = {
        "Cargo.toml": package.format("app")
        + '[dependencies]\ndep={version="1",registry="own"}',
        ".cargo/config.toml": f'[registries.own]\nindex = "sparse+{url}/"',
        "src/lib.rs": "#[test] fn one() { assert_eq!(dep::N, 1); }",
    }
    node = {
        "package.json": '{"scripts": {"test": "node test.js"}}',
        "test.js": NODE_TEST,
    }
    node[".npmrc"] = f"registry={url}\naudit=false\nupdate-notifier=false\n"
    pip = f".venv/bin/pip install --disable-pip-version-check --no-index -f {url}/wheels/ pytest"
    return {
        "cargo": (rust, "cargo fetch", "cargo test"),
        "npm": (node, f"npm install {url}/npm.tar.gz", "npm test"),
        "pytest": (
            {"test_app.py": PYTHON_TEST},
            f"{sys.executable} -m venv .venv && {pip}",
            ".venv/bin/pytest",
        ),
    }


def passes(binary: Path, folder: Path, command: str, *flags: str) -> bool:
    """Whether the command exits 0 when a model runs it."""
    results: list[str] = []

    def respond(request: dict[str, list[dict[str, str]]]) -> str | Call:
        results[:] = [m["content"] for m in request["messages"] if m["role"] == "tool"]
        return "done" if results else Call("shell", {"command": command})

    with ScriptedModel(respond) as model:
        environment = model.environment | {
            "PATH": os.environ["PATH"],
            "HOME": str(folder.parent / "home"),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        }
        run = [str(binary), "task", "-q", "--no-stdin", "--check=true", *flags]
        subprocess.run(
            run, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=False
        )
    passed = bool(results) and results[0].startswith("[r1] exit 0")
    print("ok  " if passed else "FAIL", folder.name, *flags, command[-60:], flush=True)
    if not passed or "warning" in results[0].lower():
        print(*results)
    return passed


def main() -> int:
    wheels, binary = (
        Path(sys.argv[1]),
        Path([*sys.argv, "target/debug/omnius"][2]).resolve(),
    )
    with tempfile.TemporaryDirectory() as scratch:
        root, served = Path(scratch), Path(scratch, "served")
        shutil.copytree(wheels, served / "wheels")
        write(
            root / "home", {".gitconfig": "[user]\nname = a\nemail = a@example.com\n"}
        )
        server = ThreadingHTTPServer(
            ("127.0.0.1", 0), partial(Registry, directory=str(served))
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        outcomes = []
        for name, (files, fetch, test) in projects(served, url).items():
            folder = write(
                root / name, files | {".gitignore": "target\nnode_modules\n.venv\n"}
            )
            subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
            outcomes.append(passes(binary, folder, fetch, "--network"))
            outcomes.append(passes(binary, folder, test))
            outcomes.append(passes(binary, folder, "git add -A && git commit -m first"))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
