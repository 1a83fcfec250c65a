#!/usr/bin/env python3
"""A small, fast OpenAI-compatible mock server for tests and benchmarks.

Standard library only. Listens on 127.0.0.1 and prints its base URL as the
first line of stdout.

    POST /v1/chat/completions   JSON, or SSE with "stream": true; both report usage
    GET  /v1/models             one model, "mock" (any model name is accepted)
    GET  /stats                 counters, see Stats
    POST /stats/reset           zero the counters and re-seed the failures

Example:

    mock_openai.py --port 0 --latency-ms 200 --fail-rate 0.2 --fail-kind 429,500,reset

A prompt is identified by its model and messages. An answer counts as a success
even if the client has gone by the time it is ready, since a real provider would
bill it: `duplicate_successful_prompts` is the number of answers bought again.
Token counts are estimates, at four bytes a token.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import hashlib
import json
import random
import re
import signal
import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
FAIL_KINDS = ("429", "500", "reset", "error-body", "empty")
MAX_BODY_BYTES = 256 * 2**20

Json = dict[str, Any]


@dataclass(frozen=True)
class Options:
    """The command-line flags."""

    port: int
    latency_ms: float
    reply: str
    replies: list[str]
    fail_rate: float
    fail_kind: tuple[str, ...]
    retry_after: int
    max_concurrent: int
    seed: int


@dataclass
class Stats:
    """Counters for the chat completions endpoint."""

    requests: int = 0
    successes: int = 0
    peak_concurrency: int = 0
    bytes_received: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    asked: set[bytes] = field(default_factory=set)
    answered: set[bytes] = field(default_factory=set)

    def to_json(self) -> Json:
        return {
            "requests": self.requests,
            "successes": self.successes,
            "distinct_prompts": len(self.asked),
            "duplicate_successful_prompts": self.successes - len(self.answered),
            "peak_concurrency": self.peak_concurrency,
            "bytes_received": self.bytes_received,
            "failures": dict(self.failures),
        }


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: bytes
    keep_alive: bool


def response(status: int, body: bytes, content_type: str, headers: str = "") -> bytes:
    head = (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    )
    return head.encode() + body


def json_response(payload: Json, status: int = 200, headers: str = "") -> bytes:
    return response(status, json.dumps(payload).encode(), "application/json", headers)


def error_response(code: int, message: str, *, status: int = 0, headers: str = "") -> bytes:
    """An OpenAI-style error. The HTTP status is `code` unless given."""
    error = {"message": message, "type": HTTPStatus(code).name.lower(), "code": code}
    return json_response({"error": error}, status or code, headers)


def sse_events(envelope: Json, text: str, usage: Json) -> Iterator[str]:
    """A streamed completion: the role, one event a word, the stop, then usage."""
    chunk = {**envelope, "object": "chat.completion.chunk"}
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": word} for word in re.findall(r"\s*\S+|\s+", text)]
    for delta in [*deltas, {}]:
        choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
        yield json.dumps({**chunk, "choices": [choice]})
    yield json.dumps({**chunk, "choices": [], "usage": usage})
    yield "[DONE]"


def completion(payload: Json, text: str, prompt_tokens: int, serial: int) -> bytes:
    envelope = {
        "id": f"chatcmpl-{serial}",
        "created": int(time.time()),
        "model": payload.get("model", "mock"),
    }
    completion_tokens = (len(text.encode()) + 3) // 4
    usage = {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": completion_tokens,
        "total_tokens": prompt_tokens + completion_tokens,
    }
    if payload.get("stream"):
        body = "".join(f"data: {event}\n\n" for event in sse_events(envelope, text, usage))
        return response(200, body.encode(), "text/event-stream")
    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return json_response({**envelope, "object": "chat.completion", "choices": [choice], "usage": usage})


def checked_size(size: int, already_read: int = 0) -> int:
    if not 0 <= size <= MAX_BODY_BYTES - already_read:
        raise ValueError(f"body size must be between 0 and {MAX_BODY_BYTES} bytes")
    return size


async def read_chunked(reader: asyncio.StreamReader) -> bytes:
    body = bytearray()
    while size := int((await reader.readuntil(b"\r\n")).partition(b";")[0], 16):
        body += await reader.readexactly(checked_size(size, len(body)))
        await reader.readexactly(2)
    while await reader.readuntil(b"\r\n") != b"\r\n":  # skip trailers
        pass
    return bytes(body)


async def read_request(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Request:
    """Read one HTTP/1.x request. Raises ValueError if it is malformed."""
    head = await reader.readuntil(b"\r\n\r\n")
    start, *lines = head[:-4].decode("latin-1").split("\r\n")
    method, target, version = start.split(" ")
    pairs = (line.lower().partition(":") for line in lines)
    headers = {name: value.strip() for name, _, value in pairs}
    if headers.get("expect") == "100-continue":
        writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if headers.get("transfer-encoding") == "chunked":
        body = await read_chunked(reader)
    else:
        body = await reader.readexactly(checked_size(int(headers.get("content-length", 0))))
    keep_alive = version == "HTTP/1.1" and headers.get("connection") != "close"
    return Request(method, target.partition("?")[0], body, keep_alive)


def reset_connection(writer: asyncio.StreamWriter) -> None:
    """Close with a TCP RST instead of a FIN."""
    with contextlib.suppress(OSError):  # the client may have closed it already
        linger = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()


class MockServer:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.stats = Stats()
        self.random = random.Random(options.seed)
        self.in_flight = 0

    async def handle(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serve one connection until either side closes it."""
        try:
            while True:
                request = await read_request(reader, writer)
                reply = await self.route(request)
                if reply is None:
                    reset_connection(writer)
                    return
                writer.write(reply)
                await writer.drain()
                if not request.keep_alive:
                    return
        except (ValueError, asyncio.LimitOverrunError) as error:
            writer.write(error_response(400, f"Malformed request: {error}"))
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass  # the client left, or the server is stopping
        finally:
            writer.close()

    async def route(self, request: Request) -> bytes | None:
        """The bytes to send, or None to reset the connection."""
        match request.method, request.path:
            case "POST", "/v1/chat/completions":
                return await self.chat(request.body)
            case "GET", "/v1/models":
                model = {"id": "mock", "object": "model", "created": 0, "owned_by": "mock"}
                return json_response({"object": "list", "data": [model]})
            case "GET", "/stats":
                return json_response(self.stats.to_json())
            case "POST", "/stats/reset":
                self.stats = Stats()
                self.random.seed(self.options.seed)
                return json_response(self.stats.to_json())
            case _:
                return error_response(404, f"No route for {request.method} {request.path}")

    async def chat(self, body: bytes) -> bytes | None:
        options, stats = self.options, self.stats
        stats.requests += 1
        stats.bytes_received += len(body)
        serial = stats.requests
        try:
            payload = json.loads(body)
            prompt = json.dumps([payload["messages"], payload.get("model")]).encode()
        except (ValueError, KeyError, TypeError):
            stats.failures["bad-request"] += 1
            return error_response(400, "Expected a JSON object with 'messages'")
        digest, prompt_tokens = hashlib.sha256(prompt).digest(), len(prompt) // 4
        stats.asked.add(digest)

        if 0 < options.max_concurrent <= self.in_flight:
            stats.failures["over-limit"] += 1
            return self.rate_limited()
        failure = None
        if self.random.random() < options.fail_rate:
            failure = self.random.choice(options.fail_kind)
        if failure != "429":  # a rate limiter answers at once
            await self.work(stats)

        if failure is None:
            stats.successes += 1
            stats.answered.add(digest)
            text = options.replies[serial % len(options.replies)] if options.replies else options.reply
            return completion(payload, text, prompt_tokens, serial)
        stats.failures[failure] += 1
        match failure:
            case "429":
                return self.rate_limited()
            case "500":
                return error_response(500, "Injected server error")
            case "error-body":
                return error_response(502, "Injected upstream error", status=200)
            case "empty":
                return completion(payload, "", prompt_tokens, serial)
            case _:
                return None

    async def work(self, stats: Stats) -> None:
        """Hold a concurrency slot for the configured latency."""
        self.in_flight += 1
        stats.peak_concurrency = max(stats.peak_concurrency, self.in_flight)
        try:
            await asyncio.sleep(self.options.latency_ms / 1000)
        finally:
            self.in_flight -= 1

    def rate_limited(self) -> bytes:
        headers = f"Retry-After: {self.options.retry_after}\r\n"
        return error_response(429, "Rate limit reached", headers=headers)


async def serve(options: Options) -> None:
    """Run until SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(signum, stop.set)
    try:
        server = await asyncio.start_server(
            MockServer(options).handle, HOST, options.port, backlog=4096, limit=2**20
        )
    except OSError as error:
        raise SystemExit(f"cannot listen on {HOST}:{options.port}: {error}") from error
    print(f"http://{HOST}:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await stop.wait()
    server.close()


def fail_kinds(text: str) -> tuple[str, ...]:
    kinds = tuple(text.split(","))
    if not set(kinds) <= set(FAIL_KINDS):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(FAIL_KINDS)}")
    return kinds


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--port", type=int, default=0, help="0 picks a free port (default)")
    add("--latency-ms", type=float, default=0, help="delay before each answer")
    add("--reply", default="A", metavar="TEXT", help="the answer to every prompt (default A)")
    add(
        "--replies",
        type=lambda name: json.loads(Path(name).read_bytes()),
        default=[],
        metavar="FILE",
        help="a JSON list of answers to give in turn, in place of --reply",
    )
    add("--fail-rate", type=float, default=0, help="share of requests that fail, 0 to 1")
    add(
        "--fail-kind",
        type=fail_kinds,
        default=("500",),
        metavar="KIND[,KIND...]",
        help=f"drawn evenly from those given: {', '.join(FAIL_KINDS)} (default 500)",
    )
    add("--retry-after", type=int, default=1, help="Retry-After seconds on a 429 (default 1)")
    add("--max-concurrent", type=int, default=0, help="answer 429 above this (0: no limit)")
    add("--seed", type=int, default=0, help="seed for the sequence of failures")
    options = Options(**vars(parser.parse_args()))
    if not 0 <= options.port <= 65535:
        parser.error("--port must be between 0 and 65535")
    if not 0 <= options.fail_rate <= 1:
        parser.error("--fail-rate must be between 0 and 1")
    if min(options.latency_ms, options.retry_after, options.max_concurrent) < 0:
        parser.error("--latency-ms, --retry-after and --max-concurrent must not be negative")
    return options


if __name__ == "__main__":
    asyncio.run(serve(parse_options()))
