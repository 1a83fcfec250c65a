import json
import re
import warnings

from tests.support.providers.base import INPUT_TOKENS, KEY, OUTPUT_TOKENS, Asked, ProviderServer


class GeminiServer(ProviderServer):
    option, model, cost = "gemini", "gemini-4-neon", (INPUT_TOKENS * 3 + OUTPUT_TOKENS * 15) / 1e6

    def __init__(self):
        super().__init__()
        self.environment = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": self.url}

    def read(self, body):
        from google.genai import types

        assert body.keys() <= {"contents", "generationConfig", "safetySettings", "systemInstruction"}
        with warnings.catch_warnings(action="error"):  # all that it gives for a value that an enum lacks
            types.GenerationConfig.model_validate(body["generationConfig"])
        contents = [types.Content.model_validate_json(json.dumps(content)) for content in body["contents"]]
        types.Content.model_validate(body.get("systemInstruction", {}))
        assert {content.role for content in contents} <= {"user", "model"}
        parts = contents[-1].parts
        files = [part.inline_data.data for part in parts if part.inline_data]
        return Asked(body, "\n".join(part.text for part in parts if part.text), files)

    def completion(self, text, body):
        from google.genai import types

        parts = [{"text": "Answer: B?", "thought": True}, {"text": text}]
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": 10,
            "thoughtsTokenCount": OUTPUT_TOKENS - 10,
        }
        response = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": usage,
            "modelVersion": self._asked_for,
        }
        types.GenerateContentResponse.model_validate(response)
        return response

    def route(self, request):
        assert request.headers["x-goog-api-key"] == KEY and not request.query
        self._asked_for = re.fullmatch(r"/v1beta/models/([\w.-]+):generateContent", request.path)[1]
        return self.answer(request.json)
