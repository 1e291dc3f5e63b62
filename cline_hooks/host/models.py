"""From a session's `model` setting to a model."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..providers.model import Model, make_model
from ..registry.contributions import Provider


def _anthropic(model_id: str, base_url: str | None) -> Model:
    from ..providers.anthropic import AnthropicModel

    return AnthropicModel(model_id, base_url=base_url)


def _openai(model_id: str, base_url: str | None) -> Model:
    from ..providers.openai import OpenAIModel

    return OpenAIModel(model_id, base_url=base_url)


_BUILT_IN = {
    "anthropic": ("Anthropic's Messages API", _anthropic),
    "openai": ("OpenAI's Chat Completions API, and servers that speak it", _openai),
}


def built_in_providers(base_url: str | None) -> list[Provider]:
    """The providers that every session has."""
    return [
        Provider(name, description, functools.partial(model, base_url=base_url))
        for name, (description, model) in _BUILT_IN.items()
    ]


def identify(model: Model | str) -> tuple[str | None, str | None]:
    """The provider's id and the model's, as far as they are known."""
    if isinstance(model, str):
        provider_id, _, model_id = model.partition(":")
        return provider_id, model_id
    return getattr(model, "provider_id", None), getattr(model, "model_id", None)


async def create_model(spec: str, providers: Sequence[Provider], base_url: str | None) -> Model:
    """Make the model that `"provider:model-id"` names."""
    provider_id, _, model_id = spec.partition(":")
    by_name = {provider.name: provider for provider in providers}
    if provider_id not in by_name:
        raise ConfigError(
            f'Unknown provider "{provider_id}". {suggest(provider_id, by_name)} '
            "For Ollama, llama.cpp, vLLM or OpenRouter, use openai:MODEL with a base URL."
        )
    if base_url and provider_id not in _BUILT_IN:
        raise ConfigError(f'A base URL has no effect on the provider "{provider_id}". Set it in that plugin\'s config.')
    return await make_model(provider_id, by_name[provider_id].create_model, model_id)
