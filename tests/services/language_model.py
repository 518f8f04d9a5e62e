"""A mock of an OpenAI-compatible endpoint on loopback, which also fails, stalls and rate-limits."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "s3cret-of-the-judge"
TOKENS = 50  # for each reply


@dataclass
class Raw:
    """A reply other than a completion."""

    status: int
    body: bytes = b"{}"
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    time: float
    headers: dict
    body: dict

    @property
    def row(self):
        return self.body["messages"][-1]["content"]


@dataclass
class Mock:
    answer: Callable  # from a row's message to the reply's text, or to a `Raw`
    key: str | None = None
    url: str = ""
    seen: list = field(default_factory=list)
    answered: list = field(default_factory=list)  # the rows that it would charge for
    closing: threading.Event = field(default_factory=threading.Event)

    def stall(self):
        self.closing.wait()
        return Raw(500)

    def respond(self, path, seen):
        self.seen.append(seen)
        if path != "/v1/chat/completions":
            return Raw(404)
        if self.key and seen.headers.get("authorization") != f"Bearer {self.key}":
            # Hosted services repeat the key that they refuse.
            return Raw(401, json.dumps({"error": {"message": str(seen.headers)}}).encode())
        if isinstance(reply := self.answer(seen.row), Raw):
            return reply
        self.answered.append(seen.row)
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
        usage = {"prompt_tokens": TOKENS - 2, "completion_tokens": 2, "total_tokens": TOKENS}
        completion = {"id": "1", "object": "chat.completion", "created": 0, "model": seen.body["model"]}
        return Raw(200, json.dumps(completion | {"choices": [choice], "usage": usage}).encode())


@contextmanager
def mock_endpoint(answer, key=None):
    mock = Mock(answer, key)

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            raw = mock.respond(self.path, Seen(time.monotonic(), headers, body))
            with suppress(OSError):  # the client may have stopped waiting
                self.send_response(raw.status)
                own = {"Content-Type": "application/json", "Content-Length": str(len(raw.body))}
                for name, value in (own | raw.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(raw.body)

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, *args):
            """A client that was killed resets its connections."""

    with Server(("127.0.0.1", 0), Handler) as server:
        mock.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield mock
        finally:
            mock.closing.set()
            server.shutdown()
