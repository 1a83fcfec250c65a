"""Servers shaped by each provider's recorded traffic. Each checks what it is sent against the provider's own SDK."""

from tests.support.providers.anthropic import AnthropicServer
from tests.support.providers.bedrock import BedrockServer
from tests.support.providers.gemini import GeminiServer
from tests.support.providers.openai import AzureServer, OpenAIServer

SERVERS = {
    server.option: server
    for server in (OpenAIServer, AzureServer, AnthropicServer, GeminiServer, BedrockServer)
}
