"""What goes over the wire, and how a response's bytes become text."""

import asyncio
import gzip
import socket

import pytest

from evalkit.calls import CallError, HttpClient
from tests.support.servers import Answer


def send(url, **options):
    async def work():
        http = HttpClient()
        try:
            return await http.request("POST", url, **options)
        finally:
            await http.close()

    return asyncio.run(work())


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ("café".encode("latin-1"), {"Content-Type": "text/plain; charset=ISO-8859-1"}),
        ("café".encode(), {"Content-Type": "text/plain; charset=unheard-of"}),
        (gzip.compress("café".encode()), {"Content-Encoding": "gzip"}),
    ],
    ids=["charset", "unknown charset", "gzip"],
)
def test_a_response_is_decoded_as_its_headers_say(serve, body, headers):
    assert send(serve(lambda request: Answer(body, 200, headers)).url).text == "café"


def test_a_body_that_cannot_be_unpacked_may_have_been_billed(serve):
    with pytest.raises(CallError) as caught:
        send(serve(lambda request: Answer(b"not gzip", 200, {"Content-Encoding": "gzip"})).url)
    assert caught.value.lost and not caught.value.unreachable


def test_a_refused_connection_was_never_sent():
    with socket.socket() as silent, pytest.raises(CallError) as caught:
        silent.bind(("127.0.0.1", 0))
        send(f"http://127.0.0.1:{silent.getsockname()[1]}", json={})
    assert caught.value.unreachable and not caught.value.lost


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/a", "/v1", "http://127.0.0.1:port/"])
def test_an_unusable_url_stops_the_run(url):
    with pytest.raises(CallError, match="Not a usable URL") as caught:
        send(url, headers={}, content=b"{}")
    assert caught.value.action == "stop"
