import base64
import json
import re
import time
from email import message_from_bytes, policy

from tests.support.providers.base import INPUT_TOKENS, KEY, OUTPUT_TOKENS, Asked, Batch, ProviderServer
from tests.support.providers.sdk_types import check
from tests.support.router import parts, text_of
from tests.support.servers import Answer


class OpenAIServer(ProviderServer):
    option, model, cost = "openai", "gpt-6.1-sol", (INPUT_TOKENS * 2 + OUTPUT_TOKENS * 10) / 1e6

    def __init__(self):
        super().__init__()
        self.environment = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{self.url}/v1"}
        self.files = {}
        self.most_queued = 10**9

    def read(self, body):
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

        check(CompletionCreateParamsNonStreaming, body)
        urls = [p.get("file", {}).get("file_data") or p.get("image_url", {}).get("url") for p in parts(body)]
        return Asked(body, text_of(body), [base64.b64decode(url.split(";base64,")[1]) for url in urls if url])

    def completion(self, text, body):
        from openai.types.chat import ChatCompletion

        message, total = {"role": "assistant", "content": text}, INPUT_TOKENS + OUTPUT_TOKENS
        completion = {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": self.served(body),
            "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": total,
            },
        }
        ChatCompletion.model_validate(completion)
        return completion

    def served(self, body):
        return body["model"]

    def route(self, request):
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        match request.method, request.path.split("/")[1:]:
            case "POST", ["v1", "chat", "completions"]:
                return self.answer(request.json)
            case "POST", ["v1", "files"]:
                return self._upload(request)
            case "POST", ["v1", "batches"]:
                return self._create(request.json)
            case "GET", ["v1", "batches"]:
                return self.page(request.query.get("after"))
            case "GET", ["v1", "batches", name] if batch := self.polled(name):
                return self.described(batch)
            case "GET", ["v1", "files", name, "content"]:
                return self.files[name]
        return Answer({"error": {"message": "Not found"}}, 404)

    def _upload(self, request):
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        form = {
            part.get_param("name", header="content-disposition"): part
            for part in message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
        }
        assert form["purpose"].get_content() == "batch" and form["file"].get_filename().endswith(".jsonl")
        self.files[name := f"file-{len(self.files)}"] = form["file"].get_payload(decode=True)
        return {"id": name}

    def _create(self, body):
        from openai.types import BatchCreateParams

        check(BatchCreateParams, body)
        lines = list(map(json.loads, self.files[body["input_file_id"]].splitlines()))
        assert {(line["method"], line["url"]) for line in lines} == {("POST", body["endpoint"])}
        assert len({line["body"]["model"] for line in lines}) == 1
        requests = {line["custom_id"]: line["body"] for line in lines}
        assert len(requests) == len(lines)
        queued = sum(len(batch.requests) for batch in self.batches.values() if batch.results is None)
        batch = Batch(f"batch_{len(self.batches)}", requests, time.time(), body)
        if queued + len(requests) > self.most_queued:
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
            batch.results, batch.extra = {}, body | {"status": "failed", "errors": {"data": [error]}}
        self.batches[batch.id] = batch
        return self.described(batch)

    def described(self, batch):
        from openai.types import Batch as SdkBatch

        rows = {"output_file_id": [], "error_file_id": []}
        for name, result in (batch.results or {}).items():
            if isinstance(result, str):
                row = {"response": None, "error": {"code": f"batch_{result}", "message": "Not run."}}
            else:
                row = {"response": {"status_code": result.status, "body": result.body}, "error": None}
            is_good = not isinstance(result, str) and result.status == 200
            rows["output_file_id" if is_good else "error_file_id"].append(row | {"custom_id": name})
        files = {key: f"{batch.id}-{key}" for key, found in rows.items() if found}
        self.files |= {
            name: "".join(json.dumps(row) + "\n" for row in rows[key]) for key, name in files.items()
        }
        unrun = [result for result in (batch.results or {}).values() if isinstance(result, str)]
        completed, failed = map(len, rows.values())
        described = {
            "id": batch.id,
            "object": "batch",
            "created_at": int(batch.created_at),
            "status": "in_progress" if batch.results is None else next(iter(unrun), "completed"),
            "request_counts": {"total": len(batch.requests), "completed": completed, "failed": failed},
            **files,
            **batch.extra,
        }
        SdkBatch.model_validate(described)
        return described


class AzureServer(OpenAIServer):
    """Whatever a deployment is called, GPT-6.1 Sol serves it."""

    option = "azure"

    def __init__(self):
        super().__init__()
        self.environment = {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": f"{self.url}/"}

    def served(self, body):
        return self.model

    def route(self, request):
        assert request.headers["api-key"] == KEY and "Authorization" not in request.headers
        is_dated = re.fullmatch(r"/openai/deployments/[^/]+/chat/completions", request.path)
        assert "api-version" in request.query if is_dated else request.path == "/openai/v1/chat/completions"
        return self.answer(request.json)
