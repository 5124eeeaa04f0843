"""An HTTP server on loopback that answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    body: bytes
    method: str


class Web:
    """`answer(request)` gives a body, or a tuple of status, body and headers. None hangs until the server stops."""

    def __init__(self):
        self.requests, self.url = [], ""
        self.answer = lambda request: b"ok"


@contextmanager
def serving():
    web, stopping = Web(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(parts.path, dict(parse_qsl(parts.query)), dict(self.headers), body, self.command)
            web.requests.append(request)
            if (answer := web.answer(request)) is None:
                stopping.wait(60)
                return
            status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
            body = body if isinstance(body, bytes) else json.dumps(body, indent=1).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else body)

        do_POST = do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        web.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield web
        finally:
            stopping.set()
            server.shutdown()
