"""A signed-in connection to one server."""

from typing import Any

from evalkit.calls import CallError, HttpClient, Response, Session
from evalkit.systems.surfsense.auth import Tokens
from evalkit.systems.surfsense.dialects import SEARCH_SPACES, WORKSPACES, Dialect


class Client:
    """Sends requests to one SurfSense server, with a token that it renews as needed."""

    def __init__(self, base_url: str, dialect: Dialect, session: Session) -> None:
        self.base_url, self.dialect, self.session = base_url, dialect, session
        self.api = f"{base_url}/api/v1"
        self.tokens = Tokens(base_url)

    @classmethod
    async def connect(cls, base_url: str, session: Session) -> "Client":
        """Find out which dialect the server speaks, and return a client for it."""

        async def detect(http: HttpClient) -> Dialect:
            for dialect in (WORKSPACES, SEARCH_SPACES):
                response = await http.request("GET", f"{base_url}/api/v1/{dialect.spaces}")
                if response.status == 401:
                    return dialect
                if response.status >= 500 or response.status == 429:
                    raise response.error()
            raise CallError("It is not a SurfSense backend. Check SURFSENSE_API_BASE.", "stop")

        return cls(base_url, await session.retry_or_stop(base_url, detect), session)

    async def send(self, http: HttpClient, method: str, path: str, **options: Any) -> Response:
        """One attempt, and a second with a new token if the first has expired."""
        url, tokens = self.api + path, self.tokens
        if not tokens.access:
            await tokens.renew(http, self.dialect, "")
        for renewals_left in (2, 1, 0):  # the shared cache may hold a newer token that has expired too
            token = tokens.access
            response = await http.request(
                method, url, headers={"Authorization": f"Bearer {token}"}, **options
            )
            if response.status != 401 or not renewals_left:
                break
            await tokens.renew(http, self.dialect, token)
        return response

    async def ask(self, method: str, path: str, *, absent: int | None = None, **options: Any) -> Any:
        """A free call's JSON, with retries; None on the status `absent`. Raises `CallError`."""

        async def attempt(http: HttpClient) -> Any:
            response = await self.send(http, method, path, **options)
            return None if response.status == absent else response.checked().json()

        return await self.session.retry(self.api, attempt)
