"""Serves a simulator on loopback, for clients that need a real socket."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

import httpx

Handler = Callable[[httpx.Request], httpx.Response]

HOST = "127.0.0.1"
FRAMING_HEADERS = ("content-length", "transfer-encoding", "content-encoding", "connection")


@contextmanager
def serve(handle: Handler, port: int = 0) -> Iterator[str]:
    """Yield the base URL. A handler that raises `httpx.TransportError` drops the connection."""
    with _Server(handle, port) as server:
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True)
        thread.start()
        try:
            yield server.url
        finally:
            server.shutdown()
            thread.join()
            server.drop_connections()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handle: Handler, port: int) -> None:
        super().__init__((HOST, port), _Connection)
        self.answer = handle
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self._connections: set[socket.socket] = set()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().shutdown_request(request)

    def drop_connections(self) -> None:
        """A kept-alive connection would otherwise go on being answered after the server has stopped."""
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        # A client that hangs up is routine; a bug in the handler should still be seen.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def _relay(self) -> None:
        url = f"{self.server.url}/{self.path.removeprefix('/')}"
        request = httpx.Request(self.command, url, headers=self.headers.items(), content=self._read_body())
        try:
            response = self.server.answer(request)
        except httpx.TransportError:
            self.close_connection = True
            return
        content = response.read()
        self.send_response(response.status_code)
        for name, value in response.headers.multi_items():
            if name not in FRAMING_HEADERS:
                self.send_header(name, value)
        if response.status_code != 204:
            self.send_header("content-length", str(len(content)))
        self.end_headers()
        if content and self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _relay

    def _read_body(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, format: str, *args: Any) -> None:
        pass
