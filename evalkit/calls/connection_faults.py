"""Naming the cause of a request that got no response: a certificate, a proxy, or the connection itself."""

import re
import ssl
from collections.abc import Iterator
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx

from evalkit.calls.retry import Action, CallError
from evalkit.errors import ConfigError

_TLS_SETTING = re.compile(r" ssl:(?:<.*?>|\w+)")  # aiohttp's message has it, and it tells a user nothing


def tls_context() -> ssl.SSLContext:
    """The settings for HTTPS, which trust SSL_CERT_FILE or SSL_CERT_DIR if one is set."""
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise ConfigError(
            f"SSL_CERT_FILE must name a file of certificates in PEM format, and cannot be read as one: {error}"
        ) from None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _proxy_for(url: str) -> str | None:
    """The proxy's address and variable, without any password."""
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.hostname or ""):
        return None
    return f"the proxy at {proxy.rpartition('@')[2]} ({parts.scheme.upper()}_PROXY)"


def proxy_refusal(url: str, status: int) -> str:
    """What to say when a proxy will not pass a request on."""
    fix = "Give it your user name and password" if status == 407 else "Have it allow the host"
    return (
        f"HTTP {status} from {_proxy_for(url) or 'a proxy'}, which does not pass the request on. "
        f"{fix}, or add the host to NO_PROXY."
    )


def connection_fault(error: Exception, url: str) -> CallError:
    """The error of a request that ended without a whole response."""
    from aiohttp import ClientConnectorError, ClientHttpProxyError, ConnectionTimeoutError

    causes = list(_causes(error))
    if untrusted := next((c for c in causes if isinstance(c, ssl.SSLCertVerificationError)), None):
        return CallError(
            f"The server's certificate cannot be verified ({getattr(untrusted, 'verify_message', untrusted)}). If "
            "your organisation or its proxy signs its own, set SSL_CERT_FILE to that authority's certificate.",
            "stop",
            unreachable=True,
        )
    if refusal := next((c for c in causes if isinstance(c, ClientHttpProxyError)), None):
        action: Action = "stop" if refusal.status < 500 else "retry"
        return CallError(proxy_refusal(url, refusal.status), action, unreachable=True)
    reason = _TLS_SETTING.sub("", f"{type(error).__name__}: {error}")
    never_connected = isinstance(
        error,
        ClientConnectorError
        | ConnectionTimeoutError
        | httpx.ConnectError
        | httpx.ConnectTimeout
        | httpx.ProxyError,
    )
    if proxy := _proxy_for(url):
        reason = (
            f"The request went through {proxy}, and failed. Check that, or add the host to NO_PROXY. {reason}"
        )
    return CallError(reason, unreachable=never_connected, lost=not never_connected)
