"""Moto's S3 server on loopback, behind a relay that can fail as networks and S3 do."""

import http.client
import os
import re
import ssl
import subprocess
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.services.programs import PATIENCE

PAGE = 3  # keys in one page of a listing, so that nearly every listing has several


class S3:
    def __init__(self):
        self.url, self.requests, self.signatures, self._faults = "", [], [], []
        self._client = None

    def client(self):
        import boto3

        self._client = self._client or boto3.Session().client("s3", endpoint_url=self.url)
        return self._client

    def bucket(self, name=None):
        name = name or f"test-{uuid.uuid4().hex}"
        self.client().create_bucket(Bucket=name)
        return f"s3://{name}"

    def fail(self, request, how, times=1):
        """Fails the next requests whose "METHOD /path" matches, with a status or in another way.

        "cut" ends the body half-way, "garbled" breaks its TLS there, and "no reply" loses the reply.
        """
        self._faults += [(request, how)] * times

    def heal(self):
        """Returns the number of faults that no request met."""
        unmet, self._faults = len(self._faults), []
        return unmet

    def fault_for(self, request):
        self.requests.append(request)
        for fault in self._faults:
            if re.search(fault[0], request):
                self._faults.remove(fault)
                return fault[1]
        return None


def _relay(s3, port):
    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = s3.fault_for(f"{self.command} {self.path}")
            s3.signatures.append(self.headers.get("Authorization"))
            if isinstance(fault, int):
                code = {400: "RequestTimeout", 403: "AccessDenied"}.get(fault, "InternalError")
                content = f"<Error><Code>{code}</Code></Error>".encode()
                self.reply(fault, [("Content-Length", len(content))], content)
                return
            moto = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            path = self.path + (f"&max-keys={PAGE}" if "list-type=2" in self.path else "")
            moto.request(self.command, path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
            answer = moto.getresponse()
            content, self.close_connection = answer.read(), fault is not None
            moto.close()
            if fault != "no reply":
                self.reply(
                    answer.status, answer.getheaders(), content[: len(content) // 2 if fault else None]
                )
            if fault == "garbled":
                os.write(self.connection.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))  # will not decrypt

        do_HEAD = do_PUT = do_DELETE = do_GET

        def reply(self, status, headers, content):
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "connection":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

    return Relay


def _tls(folder):
    """A server's context, whose certificate for 127.0.0.1 is saved as cert.pem."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    command += " -keyout key.pem -out cert.pem"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context


@contextmanager
def s3_server(tls_folder=None):
    from moto.server import ThreadedMotoServer

    moto, s3 = ThreadedMotoServer("127.0.0.1", 0, verbose=False), S3()
    moto.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), _relay(s3, moto.get_host_and_port()[1])) as relay:
        if tls_folder:
            relay.socket = _tls(tls_folder).wrap_socket(relay.socket, server_side=True)
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        s3.url = f"{'https' if tls_folder else 'http'}://127.0.0.1:{relay.server_port}"
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("AWS_ENDPOINT_URL", s3.url)
                if tls_folder:
                    patch.setenv("AWS_CA_BUNDLE", str(tls_folder / "cert.pem"))
                yield s3
        finally:
            relay.shutdown()
            moto.stop()
