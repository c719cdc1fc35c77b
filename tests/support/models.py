"""Stand-ins for a rerank service and a language model, with the real ones' errors and traps."""

import json
import re

from tests.support.origin import Origin

RERANK_PATHS = {
    "jina": ["/v1/rerank"],
    "cohere": ["/v1/rerank", "/v2/rerank"],
    "vllm": ["/rerank", "/v1/rerank", "/v2/rerank"],
    "llama.cpp": ["/rerank", "/v1/rerank"],
    "infinity": ["/rerank"],
    "tei": ["/rerank"],
}


def _send(exchange, value, status=200):
    exchange.send(json.dumps(value), "application/json", status)


class RerankService(Origin):
    """Scores a text by how often it holds `favourite`."""

    def __init__(self, dialect="vllm", favourite="pick me"):
        super().__init__()
        self.dialect = dialect
        self.favourite = favourite
        self.key = "rerank-key" if dialect in ("jina", "cohere") else ""
        self.bodies = []
        for path in RERANK_PATHS[dialect]:
            self.route(path, self._tei if dialect == "tei" else self._common)

    def _scores(self, texts):
        counts = [text.count(self.favourite) for text in texts]
        return [n * 4 - 11.0 if self.dialect == "llama.cpp" else (n + 0.01) / (n + 1) for n in counts]

    def _common(self, exchange):
        self.bodies.append(body := json.loads(exchange.seen.body))
        if self.key and exchange.seen.headers["Authorization"] != f"Bearer {self.key}":
            return _send(exchange, {"detail": "Unauthorized"}, 401)
        if not body.get("documents") or (self.key and "model" not in body):
            return _send(exchange, {"detail": "field required"}, 422)
        if any(len(re.findall(r"[a-z]+|\S", body["query"] + text)) > 512 for text in body["documents"]):
            return _send(exchange, {"error": "input is too large to process"}, 500)
        results = [{"index": i, "relevance_score": s} for i, s in enumerate(self._scores(body["documents"]))]
        if self.dialect != "llama.cpp":
            results = sorted(results, key=lambda item: -item["relevance_score"])[: body.get("top_n", 3)]
        return _send(exchange, {"results": results})

    def _tei(self, exchange):
        self.bodies.append(body := json.loads(exchange.seen.body))
        if not 0 < len(body.get("texts", [])) <= 32:
            return _send(exchange, {"error": "1 to 32 `texts` are needed"}, 422)
        results = [{"index": i, "score": s} for i, s in enumerate(self._scores(body["texts"]))]
        return _send(exchange, sorted(results, key=lambda item: -item["score"]))


class LlmService(Origin):
    """Ollama's own route and OpenAI's. It answers `rewordings` when asked for JSON, otherwise `summary`."""

    def __init__(self):
        super().__init__()
        self.models = {"qwen3:4b", "qwen3:4b-instruct", "qwen3:14b"}
        self.rewordings = json.dumps({"queries": ["gadget guide", "what is a gizmo"]})
        self.summary = "Widgets are small [1]."
        self.finish = "stop"
        self.key = ""
        self.unknown_fields = ()
        """Fields that the OpenAI route refuses by name, as OpenAI does."""
        self.context = 4096
        """Of the OpenAI route."""
        self.bytes_per_token = 4
        self.bodies = []
        self.route("/api/chat", self._ollama)
        self.route("/v1/chat/completions", self._openai)

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies]

    def _admit(self, exchange):
        self.bodies.append(body := json.loads(exchange.seen.body))
        if self.key and exchange.seen.headers["Authorization"] != f"Bearer {self.key}":
            return _send(exchange, {"error": {"message": f"Wrong key, sent to {self.url}"}}, 401)
        if body.get("model") not in self.models:
            return _send(exchange, {"error": f"model '{body.get('model')}' not found"}, 404)
        return body

    def _tokens(self, body):
        return sum(len(message["content"].encode()) for message in body["messages"]) / self.bytes_per_token

    def _ollama(self, exchange):
        if not (body := self._admit(exchange)):
            return None
        message = {"role": "assistant", "content": self.rewordings if "format" in body else self.summary}
        if body["model"] == "qwen3:4b" and body.get("think") is False:
            # This build can only think. Told not to, it does so in the answer, until its tokens run out.
            message["content"] = "Okay, the user wants"
        elif body.get("think") is not False and not body["model"].endswith("-instruct"):
            message |= {"content": "", "thinking": "Let me think."}
        if self._tokens(body) > body.get("options", {}).get("num_ctx", 4096):
            if body.get("truncate") is False:
                return _send(exchange, {"error": "the input length exceeds the context length"}, 400)
            message["content"] = "What were the instructions?"
        reply = {"message": message, "done": True, "done_reason": self.finish}
        if body.get("stream") is not False:
            return exchange.send(f"{json.dumps(reply)}\n" * 2, "application/x-ndjson")
        return _send(exchange, reply)

    def _openai(self, exchange):
        if not (body := self._admit(exchange)):
            return None
        if unknown := [name for name in self.unknown_fields if name in body]:
            return _send(exchange, {"error": {"message": f"Unknown parameter: '{unknown[0]}'."}}, 400)
        if self._tokens(body) + body.get("max_tokens", 0) > self.context:
            problem = f"'max_tokens' is too large: this model's maximum context length is {self.context}"
            return _send(exchange, {"error": {"message": problem}}, 400)
        content = self.rewordings if "response_format" in body else self.summary
        if content and "chat_template_kwargs" not in body:
            content = f"<think>Source [9], perhaps.</think>\n{content}"
        choice = {"message": {"role": "assistant", "content": content}, "finish_reason": self.finish}
        return _send(exchange, {"choices": [choice]})


def _answering(body, status=200):
    return lambda exchange: exchange.send(body, "application/json", status)


FAULTS = {
    "slow": lambda exchange: exchange.hang(),
    "failing": _answering('{"error": "out of memory"}', 500),
    "busy": _answering('{"error": "overloaded"}', 429),
    "html": _answering("<html>Sign in</html>"),
    "null": _answering("null"),
    "deep": _answering('{"x":' + "[" * 100_000),
    "huge": _answering('{"x":"' + "x" * 2_000_000 + '"}'),
    "empty": _answering('{"results": [], "choices": [], "message": {"content": ""}}'),
    "wrong": _answering('{"results": [{"index": 99, "relevance_score": 1}], "choices": 3, "message": 3}'),
}


def broken(service, fault):
    """The URL of `service` once it has one of FAULTS, or is `down`."""
    if fault == "down":
        service.shutdown()
        service.server_close()
    else:
        service.routes.clear()
        service.fallback = FAULTS[fault]
    return service.url
