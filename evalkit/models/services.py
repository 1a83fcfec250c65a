"""Where each provider's own API is, and how its key is found and sent."""

import os
from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Service:
    """One provider's conventions. The variables are those that its own SDK reads."""

    name: str
    price_list_id: str | None = None  # its id in genai-prices
    key_variables: tuple[str, ...] = ()  # the first that is set counts
    key_header: str | None = None  # by default, the key is a bearer token
    url: str = ""
    url_variable: str = ""
    version: str = ""  # the path that follows `url`, or the address in `url_variable`

    def default_url(self) -> str:
        """The address that the environment gives, or else the provider's own. "" if it has none."""
        root = (os.environ.get(self.url_variable, "").strip() or self.url).rstrip("/")
        return root and root.removesuffix(self.version) + self.version

    def key_variable(self) -> str | None:
        """The variable that holds the key, or that should."""
        are_set = (name for name in self.key_variables if os.environ.get(name))
        return next(are_set, None) or next(iter(self.key_variables), None)


OPENAI = Service(
    "OpenAI", "openai", ("OPENAI_API_KEY",), None, "https://api.openai.com/v1", "OPENAI_BASE_URL"
)
AZURE = Service("Azure", "azure", ("AZURE_OPENAI_API_KEY",), "api-key", url_variable="AZURE_OPENAI_ENDPOINT")
ANTHROPIC = Service(
    "Anthropic",
    "anthropic",
    ("ANTHROPIC_API_KEY",),
    "x-api-key",
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    "/v1",
)
GEMINI = Service(
    "Gemini",
    "google",
    ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "x-goog-api-key",
    "https://generativelanguage.googleapis.com",
    "GOOGLE_GEMINI_BASE_URL",
    "/v1beta",
)
BEDROCK = Service(
    "Bedrock", "aws", ("AWS_BEARER_TOKEN_BEDROCK",), url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
)
COHERE = Service(
    "Cohere", "cohere", ("CO_API_KEY", "COHERE_API_KEY"), None, "https://api.cohere.com", "CO_API_URL", "/v2"
)
OPENROUTER = Service(
    "OpenRouter", None, ("OPENROUTER_API_KEY",), None, "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL"
)


def azure_url(url: str, deployment: str, api_version: str | None) -> str:
    """A deployment's base URL, from any form that Azure's portal shows: the resource's address, or a whole route."""
    url = url.removesuffix("/chat/completions").removesuffix("/responses").removesuffix("/embeddings")
    root = url.removesuffix("/openai")
    if root.count("/") > 2 and root == url:  # it has a path of its own
        return url
    is_dated = api_version is not None and api_version[:1].isdigit()
    return f"{root}/openai/deployments/{quote(deployment, safe='')}" if is_dated else f"{root}/openai/v1"
