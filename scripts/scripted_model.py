"""A scripted Chat Completions server on loopback, for benchmarks and demonstrations.

with ScriptedModel(lambda request: "hello") as model:
    subprocess.run(["omnius", "say hello"], env=os.environ | model.environment, check=True)
"""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, cast

Json = dict[str, Any]


@dataclass
class Call:
    name: str
    arguments: Json


# A whole text, one tool call, or pieces of text and calls, each sent as soon as it is yielded.
Reply = str | Call | Iterable[str | Call]


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with `respond(request)`, on a thread for each connection."""

    request_queue_size = 128

    def __init__(self, respond: Callable[[Json], Reply], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.respond = respond
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.environment = {
            "OMNIUS_MODEL": "openai-compatible/scripted",
            "OMNIUS_BASE_URL": self.base_url,
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def _chunks(reply: Reply, request: Json) -> Iterator[Json]:
    def chunk(delta: Json, finish: str | None = None) -> Json:
        return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    calls = written = 0
    for piece in [reply] if isinstance(reply, str | Call) else reply:
        if isinstance(piece, str):
            written += len(piece)
            yield chunk({"role": "assistant", "content": piece})
            continue
        function = {"name": piece.name, "arguments": json.dumps(piece.arguments)}
        name = f"call_{len(request['messages'])}_{calls}"
        call = {"index": calls, "id": name, "type": "function", "function": function}
        calls += 1
        yield chunk({"role": "assistant", "tool_calls": [call]})
    yield chunk({}, "tool_calls" if calls else "stop")
    usage = {
        "prompt_tokens": len(json.dumps(request)) // 4,
        "completion_tokens": written // 4 + 1,
    }
    yield {"choices": [], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # A client may leave as soon as it has what it wants.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        body = json.dumps({"data": [{"id": "scripted"}]}).encode()
        self.send_response(200 if self.path.endswith("/models") else 404)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = cast(ScriptedModel, self.server).respond(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in _chunks(reply, request):
            self._event(json.dumps(chunk))
        self._event("[DONE]", end=b"0\r\n\r\n")

    def _event(self, data: str, end: bytes = b"") -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n%s" % (len(event), event, end))

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the terminal for the program that is measured."""
