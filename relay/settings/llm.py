"""Settings of the model that expands queries and summarises."""

from collections.abc import Iterator
from dataclasses import dataclass

from relay.settings import parse
from relay.settings.table import Group, setting


@dataclass(frozen=True)
class LlmSettings(Group):
    """Language model"""

    ollama_url: str = setting("OLLAMA_URL", parse.http_url, "", "Base URL of an Ollama server.")
    ollama_key: str = setting(
        "OLLAMA_API_KEY", parse.header_value, "", "Bearer token for Ollama.", secret=True
    )
    # Plain `qwen3:4b` thinks at length even when told not to.
    expand_model: str = setting(
        "OLLAMA_EXPAND_MODEL", str, "qwen3:4b-instruct", "The model that rewrites queries."
    )
    summarize_model: str = setting("OLLAMA_SUMMARIZE_MODEL", str, "qwen3:14b", "The model that summarises.")
    base_url: str = setting(
        "LLM_BASE_URL",
        parse.http_url,
        "",
        "An OpenAI-compatible server, such as `http://llm:8000/v1`. Preferred to Ollama.",
    )
    model: str = setting("LLM_MODEL", str, "", "That server's model, in place of the two above.")
    key: str = setting("LLM_API_KEY", parse.header_value, "", "Bearer token for that server.", secret=True)
    disable_thinking: bool = setting(
        "LLM_DISABLE_THINKING", parse.boolean, "true", "Ask that server to answer without reasoning first."
    )
    context_tokens: int | None = setting(
        "LLM_CONTEXT_TOKENS",
        parse.optional(parse.integer(1024, 1_000_000)),
        "",
        "The model's context, which a summary's prompt fits. Unset: 8192 for Ollama, otherwise 4096.",
    )
    expand: bool = setting(
        "EXPAND_QUERIES", parse.boolean, "false", "What a search does when it leaves `expand` out."
    )

    @property
    def enabled(self) -> bool:
        return bool(self.base_url or self.ollama_url)

    def warnings(self) -> Iterator[str]:
        if self.expand and not self.enabled:
            yield "EXPAND_QUERIES has no effect without OLLAMA_URL or LLM_BASE_URL"
