"""What every model behind an HTTP API has: an address, a key and a price."""

from functools import cached_property
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from evalkit.models.cache_keys import cache_name
from evalkit.models.pricing import Price
from evalkit.secrets import read_token, refuse_written_secrets
from evalkit.settings import Component, RunningOnly


def check_url(url: str) -> str:
    """Return a base URL without its final slash. Raises ValueError if it is none, or holds a secret."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it must start with http:// or https://, then a host")
    refuse_written_secrets(None, url, "name its variable with api_key_env")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(check_url)]


class Remote(Component):
    """The settings shared by chat models, embedders and rerankers."""

    name: str
    base_url: BaseUrl | None = None
    api_key_env: RunningOnly[str | None] = None
    price: RunningOnly[Price | None] = None

    @cached_property
    def url(self) -> str:
        return self.base_url or ""

    def read_api_key(self) -> str:
        """The key that `api_key_env` names, or "" if it names none. It is masked in all output from then on."""
        return read_token(self.api_key_env, self.name) if self.api_key_env else ""

    @cached_property
    def headers(self) -> dict[str, str]:
        """The headers of every request. Raises `ConfigError` if the key is missing."""
        key = self.read_api_key()
        return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    @cached_property
    def cache(self) -> str:
        """The name of its reply cache."""
        return self.cache_with()

    def cache_with(self, **changes: object) -> str:
        """The name that its reply cache has with some settings changed."""
        return cache_name(self.url, self.model_dump(mode="json", exclude_none=True) | changes)
