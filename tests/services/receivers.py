"""Real HTTP and SMTP receivers of notices, on loopback."""

import email
import email.policy
import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

SECRET = "s3cret-of-the-receiver"  # in each receiver's URL, so that a test can look for leaks


@dataclass
class Receiver:
    port: int = 0
    url: str = ""  # for [notify] urls
    failing: bool = False  # while set, it refuses every message and keeps none
    refused: str = ""  # over HTTP, it refuses a message whose title holds this
    attempts: int = 0
    messages: list = field(default_factory=list)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def http_server(respond):
    """Yields the port of a server on which `respond(request, body)` gives (status, bytes)."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, content = respond(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def http_receiver():
    """Its `messages` are the JSON bodies posted, with title, message and type; or the path of a GET."""
    receiver = Receiver()

    def respond(request, body):
        receiver.attempts += 1
        message = json.loads(body) if body else request.path
        if receiver.failing or (receiver.refused and receiver.refused in message["title"]):
            return 500, b"down"
        receiver.messages.append(message)
        return 200, b"ok"

    with http_server(respond) as receiver.port:
        receiver.url = f"json://127.0.0.1:{receiver.port}/{SECRET}"
        yield receiver


@contextmanager
def smtp_receiver():
    """Its `messages` are `email.message.EmailMessage`s: see `["Subject"]` and `.get_content()`."""
    receiver = Receiver(port=free_port())
    receiver.url = (
        f"mailto://127.0.0.1:{receiver.port}?from=cppol@example.com&to={SECRET}@example.com&mode=insecure"
    )

    class Handler:
        async def handle_DATA(self, server, session, envelope):
            if receiver.failing:
                return "451 Try again later"
            receiver.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    controller = Controller(
        Handler(), hostname="127.0.0.1", port=receiver.port, server_hostname="localhost", ready_timeout=60
    )
    controller.start()
    try:
        yield receiver
    finally:
        controller.stop()
