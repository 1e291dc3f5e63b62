"""A guard that masks keys in tool output, errors included, and in the messages that go to the model.

It knows common key formats, `password = ...` and its like, and the values of this process's secret-looking variables.
A secret that a command has encoded or cut up gets past it, and so does one that a picture shows. It refuses to let the
mask be written to a file.
"""

from __future__ import annotations

import os
import re
from typing import Any

import attrs

from cline_hooks import (
    AfterModelResult,
    AfterToolResult,
    BeforeModelResult,
    Manifest,
    Message,
    MessageBuilder,
    ModelRequest,
    PluginApi,
    PluginContext,
    Skip,
    TextPart,
    Tool,
    ToolCall,
    ToolResult,
    ToolResultPart,
    hookimpl,
)
from cline_hooks._util.images import read_image

from .history import MaskedHistory
from .patterns import MASK, is_secret_field, is_secret_variable, redact
from .writing import writes_mask

_REFUSAL = (
    f"This call could write {MASK} to a file. That is a mask which redact-secrets shows you in place of a secret: the "
    "file has the real value, and would lose it. Edit only the lines that you need to change, and leave the masked "
    "ones out of the edit. To move a secret, use a command that copies it without spelling it out, or ask the user."
)


@attrs.frozen
class Settings:
    """`patterns` are more regular expressions to mask. Their speed is up to you.

    With `replies`, the model's own text is masked too, and none of it is shown until that is done.
    """

    patterns: tuple[str, ...] = ()
    replies: bool = False


class RedactSecrets:
    """Masks results before any other plugin sees them, and requests after other plugins have added to them."""

    name = "redact-secrets"
    manifest = Manifest(capabilities=["hooks", "messageBuilders"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Collect what to look for."""
        settings = ctx.config_as(Settings)
        self.manifest = attrs.evolve(self.manifest, hold_stream=settings.replies)
        self._values = {value for name, value in os.environ.items() if is_secret_variable(name, value)}
        self._patterns = [re.compile(each) for each in (*map(re.escape, self._values), *settings.patterns)]
        if os.environ.get("CLINE_HOOKS_SANDBOX"):
            ctx.logger.warning(
                "In the sandbox, redact-secrets cannot see the host's secret variables, so it does not mask their "
                "values. Set `sandbox = false` under [redact-secrets] in plugins.toml."
            )
        self._mask_request = MaskedHistory(self._mask_part)
        api.register_message_builder(MessageBuilder(self.name, MaskedHistory(self._mask_part)))

    @hookimpl
    def before_tool(self, tool: Tool, input: Any) -> Skip | None:
        """Keep masked text from being written back over the secret."""
        return Skip(_REFUSAL) if writes_mask(tool, input) else None

    @hookimpl
    def after_tool(self, result: ToolResult) -> AfterToolResult | None:
        """Mask the output."""
        output = self._mask(result.output)
        return None if output == result.output else AfterToolResult(result=ToolResult(output, result.is_error))

    @hookimpl
    def before_model(self, request: ModelRequest) -> BeforeModelResult | None:
        """Mask ahead of the builders too: one that shortens a message could cut a key past recognition."""
        messages = self._mask_request(request.messages)
        return None if messages is request.messages else BeforeModelResult(messages=messages)

    @hookimpl
    def after_model(self, assistant_message: Message) -> AfterModelResult | None:
        """Mask the reply's text, if the settings ask for that. Its calls must stay as they are to work."""
        text = self._mask(assistant_message.text) if self.manifest.hold_stream else None
        return None if text in (None, assistant_message.text) else AfterModelResult(message=text)

    def _mask_part(self, part: Any) -> Any:
        field = {TextPart: "text", ToolCall: "input", ToolResultPart: "output"}.get(type(part))
        return attrs.evolve(part, **{field: self._mask(getattr(part, field))}) if field else part

    def _mask(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            # In a picture, a pattern matches only by chance, and a mask would ruin it. A known value is no chance.
            if (image := read_image(value)) and not any(secret in image.data for secret in self._values):
                return {**self._mask({**value, "data": ""}), "data": value["data"]}
            if value.get("kind") == "Secret":
                data = (field for field in ("data", "stringData") if isinstance(value.get(field), dict))
                value = value | {field: dict.fromkeys(value[field], MASK) for field in data}
            # In a pair such as {"name": "TOKEN", "value": ...}, the name says what the value is.
            label = value["name"] if isinstance(value.get("name"), str) else ""
            return {self._mask(k): self._mask(item, label if k == "value" else k) for k, item in value.items()}
        if isinstance(value, list):
            return [self._mask(item, key) for item in value]
        if not isinstance(value, str):
            return value
        return MASK if is_secret_field(key, value) else redact(value, self._patterns)


plugin = RedactSecrets
