"""Each service's form of a reply and of an error, and the variables that point Inspect at loopback."""

import json
import os

from server import KEY, completion

MODELS = {
    "openai": "openai/gpt-4o-mini",
    "openai-api": "openai-api/local/served",
    "openai-api-completions": "openai-api-completions/local/base",
    "vllm": "vllm/org/served",
    "vllm-completions": "vllm-completions/org/base",
    "sglang": "sglang/org/served",
    "openrouter": "openrouter/org/served",
    "anthropic": "anthropic/claude-sonnet-4-5",
    "google": "google/gemini-2.0-flash",
    "azureai": "azureai/Phi-4",
    "bedrock": "bedrock/meta.llama3-1-8b-instruct-v1:0",
}
# Most of a small run's time goes to the report, and to the live view of each sample.
NO_VIEW = ["--no-log-realtime", "--ctl-server=false"]
LOGS_ONLY = [*NO_VIEW, "--shard", "1/1"]
_OTHER_CLOUDS = ("AWS_", "AZURE", "GOOGLE_", "GEMINI_", "ANTHROPIC_", "VLLM_", "SGLANG_", "OPENROUTER_")


def point_at(server, monkeypatch):
    """Before any client is made, so that none can reach a real host or look for real credentials."""
    for name in [name for name in os.environ if name.startswith(_OTHER_CLOUDS)]:
        monkeypatch.delenv(name)
    for name in (
        "OPENAI",
        "LOCAL",
        "VLLM",
        "SGLANG",
        "OPENROUTER",
        "ANTHROPIC",
        "GOOGLE",
        "AZUREAI",
        "BEDROCK",
    ):
        has_version = name not in ("ANTHROPIC", "GOOGLE", "AZUREAI", "BEDROCK")
        monkeypatch.setenv(f"{name}_BASE_URL", server.url if has_version else server.root)
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    aws = {
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": "dummy-secret",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": server.root,
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in aws.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    # Inspect remembers each vLLM model's server for the process.
    monkeypatch.setattr("inspect_ai.model._providers.vllm._vllm_servers", {})
    server.reply = reply


def reply(body, text):
    path = body["path"].partition("?")[0]
    if path.endswith("/messages"):
        return _anthropic(body, text)
    if path.endswith(":generateContent"):
        return gemini({"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"})
    if path.endswith("/converse"):
        return {
            "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
            "stopReason": "end_turn",
            "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
            "metrics": {"latencyMs": 1},
        }
    if path.endswith("/v1/completions"):
        words = text.split()[: body["max_tokens"]]
        choice = {"index": 0, "text": " ".join(words), "finish_reason": "stop"}
        return completion("") | {"object": "text_completion", "choices": [choice]}
    return completion(text)


def gemini(*candidates, **others):
    usage = {"promptTokenCount": 10, "candidatesTokenCount": len(candidates), "totalTokenCount": 11}
    return {
        "candidates": list(candidates),
        "usageMetadata": usage,
        "modelVersion": "gemini-2.0-flash",
        **others,
    }


def _anthropic(body, text):
    message = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [{"type": "text", "text": text}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }
    if not body.get("stream"):
        return message
    events = [
        {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
    stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, stream.encode(), {"Content-Type": "text/event-stream"}


def failure(provider, status, message):
    if provider == "bedrock":
        names = {400: "Validation", 401: "UnrecognizedClient", 429: "Throttling", 500: "InternalServer"}
        return status, {"message": message}, {"x-amzn-ErrorType": f"{names[status]}Exception"}
    if provider == "anthropic":
        names = {400: "invalid_request", 401: "authentication", 429: "rate_limit", 500: "api"}
        details = {"type": f"{names[status]}_error", "message": message}
        return status, {"type": "error", "error": details, "request_id": "req_011CSHoEeqs5C35K2UUqR7Fy"}
    if provider == "google":
        names = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}
        return status, {"error": {"code": status, "message": message, "status": names[status]}}
    code = status if provider == "openrouter" else str(status) if provider == "azureai" else None
    return status, {"error": {"code": code, "message": message}}, {"Retry-After": 0}


def generations(server):
    """Trial calls have no seed."""
    return [request for request in server.requests if request.get("seed")]


def temperature_in(body):
    return (body.get("inferenceConfig") or body.get("generationConfig") or body).get("temperature")


class Batches:
    """OpenAI's files and batches. A batch is complete as soon as it is made."""

    def __init__(self, server):
        self.files, self._answer = [], server.answer
        server.answer, server.get = self._post, self._get

    def _post(self, body):
        if "upload" in body:
            lines = [json.loads(line) for line in body["upload"].splitlines() if line.startswith("{")]
            self.files.append(lines)
            return {"id": f"file-{len(self.files) - 1}", "object": "file", "purpose": "batch"}
        return self._batch(body["input_file_id"]) if "input_file_id" in body else self._answer(body)

    def _batch(self, name):
        index = int(name.rpartition("-")[2])
        count = len(self.files[index])
        return {
            "id": f"batch-{index}",
            "object": "batch",
            "status": "completed",
            "created_at": 1,
            "output_file_id": f"result-{index}",
            "request_counts": {"total": count, "completed": count, "failed": 0},
        }

    def _get(self, path):
        if "/batches/" in path:
            return self._batch(path)
        lines = self.files[int(path.removesuffix("/content").rpartition("-")[2])]
        results = (
            {
                "custom_id": line["custom_id"],
                "response": {"status_code": 200, "body": completion(self._answer(line["body"]))},
                "error": None,
            }
            for line in lines
        )
        return 200, "\n".join(map(json.dumps, results)).encode()
