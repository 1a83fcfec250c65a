"""HTTP, with every transport fault turned into a `CallError`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies

import httpx
import msgspec

from evalkit.calls.retry import CallError, action_for, retry_after
from evalkit.secrets import redact

if TYPE_CHECKING:
    from httpx_aiohttp import AiohttpTransport

MAX_RESPONSE_BYTES = 32 * 2**20
_EXTENSIONS = {"timeout": {"connect": 20.0}}  # the caller's deadline covers the rest
_parse_url = lru_cache(maxsize=64)(httpx.URL)


@dataclass(slots=True)
class Response:
    """An HTTP response, read whole."""

    status: int
    headers: httpx.Headers
    text: str

    def json(self) -> Any:
        return parse_json(self.text, self.status)

    def events(self) -> Iterator[tuple[str, str]]:
        """The name and data of each server-sent event."""
        for frame in self.text.replace("\r\n", "\n").split("\n\n"):
            fields = [line.partition(":") for line in frame.split("\n")]
            data = [value.removeprefix(" ") for field, _, value in fields if field == "data"]
            if data:
                name = next((value.strip() for field, _, value in fields if field == "event"), "message")
                yield name, "\n".join(data)

    def error(self) -> CallError:
        """The response as a failed attempt, classed by its status."""
        return CallError(
            f"HTTP {self.status}: {self.text}",
            action_for(self.status),
            status=self.status,
            retry_after=retry_after(self.headers),
        )

    def checked(self) -> "Response":
        """Return the response, or raise `CallError` if its status is not a success."""
        if self.status >= 300:
            raise self.error()
        return self


def parse_json(text: str, status: int = 200) -> Any:
    """Decode a response's JSON, or raise `CallError`."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        reason = f"HTTP {status}, but the body is not JSON: {text.strip()[:200]!r}"
        raise CallError(reason, maybe_billed=True) from None
    except RecursionError:
        raise CallError("The response is nested too deeply to read.", "fail") from None


class HttpClient:
    """Sends HTTP requests, with no retries. It uses aiohttp's pool, since httpx's is slow with many calls at once."""

    @cached_property
    def _transport(self) -> "AiohttpTransport":
        import aiohttp
        from httpx_aiohttp import AiohttpTransport

        session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=httpx.create_ssl_context()),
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
        masked: bool = True,
        **options: Any,
    ) -> Response:
        """Send one request. `options` are those of `httpx.Request`.

        Reading ends early once `until(body)` is true. Secrets in the response are hidden if it is `masked`.
        """
        from aiohttp import ClientConnectorError, ClientError

        body = bytearray()
        try:
            request = httpx.Request(method, _parse_url(url), extensions=_EXTENSIONS, **options)
            response = await self._transport.handle_async_request(request)
            try:
                async for part in response.aiter_bytes():
                    body += part
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise CallError(f"The response went past {MAX_RESPONSE_BYTES >> 20} MB.", "fail")
                    if until and until(body):
                        break
            finally:
                await response.aclose()
        except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
            raise CallError(
                f"Not a usable URL ({error}). It starts with http:// or https://.", "stop"
            ) from None
        except (httpx.HTTPError, ClientError, OSError) as error:
            refused = isinstance(error, httpx.ConnectTimeout) or isinstance(
                error.__cause__, ClientConnectorError
            )
            reason = f"{type(error).__name__}: {error}"
            raise CallError(reason, unreachable=refused, maybe_billed=not refused) from None
        text = body.decode(response.encoding or "utf-8", "replace")
        return Response(response.status_code, response.headers, redact(text) if masked else text)

    async def close(self) -> None:
        if "_transport" in self.__dict__:
            await self._transport.aclose()
