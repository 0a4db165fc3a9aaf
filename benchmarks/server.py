"""A web server on this computer, for a folder of lidar. It can be slow, and can misbehave."""

import re
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit


class Server(ThreadingHTTPServer):
    """`fault` gets each request's number, and may return an error's code, or "cut"."""

    request_queue_size = 64

    def __init__(self, folder: Path, delay: float = 0.0) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.delay = folder, delay
        self.has_ranges = self.has_versions = True
        self.fault: Callable[[int], int | str | None] = lambda _number: None
        self.requests: list[str] = []
        self.sent: list[int] = []  # bytes
        self.address = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> "Server":
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_failure: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_request: Any) -> None:
        """Clients may hang up."""


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_words: Any) -> None:
        """Quiet."""

    def do_GET(self) -> None:
        server = self.server
        server.requests.append(self.path)
        time.sleep(server.delay)
        fault = server.fault(len(server.requests))
        path = server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        if isinstance(fault, int) or not path.is_file():
            self.send_error(fault if isinstance(fault, int) else 404)
            return
        size, asked = (
            path.stat().st_size,
            re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or ""),
        )
        start, end = 0, size
        self.send_response(206 if asked and server.has_ranges else 200)
        if asked and server.has_ranges:
            start, end = int(asked[1]), min(int(asked[2] or size) + 1, size)
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        if server.has_versions:
            self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        if self.command == "GET":
            with path.open("rb") as file:
                file.seek(start)
                content = file.read((end - start) // (2 if fault else 1))
            server.sent.append(len(content))
            self.wfile.write(content)
            self.close_connection = bool(fault)

    do_HEAD = do_GET
