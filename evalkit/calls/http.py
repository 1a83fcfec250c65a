"""HTTP, with every transport fault turned into a `CallError`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies

import httpx
import msgspec

from evalkit.calls.connection_faults import connection_fault, proxy_refusal, tls_context
from evalkit.calls.retry import CallError, action_for, retry_after, wait_in_body
from evalkit.secrets import redact
from evalkit.text.json_in_text import without_half_characters

if TYPE_CHECKING:
    from httpx_aiohttp import AiohttpTransport

MAX_RESPONSE_BYTES = 32 * 2**20
_EXTENSIONS = {"timeout": {"connect": 20.0}}  # the caller's deadline covers the rest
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


class HttpClient:
    """Sends HTTP requests, with no retries. It uses aiohttp's pool, since httpx's is slow with many calls at once."""

    @cached_property
    def _transport(self) -> "AiohttpTransport":
        import aiohttp
        from httpx_aiohttp import AiohttpTransport

        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_context()),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=bool(getproxies().keys() - {"no"}),  # looking for a proxy costs time on every call
        )
        return AiohttpTransport(client=session, verify=False)  # the session brings its own TLS settings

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
        from aiohttp import ClientError

        body, arrivals, started = bytearray(), [], time.perf_counter()
        try:
            request = httpx.Request(method, _parse_url(url), extensions=_EXTENSIONS, **options)
            response = await self._transport.handle_async_request(request)
            try:
                async for part in response.aiter_bytes():
                    body += part
                    arrivals.append((len(body), time.perf_counter() - started))
                    if len(body) > most_bytes:
                        reason = f"The response went past {most_bytes >> 20} MB."
                        raise CallError(reason, "fail", maybe_billed=True)
                    if until and until(body):
                        break
            finally:
                await response.aclose()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise CallError(
                f"Not a usable URL ({error}). It starts with http:// or https://.", "stop"
            ) from None
        except (httpx.HTTPError, ClientError, OSError) as error:
            raise connection_fault(error, url) from None
        if response.status_code == 407:
            raise CallError(proxy_refusal(url, 407), "stop")
        text = body.decode(response.encoding or "utf-8", "replace")
        return Response(response.status_code, response.headers, text, bytes(body), arrivals)

    async def close(self) -> None:
        if "_transport" in self.__dict__:
            await self._transport.aclose()
