"""What every model behind an HTTP API has: an address, a key and a price."""

import re
from functools import cached_property
from typing import Annotated, Self
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from evalkit.errors import ConfigError
from evalkit.models.cache_keys import cache_name
from evalkit.models.pricing import Price
from evalkit.models.services import AZURE, Service, azure_url
from evalkit.secrets import read_token, refuse_written_secrets
from evalkit.secrets.request_variables import RequestVariables
from evalkit.settings import Component, RunningOnly
from evalkit.text.templates import render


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

    model_config = ConfigDict(serialize_by_alias=True)

    name: str
    """The model's name, as its provider knows it."""
    base_url: BaseUrl | None = None
    """The address of the server."""
    api_key_env: RunningOnly[str | None] = None
    """The name of the environment variable that holds the key; null sends no key."""
    price: RunningOnly[Price | None] = None
    """What the model costs, where that is not known or is not the list price."""
    # The aliases leave the names to subclasses, which give their own `headers`.
    extra_headers: dict[str, str] | None = Field(None, alias="headers")
    """Headers added to every request; write a secret as `{{ env.NAME }}`."""
    extra_query: dict[str, str] | None = Field(None, alias="query")
    """Query parameters added to every request; write a secret as `{{ env.NAME }}`."""

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        refuse_written_secrets([self.extra_headers, self.extra_query], "", "write {{ env.NAME }} here")
        return self

    @property
    def service(self) -> Service | None:
        """The provider whose usual address and key stand in for those that are not set."""
        return None

    @cached_property
    def _given_url(self) -> str:
        if self.base_url or self.service is None:
            return self.base_url or ""
        try:
            return (url := self.service.default_url()) and check_url(url)
        except ValueError as error:
            raise ConfigError(f"{self.service.url_variable}: {error}.") from None

    @cached_property
    def url(self) -> str:
        """The address that routes are added to, without any query. "" if there is none."""
        url = self._given_url.partition("?")[0].rstrip("/")
        if url and self.service is AZURE:
            if not self.base_url:  # the variable serves every model, so a deployment in it cannot count
                url = url.partition("/deployments/")[0]
            return azure_url(url, self.name, self._query_templates.get("api-version"))
        return url

    @property
    def _query_templates(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self._given_url).query)) | (self.extra_query or {})

    @cached_property
    def _variables(self) -> RequestVariables:
        return RequestVariables("", [self.extra_headers, self._query_templates], self.name)

    def _filled(self, templates: dict[str, str], where: str) -> dict[str, str]:
        values = {"env": self._variables.values}
        return {name: render(text, values, f"{self.name}'s {where}") for name, text in templates.items()}

    @cached_property
    def _query(self) -> str:
        return urlencode(self._filled(self._query_templates, "query"), quote_via=quote)

    def address(self, route: str) -> str:
        """The whole URL of a route, such as `/chat/completions`, with the user's `query`."""
        return self.with_query(self.url + route)

    def with_query(self, url: str) -> str:
        return f"{url}{'&' if '?' in url else '?'}{self._query}" if self._query else url

    @cached_property
    def destination(self) -> str:
        """Its URL, with whatever else in the URL or the environment may choose who answers. It holds no key."""
        choices = self._variables.fingerprinted(self.extra_headers or ())
        choices |= dict(parse_qsl(urlsplit(self._given_url).query))
        return f"{self.url}?{urlencode(sorted(choices.items()))}" if choices else self.url

    @property
    def key_variable(self) -> str | None:
        """The variable that holds its key."""
        if self.service and self.api_key_env in self.service.key_variables[:1]:
            return self.service.key_variable()
        return self.api_key_env

    def read_api_key(self) -> str:
        """The key that `api_key_env` names, or "" if it names none. It is masked in all output from then on."""
        return read_token(self.key_variable, self.name) if self.key_variable else ""

    @cached_property
    def headers(self) -> dict[str, str]:
        """The protocol's headers. Raises `ConfigError` if the key is missing."""
        headers, key = {"Content-Type": "application/json"}, self.read_api_key()
        if key and self.service and self.service.key_header:
            headers[self.service.key_header] = key
        elif key:
            headers["Authorization"] = f"Bearer {key}"
        return headers

    @cached_property
    def request_headers(self) -> dict[str, str]:
        """The headers of every request: the protocol's, and the user's in place of any of the same name."""
        added = self._filled(self.extra_headers or {}, "headers")
        for name, value in added.items():
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (value.isascii() and value.isprintable()):
                raise ConfigError(
                    f"{self.name}: the header '{name}' holds a character that no header can. Use plain ASCII."
                )
        replaced = {name.lower() for name in added}
        return {name: value for name, value in self.headers.items() if name.lower() not in replaced} | added

    def check_request(self) -> None:
        """Raise `ConfigError` if its key, or a variable in its `headers` or `query`, is missing."""
        _ = self.request_headers, self._query

    @cached_property
    def cache(self) -> str:
        """The name of its reply cache."""
        return self.cache_with()

    def cache_with(self, **changes: object) -> str:
        """The name that its reply cache has with some settings changed."""
        return cache_name(self.destination, self.model_dump(mode="json", exclude_none=True) | changes)
