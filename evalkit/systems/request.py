"""An HTTP request as templates. A question's text goes in as a value, whatever it holds."""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
import jinja2
import msgspec
from pydantic import model_validator

from evalkit.calls import CallError, HttpClient, Response
from evalkit.errors import ConfigError
from evalkit.secrets import SECRET_NAME, named_strings, read_secret, refuse_written_secrets
from evalkit.systems.mapping import ResponseMapping
from evalkit.text.cells import as_text
from evalkit.text.templates import ENVIRONMENT, render, template_error

_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_VARIABLE = re.compile(r"""\benv(?:\.|\[["'])(\w+)""")
_DONE = re.compile(rb"(?:^|\n)data: ?\[DONE\]\s*$")
_compiled_expression = cache(lambda source: ENVIRONMENT.compile_expression(source, undefined_to_none=False))


def _filled(template: Any, values: dict[str, Any]) -> Any:
    """A string that is one expression keeps that value's type, so numbers and lists stay so."""
    if isinstance(template, dict):
        return {key: _filled(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if not (whole := _EXPRESSION.fullmatch(template)):
        return render(template, values, "the system's request")
    try:
        value = _compiled_expression(whole[1])(values)
        return str(value) if isinstance(value, jinja2.Undefined) else value  # which raises
    except (jinja2.TemplateError, TypeError) as error:
        raise template_error(error, values, "the system's request") from None


class Request(ResponseMapping):
    """The templates of one HTTP request, and the paths by which its response is read."""

    url: str
    method: str | None = None  # default: POST with a body, otherwise GET
    headers: dict[str, str] = {}
    query: dict[str, Any] = {}
    body: Any = None  # JSON; or, if it is a string, that text
    form: dict[str, Any] | None = None
    format: Literal["auto", "json", "sse", "text"] = "auto"

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        refuse_written_secrets(
            [self.headers, self.query, self.body, self.form], self.url, "write {{ env.NAME }} here"
        )
        return self

    @cached_property
    def environment(self) -> dict[str, str]:
        """The variables that its templates name. Secrets among them are masked in all output."""
        found = {}
        for key, text in named_strings([self.url, self.query, self.body, self.form, self.headers]):
            for name in _VARIABLE.findall(text):
                value = os.environ.get(name, "")
                # Masking a plain word, such as a tenant's name, would damage the answers that hold it.
                secret = (
                    SECRET_NAME.search(name)
                    or SECRET_NAME.search(key)
                    or (key in self.headers and not value.isalpha())
                )
                found[name] = read_secret(name, "The system's request") if secret or not value else value
        return found

    def _address(self, values: dict[str, Any]) -> httpx.URL:
        def in_url(match: re.Match[str]) -> str:
            text = str(_filled(match[0], values))
            return text if _VARIABLE.search(match[1]) else quote(text, safe="").replace(".", "%2E")

        try:
            url = httpx.URL(_EXPRESSION.sub(in_url, self.url))
        except httpx.InvalidURL as error:
            raise ConfigError(f"system.url is not a URL: {error}.") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigError("system.url must start with http:// or https://, then a host.")
        return url

    def server(self, values: dict[str, Any]) -> str:
        """The scheme, host and port that the request goes to."""
        url = self._address(values | {"env": self.environment})
        return f"{url.scheme}://{url.netloc.decode()}"

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        """Fill in the templates, and return the arguments of `HttpClient.request`."""
        values = values | {"env": self.environment}
        url = self._address(values)
        # A header can hold only printable ASCII.
        headers = {
            k: re.sub(r"[^ -~]+", lambda m: quote(m[0]), as_text(v))
            for k, v in _filled(self.headers, values).items()
        }
        arguments: dict[str, Any] = {"headers": headers}
        if isinstance(self.body, str):
            arguments["content"] = str(_filled(self.body, values)).encode()
        elif self.body is not None or self.form is not None:
            arguments |= (
                {"data": _filled(self.form, values)}
                if self.body is None
                else {"json": _filled(self.body, values)}
            )
        method = self.method or ("POST" if len(arguments) > 1 else "GET")
        address = str(url.copy_merge_params(_filled(self.query, values)) if self.query else url)
        return arguments | {"method": method.upper(), "url": address}

    async def send(self, http: HttpClient, arguments: dict[str, Any]) -> Any:
        """Send the request once, and return the response as JSON, as text, or as the list of a stream's events."""
        response = await http.request(**arguments, until=lambda body: bool(_DONE.search(body[-32:])))
        if response.status >= 300:
            error = response.error()
            error.action = "stop" if response.status == 403 else error.action
            error.response = response.text[:100_000]
            raise error
        kind, text = response.headers.get("content-type", "").lower(), response.text
        if self.format == "sse" or (self.format == "auto" and "event-stream" in kind):
            return list(_events(response))
        if self.format == "json" or (
            self.format == "auto" and ("json" in kind or self.answer_path or self.passages or self.fields)
        ):
            return response.json()
        if (
            "html" in kind
            and self.format == "auto"
            and text.lstrip().lower().startswith(("<!doctype", "<html"))
        ):
            raise CallError(
                "The response is a web page, not an answer. Check system.url.",
                "stop",
                response=text[:100_000],
            )
        return text


def _events(response: Response) -> Iterator[Any]:
    """Each event's data. A named event's object gains `event`; its plain text becomes {event, data}."""
    for name, data in response.events():
        if data == "[DONE]":
            return
        try:
            value = msgspec.json.decode(data) if data.startswith(("{", "[", '"')) else data
        except (msgspec.DecodeError, RecursionError):
            value = data
        if name == "error":
            raise CallError(f"The stream reports an error: {data}", response=response.text[:100_000])
        yield (
            value
            if name == "message"
            else {"event": name} | (value if isinstance(value, dict) else {"data": value})
        )
