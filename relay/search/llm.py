"""The client of the operator's language model: Ollama, or any server with OpenAI's chat API."""

import re
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from relay.errors import UpstreamError
from relay.net.services import ServiceClient, ServiceReply
from relay.settings.llm import LlmSettings

T = TypeVar("T")
Task = Literal["expand", "summarize"]

_NAME = "The language model"
_MAX_REPLY_BYTES = 1_000_000
# No set of these suits every server, and one that dislikes a field names it in its refusal.
_NEGOTIABLE = ("chat_template_kwargs", "reasoning_effort", "response_format", "temperature", "max_tokens")
_TOO_LONG = re.compile(rb"context[ _](?:length|size|window)|too (?:long|large|many tokens)", re.IGNORECASE)
# Servers read `<|im_end|>`, `</s>` or `[INST]` inside a message as the end of that message.
_CONTROL_TOKEN = re.compile(r"<(?=[^\s\d=])|\[(?=/?[A-Z_]{4,}\])")


class PromptTooLong(UpstreamError):
    """A shorter prompt may succeed."""


class Completion(Struct, frozen=True):
    text: str
    """Untrusted: pages took part in writing it."""
    cut: bool


class _Message(Struct):
    content: str | None = None


class _OllamaReply(Struct):
    message: _Message
    done_reason: str | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _OpenAiReply(Struct):
    choices: list[_Choice]


def as_data(value: object) -> str:
    """Outside text for a prompt: JSON, from which nothing can break out or pass for a control token."""
    return _CONTROL_TOKEN.sub(lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(value).decode())


class Llm:
    def __init__(self, settings: LlmSettings, client: ServiceClient) -> None:
        self._settings = settings
        self._client = client
        self._refused: set[str] = set()
        # Ollama is told the size. Its OpenAI route cannot be, and cuts a prompt past 4096 in silence.
        self.context_tokens = settings.context_tokens or (4096 if settings.base_url else 8192)

    def model(self, task: Task) -> str:
        settings = self._settings
        if settings.base_url and settings.model:
            return settings.model
        return settings.expand_model if task == "expand" else settings.summarize_model

    async def complete(
        self, task: Task, system: str, user: str, max_tokens: int, schema: dict[str, Any] | None = None
    ) -> Completion:
        """A `schema` asks for JSON. Raises UpstreamError, `llm_context` if the prompt is too long."""
        chat = {
            "model": self.model(task),
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            "stream": False,
        }
        ask = self._openai if self._settings.base_url else self._ollama
        content, reason = await ask(chat, max_tokens, schema)
        # Some templates open the reasoning themselves, so that only its end shows.
        text = (content or "").rpartition("</think>")[2].partition("<think>")[0].strip()
        if not text:
            raise UpstreamError("llm_empty", f"{_NAME} answered with no text; it may have only reasoned.")
        return Completion(text, reason == "length")

    async def diagnose(self) -> str:
        """One line about a working server; otherwise an error that says what to change."""
        tasks: dict[str, Task] = {self.model("expand"): "expand", self.model("summarize"): "summarize"}
        for task in tasks.values():
            await self.complete(task, "Answer in one word.", "Say hello.", 16)
        kind = "an OpenAI-compatible server" if self._settings.base_url else "Ollama"
        return f"{' and '.join(tasks)} answered through {kind}; prompts fit {self.context_tokens} tokens"

    async def _ollama(
        self, chat: dict[str, object], max_tokens: int, schema: dict[str, Any] | None
    ) -> tuple[str | None, str | None]:
        options = {"num_ctx": self.context_tokens, "num_predict": max_tokens, "temperature": 0}
        body = chat | {"think": False, "truncate": False, "options": options}
        if schema:
            body["format"] = schema
        url = self._settings.ollama_url.removesuffix("/v1").removesuffix("/api") + "/api/chat"
        reply = await self._post(url, self._settings.ollama_key, body)
        answer = _decode(reply, _OllamaReply, "OLLAMA_URL", "OLLAMA_API_KEY", chat["model"])
        return answer.message.content, answer.done_reason

    async def _openai(
        self, chat: dict[str, object], max_tokens: int, schema: dict[str, Any] | None
    ) -> tuple[str | None, str | None]:
        wanted = chat | {"max_tokens": max_tokens, "temperature": 0}
        if schema:
            wanted["response_format"] = {"type": "json_object"}
        if self._settings.disable_thinking:
            wanted |= {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
        base = self._settings.base_url.removesuffix("/chat/completions")
        url = base + ("/v1" if base.count("/") == 2 else "") + "/chat/completions"
        refused = set(self._refused)
        while True:
            body = {name: value for name, value in wanted.items() if name not in refused}
            if "max_tokens" in refused:
                body["max_completion_tokens"] = max_tokens
            reply = await self._post(url, self._settings.key, body)
            if reply.status not in (400, 422) or _TOO_LONG.search(reply.body):
                break
            if not (named := [name for name in _NEGOTIABLE if name in body and name.encode() in reply.body]):
                break
            refused.add(named[0])
        answer = _decode(reply, _OpenAiReply, "LLM_BASE_URL", "LLM_API_KEY", chat["model"])
        self._refused |= refused
        choice = answer.choices[0] if answer.choices else _Choice(_Message())
        return choice.message.content, choice.finish_reason

    async def _post(self, url: str, key: str, body: dict[str, object]) -> ServiceReply:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return await self._client.request(
            _NAME, "POST", url, json=body, headers=headers, max_bytes=_MAX_REPLY_BYTES
        )


def _decode(reply: ServiceReply, kind: type[T], url_setting: str, key_setting: str, model: object) -> T:
    """The server's own words are never passed on: they can hold its address or a part of the key."""
    if reply.status == 200:
        try:
            return msgspec.json.decode(reply.body, type=kind)
        except (ValueError, RecursionError):
            raise UpstreamError(
                "llm_reply", f"{_NAME}'s answer was not a chat reply.", operator_must=f"check {url_setting}"
            ) from None
    error = UpstreamError
    if reply.status in (401, 403):
        code, advice = "llm_auth", f"check {key_setting}"
    elif reply.status == 404:
        code, advice = "llm_model", f"install the model {model}, or check {url_setting}"
    elif _TOO_LONG.search(reply.body):
        error = PromptTooLong
        code, advice = "llm_context", "lower LLM_CONTEXT_TOKENS, since the prompt is too long"
    else:
        code, advice = "llm_status", "look at that server's log if it lasts"
    raise error(code, f"{_NAME}'s server answered HTTP {reply.status}.", operator_must=advice)
