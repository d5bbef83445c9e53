"""`omnius serve` in a scratch folder, for the scripts that measure and fuzz it."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from scripted_model import Json


@dataclass
class Served:
    url: str
    token: str
    pid: int
    scratch: Path

    def connect(self) -> HTTPConnection:
        connection = HTTPConnection(self.url.removeprefix("http://"), timeout=900)
        connection.connect()
        return connection

    def ask(
        self, path: str, body: Json | None = None, over: HTTPConnection | None = None
    ) -> Json:
        """A POST if there is a body, and else a GET."""
        with closing(over or self.connect()) as connection:
            headers = {"Authorization": f"Bearer {self.token}"}
            sent = json.dumps(body).encode() if body else None
            connection.request("POST" if body else "GET", path, sent, headers)
            response = connection.getresponse()
            reply: Json = json.load(response)
        if response.status >= 400:
            raise RuntimeError(f"{path}: {reply}")
        return reply


@contextmanager
def serve(binary: str, base_url: str, *flags: str) -> Iterator[Served]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "work").mkdir()
        environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(scratch / "home"),
            "TMPDIR": folder,
            "OMNIUS_MODEL": "openai-compatible/scripted",
            "OMNIUS_BASE_URL": base_url,
        }
        command = [str(Path(binary).absolute()), "serve", "--listen", "0", "--json"]
        with subprocess.Popen(
            [*command, *flags],
            cwd=scratch / "work",
            env=environment,
            stdout=subprocess.PIPE,
        ) as server:
            try:
                assert server.stdout
                started = json.loads(server.stdout.readline())
                yield Served(started["url"], started["token"], server.pid, scratch)
            finally:
                server.terminate()
        if server.returncode:
            raise RuntimeError(f"the server exited {server.returncode}")
