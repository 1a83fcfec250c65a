"""An HTTP request as templates. A question's text goes in as a value, whatever it holds."""

import re
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
import jinja2
from msgspec.structs import replace
from pydantic import model_validator

from evalkit.calls import CallError, HttpClient, Response
from evalkit.calls.rejections import denies_access
from evalkit.errors import ConfigError
from evalkit.records import Reply, Usage
from evalkit.secrets import redact, refuse_written_secrets
from evalkit.secrets.request_variables import VARIABLE, RequestVariables
from evalkit.systems.mapping import ResponseMapping
from evalkit.systems.streaming import StreamReader, refuse_trailing_error
from evalkit.text.cells import as_text
from evalkit.text.templates import ENVIRONMENT, render, template_error

_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)
_DONE = re.compile(rb"(?:^|\n)data: ?\[DONE\]\s*$")
_JSON_LINES = re.compile(r"nd-?json|json-?l|ld-?json|stream\+json|json-stream")
_KEPT_CHARS = 100_000  # of a response that failed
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
    """The address to call, which may hold templates such as `{{ question }}`."""
    method: str | None = None
    """The HTTP method; by default, POST if there is a body and otherwise GET."""
    headers: dict[str, str] = {}
    """The request's headers; write a secret as `{{ env.NAME }}`."""
    query: dict[str, Any] = {}
    """The query parameters, whose values may be templates."""
    body: Any = None
    """The body, sent as JSON or, if it is one string, as that text; its values may be templates."""
    form: dict[str, Any] | None = None
    """Form fields to send in place of a body."""
    format: Literal["auto", "json", "sse", "ndjson", "text"] = "auto"
    """How the response is read; `auto` follows its content type."""

    @model_validator(mode="after")
    def _holds_no_secret(self) -> Self:
        refuse_written_secrets(
            [self.headers, self.query, self.body, self.form], self.url, "write {{ env.NAME }} here"
        )
        return self

    @cached_property
    def variables(self) -> RequestVariables:
        """The environment variables that its templates name."""
        templates = [self.query, self.body, self.form, self.headers]
        return RequestVariables(self.url, templates, "The system's request")

    def _address(self, values: dict[str, Any]) -> httpx.URL:
        def in_url(match: re.Match[str]) -> str:
            text = str(_filled(match[0], values))
            return text if VARIABLE.search(match[1]) else quote(text, safe="").replace(".", "%2E")

        try:
            url = httpx.URL(_EXPRESSION.sub(in_url, self.url))
        except httpx.InvalidURL as error:
            raise ConfigError(f"system.url is not a URL: {error}.") from None
        if url.scheme not in ("http", "https") or not url.host:
            raise ConfigError("system.url must start with http:// or https://, then a host.")
        return url

    def server(self, values: dict[str, Any]) -> str:
        """The scheme, host and port that the request goes to."""
        url = self._address(values | {"env": self.variables.values})
        return f"{url.scheme}://{url.netloc.decode()}"

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        """Fill in the templates, and return the arguments of `HttpClient.request`."""
        values = values | {"env": self.variables.values}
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

    @cached_property
    def stream_reader(self) -> StreamReader:
        return StreamReader(self.has_text, may_end_anyhow="end" in self.optional)

    async def exchange(self, http: HttpClient, arguments: dict[str, Any], answering: bool) -> Reply:
        """Send the request once, and read the response: as JSON, as text, or as the list of a stream's events."""
        response = await http.request(**arguments, until=lambda body: bool(_DONE.search(body[-32:])))
        try:
            return self._read_response(response, answering)
        except CallError as error:
            error.usage = self._usage_of_failure(error, response)
            error.response = error.response or redact(response.text)[:_KEPT_CHARS]
            raise

    def _read_response(self, response: Response, answering: bool) -> Reply:
        if response.status >= 300:
            error = response.error()
            error.action = "stop" if denies_access(response.status, response.text) else error.action
            raise error
        match self._format_of(response):
            case "json":
                return self.read(self._json(response), answering)
            case "text":
                return self._read_text(response, answering)
            case stream_format:
                stream = self.stream_reader.read(response, stream_format)
        reply = self.read(stream.events, answering)
        return (
            replace(reply, first_token_s=stream.first_token_s, stream_closed=stream.is_closed)
            if answering
            else reply
        )

    def _usage_of_failure(self, error: CallError, response: Response) -> Usage | None:
        """The usage that a failed response states at the configured paths, if it does."""
        with suppress(CallError):
            return self.stated_usage(error.response or response.json()) if self.usage else None
        return None

    def _format_of(self, response: Response) -> str:
        kind = response.headers.get("content-type", "").lower()
        if self.format != "auto":
            return self.format
        if "event-stream" in kind:
            return "sse"
        if _JSON_LINES.search(kind):
            return "ndjson"
        if "json" in kind or self.answer_path or self.passages or self.fields:
            return "json"
        if "html" in kind and response.text.lstrip().lower().startswith(("<!doctype", "<html")):
            raise CallError("The response is a web page, not an answer. Check system.url.", "stop")
        return "text"

    @staticmethod
    def _json(response: Response) -> Any:
        try:
            return response.json()
        except CallError as error:
            if re.search(r"\}\r?\n\{", response.text):
                error.reason += " If it is a JSON value on each line, set system.format=ndjson."
            raise

    def _read_text(self, response: Response, answering: bool) -> Reply:
        if "content-length" in response.headers or not response.arrivals:
            return self.read(response.text, answering)
        refuse_trailing_error(response.text)
        return replace(self.read(response.text, answering), first_token_s=response.arrivals[0][1])
