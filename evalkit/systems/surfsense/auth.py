"""Tokens, shared by all of a user's jobs: logins are rate-limited, and a refresh token works once."""

import asyncio
import os
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from evalkit.calls import CallError, HttpClient, Response
from evalkit.errors import ConfigError
from evalkit.secrets import read_secret, read_token, remember
from evalkit.store.files import digest, locked, read_json, staged, write_json
from evalkit.systems.surfsense.dialects import Dialect

_LOGIN_WINDOW_S = 62  # on the older server, any attempt inside the minute starts it again


def private_folder() -> Path:
    """The folder for tokens, outside the project and readable only by this user."""
    folder = user_cache_path("evalkit") / "surfsense"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


class Tokens:
    """One user's tokens for one server, from the environment or from signing in."""

    def __init__(self, base_url: str) -> None:
        self._base_url = base_url
        self._email, self._password, self._issued = os.environ.get("SURFSENSE_USER_EMAIL", "").strip(), "", {}
        if os.environ.get("SURFSENSE_JWT"):
            self._issued["access_token"] = read_token("SURFSENSE_JWT", "SurfSense")
            self._issued["refresh_token"] = remember(os.environ.get("SURFSENSE_REFRESH_TOKEN", "").strip())
        elif not self._email:
            raise ConfigError(
                "SurfSense needs SURFSENSE_USER_EMAIL and SURFSENSE_USER_PASSWORD, or a token in SURFSENSE_JWT. "
                "Set them in the environment or in .env."
            )
        else:
            self._password = read_secret("SURFSENSE_USER_PASSWORD", "SurfSense")
        self.account = digest(base_url, self._issued.get("access_token") or self._email)
        self.access = ""
        self._lock = asyncio.Lock()

    @property
    def is_personal(self) -> bool:
        return self._issued.get("access_token", "").startswith("ss_pat_")

    async def renew(self, http: HttpClient, dialect: Dialect, refused: str) -> None:
        """Replace the token `refused`, unless another call or job already has."""
        async with self._lock:
            if self.access != refused:
                return
            cache = private_folder() / f"{self.account}.json"
            async with locked(cache.with_suffix(".lock")):
                pair = read_json(cache) if cache.exists() else self._issued
                if pair.get("access_token", refused) == refused:
                    pair = await self._refresh(http, pair) or await self._log_in(http, dialect)
                    with staged(cache) as draft:
                        write_json(draft, pair)
                        draft.chmod(0o600)
            remember(pair.get("refresh_token", ""))
            self.access = remember(pair["access_token"])

    async def _post(self, http: HttpClient, path: str, **options: Any) -> Response:
        return await http.request("POST", self._base_url + path, **options)

    async def _refresh(self, http: HttpClient, pair: dict[str, str]) -> dict[str, str] | None:
        if not pair.get("refresh_token"):
            return None
        response = await self._post(http, "/auth/jwt/refresh", json={"refresh_token": pair["refresh_token"]})
        return None if response.status in (400, 401) else _pair(response, pair["refresh_token"])

    async def _log_in(self, http: HttpClient, dialect: Dialect) -> dict[str, str]:
        if not self._password:
            raise CallError(
                "SURFSENSE_JWT is expired or invalid, and cannot be refreshed. Set a new one.", "stop"
            )
        response = await self._post(http, dialect.login, **dialect.credentials(self._email, self._password))
        if response.status == 429:
            raise CallError("Too many logins in one minute.", status=429, retry_after=_LOGIN_WINDOW_S)
        if 400 <= response.status < 500:
            fix = (
                "Check the email and password" if response.status == 400 else "Use a token, in SURFSENSE_JWT"
            )
            raise CallError(f"The login was refused. {fix}. HTTP {response.status}: {response.text}", "stop")
        return _pair(response, "")


def _pair(response: Response, earlier_refresh: str) -> dict[str, str]:
    body = response.checked().json()
    if not body.get("access_token"):
        raise CallError("The server signed us in without giving a token. Use one in SURFSENSE_JWT.", "stop")
    return {
        "access_token": body["access_token"],
        "refresh_token": body.get("refresh_token") or earlier_refresh,
    }
