"""A loopback HTTP server that serves files from memory, and misbehaves on request."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class File:
    """What one path serves. The lists give the faults of its next requests, one a request."""

    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    honours_range: bool = True
    sends_length: bool = True
    errors: list[int] = field(default_factory=list)  # statuses to answer with first
    cuts: list[int] = field(default_factory=list)  # bytes to send before hanging up
    stalls: list[int] = field(default_factory=list)  # bytes to send before waiting for `release`


@dataclass
class Request:
    path: str
    headers: dict[str, str]


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files: dict[str, File] = {}
        self.requests: list[Request] = []
        self.release = threading.Event()

    def url(self, path: str) -> str:
        return f"http://127.0.0.1:{self.server_port}{path}"

    def add(self, path: str, body: bytes = b"", **behaviour) -> str:
        """Serves `body` at `path`, with the fields of `File` as options. Returns its URL."""
        self.files[path] = File(body, **behaviour)
        return self.url(path)

    def seen(self, header: str) -> list[str | None]:
        """The header's value in each request so far."""
        return [request.headers.get(header) for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self.server.requests.append(Request(self.path, dict(self.headers)))
        file = self.server.files.get(self.path, File(status=404))
        status, headers, body = self._answer(file)
        if file.sends_length:
            headers["Content-Length"] = str(len(body))
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | file.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self._send(file, body)

    def _answer(self, file: File) -> tuple[int, dict[str, str], bytes]:
        if file.errors:
            return file.errors.pop(0), {}, b""
        headers = {"ETag": f'"{hashlib.sha256(file.body).hexdigest()}"'}
        if file.status != 200 or not file.honours_range or "Range" not in self.headers:
            return file.status, headers, file.body
        start, size = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")), len(file.body)
        if start >= size:
            return 416, {"Content-Range": f"bytes */{size}"}, b""
        headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        return 206, headers, file.body[start:]

    def _send(self, file: File, body: bytes) -> None:
        if file.cuts:
            body = body[: file.cuts.pop(0)]
        if file.stalls:
            sent = file.stalls.pop(0)
            self.wfile.write(body[:sent])
            self.server.release.wait()
            body = body[sent:]
        self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass


@contextmanager
def local_server() -> Iterator[Server]:
    with Server() as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.005})
        thread.start()
        try:
            yield server
        finally:
            server.release.set()
            server.shutdown()
            thread.join()
