"""A guard that masks keys in tool output, errors included, and in the messages that go to the model.

It knows common key formats, `password = ...` and its like, and the values of this process's secret-looking variables.
A secret that a command has encoded or cut up gets past it. Every pattern runs in linear time.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import attrs

from cline_hooks import (
    AfterToolResult,
    BeforeModelResult,
    Manifest,
    Message,
    MessageBuilder,
    ModelRequest,
    PluginApi,
    PluginContext,
    TextPart,
    ToolCall,
    ToolResult,
    ToolResultPart,
    hookimpl,
)

MASK = "[redacted]"

_SECRET_NAME = r"(?:(?:api|access|private|secret)[_-]?key|secret|(?<!page)(?<!page_)token|passw(?:or)?d)"
# The look-behinds let a match start only where a word does, so no stretch of text is scanned twice.
_KEYS = re.compile(
    r"""
    -----BEGIN\ [A-Z ]{0,30}PRIVATE\ KEY (?=.{0,200}?[A-Za-z0-9+/]{40})  # Not code that only names the header.
      (?:(?!-----END).)*+ (?:-----END[A-Z ]{0,50}-{0,5})?
    | (?: (?<![\w-]) | (?<=\\[nt]) | (?<=-)(?<![\w-]-) ) (?:  # Also after an escaped newline, or a diff's minus.
        (?:sk-|[rs]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|pypi-(?=Ag))
          (?=[a-z_-]*+[A-Z0-9]) [\w-]{16,}+
        | (?:npm|hf)_[A-Za-z0-9]{30,}+
        | (?:AKIA|ASIA)[0-9A-Z]{16}
        | eyJ[\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]*+
    )
    # A line from the middle of a key file. Hashes and paths do not mix cases so freely.
    | (?<![\w+/]) (?<!sha384-) (?=[A-Za-z0-9+/]{64,71}+\r?$) (?=(?:[a-z0-9+/]*+[A-Z]){12}) (?=[\w+/]*[g-z]) [\w+/]++
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_IN_URL = re.compile(r"(://[^\s/:@]{0,100}+:)(?![${<]|%[s(])[^\s/@]{1,200}+(?=@)")
_ASSIGNED = re.compile(
    rf"""(?ix)
    ( {_SECRET_NAME}(?:_key)? \\?["']? [ \t]*+ (?::=|=>|:|=(?!=)) [ \t]*+ \\?["']? | \bBearer[ ] )
    ( (?<=["']) [^\s"'\\]{{8,}}+ | [^\s"'\\,;()\[{{]{{8,}}+ [(\[{{]? )
    """
)
_BASIC = re.compile(r"""(?i)(authorization["']?: ?["']?basic )[\w+/=]{8,}+""")
# Calls, placeholders, versions, attributes and names such as `oauth2_token`, which the model needs to see.
_CODE = re.compile(
    r".*[(\[{]|\$[A-Z_\d]+|\$?\{.*\}|(?:npm:)?[~^<>=v]*\d+\.\d+\.[\w.-]+"
    r"|(?:self|this|args|config|settings|process)\.[\w.]+|\w+(?:_token|_key|Token|Key)"
)
_SECRET_KEY = re.compile(rf"(?i){_SECRET_NAME}$")
_SECRET_VARIABLE = re.compile(rf"(?i)(?:{_SECRET_NAME}|_key|_pass)$")
_SHORTEST = 8


@attrs.frozen
class Settings:
    """`patterns` are more regular expressions to mask. Their speed is up to you."""

    patterns: tuple[str, ...] = ()


class RedactSecrets:
    """Masks results before any other plugin sees them, and requests after other plugins have added to them."""

    name = "redact-secrets"
    manifest = Manifest(capabilities=["hooks", "messageBuilders"], guard=True)

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Collect what to look for."""
        self._patterns = [_KEYS, *map(re.compile, ctx.config_as(Settings).patterns)]
        values = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
        self._values = sorted((value for value in values if len(value) >= _SHORTEST), key=len, reverse=True)
        self._masked: dict[int, tuple[Message, Message]] = {}
        api.register_message_builder(MessageBuilder(self.name, self._mask_messages))

    @hookimpl
    def after_tool(self, result: ToolResult) -> AfterToolResult | None:
        """Mask the output."""
        output = self._mask(result.output)
        return None if output == result.output else AfterToolResult(result=ToolResult(output, result.is_error))

    @hookimpl(trylast=True)
    def before_model(self, request: ModelRequest) -> BeforeModelResult | None:
        """Mask ahead of the builders too: one that shortens a message could cut a key past recognition."""
        messages = self._mask_messages(request.messages)
        return None if messages == list(request.messages) else BeforeModelResult(messages=messages)

    def _mask_messages(self, messages: Sequence[Message]) -> list[Message]:
        if len(self._masked) > 4 * len(messages) + 1000:
            self._masked.clear()  # Some builder makes new messages for every request.
        for message in messages:
            # The original is kept, so that its id cannot pass to another message.
            if id(message) not in self._masked:
                parts = tuple(map(self._mask_part, message.content))
                masked = message if parts == message.content else attrs.evolve(message, content=parts)
                self._masked |= {id(message): (message, masked), id(masked): (masked, masked)}
        return [self._masked[id(message)][1] for message in messages]

    def _mask_part(self, part: Any) -> Any:
        field = {TextPart: "text", ToolCall: "input", ToolResultPart: "output"}.get(type(part))
        return attrs.evolve(part, **{field: self._mask(getattr(part, field))}) if field else part

    def _mask(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {self._mask(name): self._mask(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._mask(item, key) for item in value]
        if not isinstance(value, str):
            return value
        if _SECRET_KEY.search(key[-20:]) and _looks_secret(value):
            return MASK
        for known in self._values:
            value = value.replace(known, MASK)
        for pattern in self._patterns:
            value = pattern.sub(MASK, value)
        for pattern in _IN_URL, _BASIC:
            value = pattern.sub(rf"\1{MASK}", value)
        return _ASSIGNED.sub(lambda match: match[1] + MASK if _looks_secret(match[2]) else match[0], value)


def _looks_secret(value: str) -> bool:
    """One word with a digit, and not code such as `token = read_token(path)`."""
    is_word = len(value) >= _SHORTEST and not re.search(r"\s", value)
    return is_word and bool(re.search(r"\d", value)) and not _CODE.fullmatch(value)


plugin = RedactSecrets
