"""Replies that never end, from a real server on loopback."""

import gzip
import socketserver
import threading
from contextlib import suppress
from dataclasses import replace

import httpx
import pytest

from syncward.connectors.files.locate import locate
from syncward.connectors.transport import exchange, request
from syncward.core.clock import Budget
from tests.support.world import refusal_of

OPEN_HEADERS = b"HTTP/1.1 200 OK\r\nx-slow: "
OPEN_BODY = b'HTTP/1.1 200 OK\r\netag: "a"\r\ncontent-length: 1000000\r\n\r\n'
WHOLE = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"


@pytest.fixture
def server(monkeypatch):
    """It sends its `replies` in turn on one connection, and then a byte every 10 ms."""
    monkeypatch.setattr("syncward.core.clock.LONGEST_CALL_SECONDS", 0.5)
    ended = threading.Event()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                for reply in listening.replies:
                    while self.rfile.readline().strip():
                        pass
                    self.wfile.write(reply)
                while not ended.wait(0.01):
                    self.wfile.write(b"x")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listening:
        listening.url = f"http://127.0.0.1:{listening.server_address[1]}"
        threading.Thread(target=listening.serve_forever, args=[0.01]).start()
        yield listening
        ended.set()
        listening.shutdown()


def context_with(world, client):
    return replace(world.services().context("brevo", Budget(world.clock)), http=lambda: client)


@pytest.mark.parametrize("replies", [[OPEN_HEADERS], [WHOLE, OPEN_BODY]], ids=["headers", "body of a second reply"])
def test_a_reply_that_trickles_in_is_given_up_and_is_in_doubt(world, server, replies):
    server.replies = replies
    with httpx.Client(trust_env=False) as client:
        context = context_with(world, client)
        for _ in replies[1:]:
            assert exchange(context, "It", "GET", server.url).content == b"ok"
        error = refusal_of(exchange, context, "It", "GET", server.url)
    assert (error.fault.value, error.reason) == ("in_doubt", "no_answer")


def test_a_reply_from_s3_that_trickles_in_is_given_up(server, monkeypatch):
    server.replies = [OPEN_BODY]
    settings = {"ENDPOINT_URL": server.url, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "MAX_ATTEMPTS": "1"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setattr("boto3.DEFAULT_SESSION", None)
    assert "did not answer in time" in refusal_of(locate("s3://exports", None).names, "").message


def test_a_reply_is_bounded_by_what_it_unpacks_to_and_is_not_asked_for_again(world):
    sizes = [1001, 1000]

    def packed(sent):
        body = gzip.compress(b"x" * sizes.pop(0))
        return httpx.Response(200, headers={"content-encoding": "gzip"}, content=iter([body]))

    def get():
        context = context_with(world, httpx.Client(transport=httpx.MockTransport(packed)))
        return request(context, "It", "GET", "https://it.test", repeatable=True, max_bytes=1000)

    assert refusal_of(get).reason == "too_large"
    assert get().content == b"x" * 1000
