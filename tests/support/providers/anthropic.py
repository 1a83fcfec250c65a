import base64
import json
import re
import time
from datetime import UTC, datetime

from tests.support.providers.base import INPUT_TOKENS, KEY, OUTPUT_TOKENS, Asked, Batch, ProviderServer
from tests.support.providers.sdk_types import check
from tests.support.router import parts, text_of
from tests.support.servers import Answer


def _result(result):
    if isinstance(result, str):
        return {"type": result.replace("cancelled", "canceled")}
    if result.status == 200:
        return {"type": "succeeded", "message": result.body}
    return {"type": "errored", "error": result.body}


class AnthropicServer(ProviderServer):
    option, model, cost = "anthropic", "claude-sonnet-5-6", (INPUT_TOKENS * 2 + OUTPUT_TOKENS * 10) / 1e6

    def __init__(self):
        super().__init__()
        self.environment = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}

    def read(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

        # The SDK has dropped the sampling settings, which only models before 4.7 take.
        is_old = re.search(r"-4-[0-6]", body["model"])
        known = {
            key: value for key, value in body.items() if not (is_old and key in ("temperature", "top_p"))
        }
        check(MessageCreateParamsNonStreaming, known)
        files = [base64.b64decode(part["source"]["data"]) for part in parts(body) if "source" in part]
        return Asked(body, text_of(body), files)

    def completion(self, text, body):
        from anthropic.types import Message

        message = {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [
                {"type": "thinking", "thinking": "Answer: B?", "signature": "s"},
                {"type": "text", "text": text},
            ],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
        Message.model_validate(message)
        return message

    def route(self, request):
        assert (request.headers["x-api-key"], request.headers["anthropic-version"]) == (KEY, "2023-06-01")
        match request.method, request.path.split("/")[1:]:
            case "POST", ["v1", "messages"]:
                return self.answer(request.json)
            case "POST", ["v1", "messages", "batches"]:
                return self._create(request.json)
            case "GET", ["v1", "messages", "batches"]:
                return self.page(request.query.get("after_id"))
            case "GET", ["v1", "messages", "batches", name] if batch := self.polled(name):
                return self.described(batch)
            case "GET", ["v1", "messages", "batches", name, "results"]:
                return self._results(self.batches[name])
        return Answer({"type": "error", "error": {"type": "not_found_error", "message": "Not found"}}, 404)

    def _create(self, body):
        from anthropic.types.messages import BatchCreateParams

        check(BatchCreateParams, body)
        requests = {line["custom_id"]: line["params"] for line in body["requests"]}
        assert len(requests) == len(body["requests"])
        assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in requests)
        batch = Batch(f"msgbatch_{len(self.batches)}", requests, time.time())
        self.batches[batch.id] = batch
        return self.described(batch)

    def _results(self, batch):
        from anthropic.types.messages import MessageBatchIndividualResponse

        rows = [{"custom_id": name, "result": _result(result)} for name, result in batch.results.items()]
        for row in rows:
            MessageBatchIndividualResponse.model_validate(row)
        return "".join(json.dumps(row) + "\n" for row in rows)

    def described(self, batch):
        from anthropic.types.messages import MessageBatch

        has_ended, when = batch.results is not None, datetime.fromtimestamp(batch.created_at, UTC).isoformat()
        kinds = (
            [_result(r)["type"] for r in batch.results.values()]
            if has_ended
            else ["processing" for _ in batch.requests]
        )
        described = {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if has_ended else "in_progress",
            "request_counts": {
                k: kinds.count(k) for k in ("processing", "succeeded", "errored", "canceled", "expired")
            },
            "created_at": when,
            "expires_at": when,
            "results_url": f"{self.url}/v1/messages/batches/{batch.id}/results" if has_ended else None,
        }
        MessageBatch.model_validate(described)
        return described
