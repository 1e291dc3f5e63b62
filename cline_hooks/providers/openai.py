"""Models at OpenAI, and on the many servers that speak its Chat Completions API."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._chat import ChatCompletions
from ._hosted import HostedModel

if TYPE_CHECKING:
    from openai import AsyncOpenAI  # noqa: F401 (the base class names it in a string)


class OpenAIModel(HostedModel["AsyncOpenAI"]):
    """A model at OpenAI or, with `base_url`, on llama.cpp, Ollama, vLLM or OpenRouter. Needs the `openai` extra.

    It uses Chat Completions, and moves to the Responses API if the server asks for that.

    `api_key` and `base_url` default to `OPENAI_API_KEY` and `OPENAI_BASE_URL`; with a base URL, the key is
    optional. `options` go into every request, under the request's own, and one that is `None` removes its field.
    `timeout` is the longest silence, in seconds.
    """

    provider_id = "openai"
    _client_class = "AsyncOpenAI"
    _first_api = ChatCompletions
