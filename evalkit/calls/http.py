"""HTTP, with every transport fault turned into a `CallError`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from ssl import SSLContext
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies

import httpx
import msgspec

from evalkit.calls.connection_faults import connection_fault, proxy_refusal, tls_context
from evalkit.calls.retry import CallError, action_for, retry_after, wait_in_body
from evalkit.secrets import redact
from evalkit.text.json_in_text import without_half_characters

if TYPE_CHECKING:
    from aiohttp import ClientSession
    from yarl import URL

MAX_RESPONSE_BYTES = 32 * 2**20
_CONNECT_TIMEOUT_S = 20.0  # the caller's deadline covers the rest
_parse_url = lru_cache(maxsize=64)(httpx.URL)


@dataclass(slots=True)
class Response:
    """An HTTP response, read whole. Secrets in it are not masked until it is saved or shown."""

    status: int
    headers: httpx.Headers
    text: str
    content: bytes = b""
    arrivals: Sequence[tuple[int, float]] = ()  # the bytes that had come, by each time since it was sent

    def __post_init__(self) -> None:
        self.content = self.content or self.text.encode()

    def json(self) -> Any:
        return parse_json(self.text, self.status)

    def excerpt(self) -> str:
        """The start of the body, for a message. It is masked first, so that the cut cannot halve a secret."""
        return redact(self.text).strip()[:200]

    def error(self) -> CallError:
        """The response as a failed attempt, classed by its status."""
        return CallError(
            f"HTTP {self.status}: {self.text}",
            action_for(self.status),
            status=self.status,
            retry_after=retry_after(self.headers) or wait_in_body(self.text[:10_000]),
        )

    def checked(self) -> "Response":
        """Return the response, or raise `CallError` if its status is not a success."""
        if self.status >= 300:
            raise self.error()
        return self


def parse_json(text: str, status: int = 200) -> Any:
    """Decode a response's JSON, or raise `CallError`."""
    try:
        return msgspec.json.decode(
            without_half_characters(text) if "\\ud" in text or "\\uD" in text else text
        )
    except msgspec.DecodeError:
        reason = f"HTTP {status}, but the body is not JSON: {redact(text).strip()[:200]!r}"
        raise CallError(reason, maybe_billed=status < 300, unusable=status < 300) from None
    except RecursionError:
        raise CallError("The response is nested too deeply to read.", "fail", maybe_billed=True) from None


@lru_cache(maxsize=64)
def _address(url: str) -> "URL":
    """The URL for aiohttp, escaped by httpx's rules, which leave what is escaped already as it is."""
    from yarl import URL

    return URL(str(_parse_url(url)), encoded=True)


def _encoded(method: str, url: str, options: dict[str, Any]) -> tuple["URL", Any, Any]:
    """A request's address, headers and body, from the options of `httpx.Request`."""
    headers, content = options.get("headers"), options.get("content")
    if options.keys() == {"headers", "content"} and isinstance(headers, dict) and isinstance(content, bytes):
        return _address(url), headers, content or None
    request = httpx.Request(method, _parse_url(url), **options)
    request.headers.pop("transfer-encoding", None)  # aiohttp sets it for a stream
    try:
        body: Any = request.content or None
    except httpx.RequestNotRead:
        body = request.stream
    return _address(str(request.url)), request.headers, body


def _decoded(body: bytearray, charset: str | None) -> str:
    try:
        return body.decode(charset or "utf-8", "replace")
    except LookupError:
        return body.decode("utf-8", "replace")


class HttpClient:
    """Sends HTTP requests, with no retries. It uses aiohttp, since httpx is slow with many calls at once."""

    @cached_property
    def _session(self) -> "ClientSession":
        import aiohttp

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT_S, sock_connect=_CONNECT_TIMEOUT_S),
            trust_env=self._has_proxy,  # looking for a proxy costs time on every call
        )

    @cached_property
    def _has_proxy(self) -> bool:
        return bool(getproxies().keys() - {"no"})

    @cached_property
    def _tls(self) -> SSLContext:
        return tls_context()

    async def request(
        self,
        method: str,
        url: str,
        *,
        until: Callable[[bytearray], bool] | None = None,
        most_bytes: int = MAX_RESPONSE_BYTES,
        **options: Any,
    ) -> Response:
        """Send one request. `options` are those of `httpx.Request`.

        Reading ends early once `until(body)` is true.
        """
        import aiohttp

        session, body, arrivals = self._session, bytearray(), []
        try:
            address, headers, content = _encoded(method, url, options)
            tls = self._tls if address.scheme == "https" or self._has_proxy else True
            started = time.perf_counter()
            async with session.request(
                method, address, headers=headers, data=content, allow_redirects=False, ssl=tls
            ) as response:
                while part := await response.content.readany():
                    body += part
                    arrivals.append((len(body), time.perf_counter() - started))
                    if len(body) > most_bytes:
                        reason = f"The response went past {most_bytes >> 20} MB."
                        raise CallError(reason, "fail", maybe_billed=True)
                    if until and until(body):
                        break
        except (httpx.InvalidURL, aiohttp.InvalidUrlClientError, aiohttp.NonHttpUrlClientError) as error:
            raise CallError(
                f"Not a usable URL ({error}). It starts with http:// or https://.", "stop"
            ) from None
        except (aiohttp.ClientError, OSError) as error:
            raise connection_fault(error, url) from None
        if response.status == 407:
            raise CallError(proxy_refusal(url, 407), "stop")
        text = _decoded(body, response.charset)
        return Response(response.status, httpx.Headers(response.raw_headers), text, bytes(body), arrivals)

    async def close(self) -> None:
        if "_session" in self.__dict__:
            await self._session.close()
