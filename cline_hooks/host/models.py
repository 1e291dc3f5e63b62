"""From a session's `model` setting to a model."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence

from .._util.spelling import suggest
from ..data.errors import ConfigError
from ..providers.model import Model, make_model
from ..registry.contributions import Provider

_BUILT_IN = {
    "anthropic": ("Anthropic's Messages API", "AnthropicModel"),
    "openai": ("OpenAI's Chat Completions API, and servers that speak it", "OpenAIModel"),
}


def built_in_providers(base_url: str | None) -> list[Provider]:
    """The providers that every session has. Each is imported when it is first used."""

    def create(name: str, model_id: str) -> object:
        module = importlib.import_module(f"..providers.{name}", __package__)
        return getattr(module, _BUILT_IN[name][1])(model_id, base_url=base_url)

    return [Provider(name, about, functools.partial(create, name)) for name, (about, _) in _BUILT_IN.items()]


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
    if (create := by_name[provider_id].create_model) is None:
        raise ConfigError(f'The provider "{provider_id}" is only a label. Give it a create_model, or use another.')
    return await make_model(provider_id, create, model_id)
