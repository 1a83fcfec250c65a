"""What every model behind an HTTP API has: an address, a key and a price."""

from functools import cached_property
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from evalkit.models.catalogue import Price
from evalkit.secrets import read_token, refuse_written_secrets
from evalkit.settings import Component
from evalkit.store.files import digest


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it must start with http:// or https://, then a host")
    refuse_written_secrets(None, url, "name its variable with api_key_env")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(check_url)]


class Remote(Component):
    name: str
    base_url: BaseUrl | None = None
    api_key_env: str | None = None
    price: Price | None = None

    @cached_property
    def url(self) -> str:
        return self.base_url or ""

    @cached_property
    def headers(self) -> dict[str, str]:
        key = self.api_key_env and read_token(self.api_key_env, self.name)
        return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    @cached_property
    def shelf(self) -> str:
        """A digest of every setting, less those that cannot change a reply."""
        return self._shelf_with()

    def _shelf_with(self, **settings: object) -> str:
        unrelated = {"base_url", "api_key_env", "price", "modalities", "prompt_cache", "context_tokens"}
        return digest(self.url, self.model_dump(mode="json", exclude=unrelated, exclude_none=True) | settings)
