import base64
import hashlib
import hmac
import re
from functools import cache
from urllib.parse import quote, unquote

from tests.support.providers.base import INPUT_TOKENS, KEY, OUTPUT_TOKENS, Asked, ProviderServer

SECRET = "planted/aws+secret0123456789"


@cache
def _converse():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    return ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2")).operation_model(
        "Converse"
    )


def _check(shape, value):
    """botocore's own validation, and then the enums, which it leaves to the service."""
    from botocore.validate import validate_parameters

    def check_enums(shape, value):
        assert not getattr(shape, "enum", None) or value in shape.enum, value
        if shape.type_name == "list":
            for item in value:
                check_enums(shape.member, item)
        elif shape.type_name == "structure" and not shape.is_document_type:
            for key, item in value.items():
                check_enums(shape.members[key], item)

    validate_parameters(value, shape)
    check_enums(shape, value)


def _is_signed(request):
    """Signature Version 4, worked out from the bytes that arrived, as AWS documents it."""
    found = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=\w+/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        request.headers["Authorization"],
    )
    scope, names, signature = found.groups()
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    query = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(request.query.items()))
    canonical = "\n".join(
        ["POST", quote(request.path), query, headers, names, hashlib.sha256(request.body).hexdigest()]
    )
    text = "\n".join(
        [
            "AWS4-HMAC-SHA256",
            request.headers["X-Amz-Date"],
            scope,
            hashlib.sha256(canonical.encode()).hexdigest(),
        ]
    )
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature and scope.endswith("/eu-west-1/bedrock/aws4_request")


class BedrockServer(ProviderServer):
    option, model = "bedrock", "eu.anthropic.claude-sonnet-5-6"
    cost = (INPUT_TOKENS * 2.2 + OUTPUT_TOKENS * 11) / 1e6

    def __init__(self):
        super().__init__()
        self.environment = {
            "AWS_BEARER_TOKEN_BEDROCK": KEY,
            "AWS_REGION": "eu-west-1",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
        }

    def read(self, body):
        _check(_converse().input_shape, body)
        blocks = body["messages"][-1]["content"]
        names = [block["document"]["name"] for block in blocks if "document" in block]
        assert len(set(names)) == len(names) and all(
            re.fullmatch(r"([A-Za-z0-9()\[\]-]+ ?)+", n) for n in names
        )
        files = [block.get("document") or block.get("image") for block in blocks]
        text = "\n".join(block["text"] for block in blocks if "text" in block)
        return Asked(body, text, [base64.b64decode(file["source"]["bytes"]) for file in files if file])

    def completion(self, text, body):
        content = [{"reasoningContent": {"reasoningText": {"text": "Answer: B?"}}}, {"text": text}]
        if any("citations" in block.get("document", ()) for block in body["messages"][-1]["content"]):
            content[1:] = [
                {"text": text[:4]},
                {"citationsContent": {"content": [{"text": text[4:]}], "citations": []}},
            ]
        total = INPUT_TOKENS + OUTPUT_TOKENS
        response = {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": "end_turn",
            "usage": {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS, "totalTokens": total},
            "metrics": {"latencyMs": 1},
        }
        _check(_converse().output_shape, response)
        return response

    def route(self, request):
        assert request.headers["Authorization"] == f"Bearer {KEY}" or _is_signed(request)
        name = re.fullmatch(r"/model/([^/]+)/converse", request.path)[1]
        return self.answer(request.json | {"modelId": unquote(name)})
