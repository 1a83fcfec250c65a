"""A signed-in connection to one server."""

from typing import Any

from evalkit.calls import CallError, Calls, Response, Wire
from evalkit.systems.surfsense.auth import Tokens
from evalkit.systems.surfsense.dialects import SEARCH_SPACES, WORKSPACES, Dialect


class Client:
    def __init__(self, base_url: str, dialect: Dialect, calls: Calls) -> None:
        self.base_url, self.dialect, self.calls = base_url, dialect, calls
        self.api = f"{base_url}/api/v1"
        self.tokens = Tokens(base_url)

    @classmethod
    async def connect(cls, base_url: str, calls: Calls) -> "Client":
        async def detect(wire: Wire) -> Dialect:
            for dialect in (WORKSPACES, SEARCH_SPACES):
                response = await wire.request("GET", f"{base_url}/api/v1/{dialect.spaces}")
                if response.status == 401:
                    return dialect
                if response.status >= 500 or response.status == 429:
                    raise response.error()
            raise CallError("It is not a SurfSense backend. Check SURFSENSE_API_BASE.", "stop")

        return cls(base_url, await calls.require(base_url, detect), calls)

    async def send(self, wire: Wire, method: str, path: str, **options: Any) -> Response:
        """One attempt, and a second with a new token if the first has expired."""
        url, tokens = self.api + path, self.tokens
        if not tokens.access:
            await tokens.renew(wire, self.dialect, "")
        for renewals_left in (2, 1, 0):  # the shared cache may hold a newer token that has expired too
            token = tokens.access
            response = await wire.request(
                method, url, headers={"Authorization": f"Bearer {token}"}, **options
            )
            if response.status != 401 or not renewals_left:
                break
            await tokens.renew(wire, self.dialect, token)
        return response

    async def ask(self, method: str, path: str, *, absent: int | None = None, **options: Any) -> Any:
        """A free call's JSON, with retries; None on the status `absent`. Raises `CallError`."""

        async def attempt(wire: Wire) -> Any:
            response = await self.send(wire, method, path, **options)
            return None if response.status == absent else response.checked().json()

        return await self.calls.retry(self.api, attempt)
