"""Masks each request's messages at the cost of the new ones alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs

from cline_hooks import Message
from cline_hooks._util.sequences import shared_prefix


class MaskedHistory:
    """Remembers the last request, and each message besides, for requests that do not begin as the last one did."""

    def __init__(self, mask_part: Callable[[Any], Any]) -> None:
        self._mask_part = mask_part
        self._given: tuple[Message, ...] = ()
        self._masked: tuple[Message, ...] = self._given
        self._by_id: dict[int, tuple[Message, Message]] = {}

    def __call__(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        """`messages` masked, or the same tuple if they hold no secret."""
        given = messages if isinstance(messages, tuple) else tuple(messages)
        if len(self._by_id) > 4 * len(given) + 1000:
            self._by_id.clear()  # Some builder makes new messages for every request.
        kept = shared_prefix(self._given, given)
        new = given[kept:]
        masked = tuple(map(self._mask, new))
        is_clean = masked == new and (self._masked is self._given or self._masked[:kept] == given[:kept])
        self._given, self._masked = given, given if is_clean else self._masked[:kept] + masked
        return self._masked

    def _mask(self, message: Message) -> Message:
        if id(message) not in self._by_id:
            parts = tuple(map(self._mask_part, message.content))
            masked = message if parts == message.content else attrs.evolve(message, content=parts)
            # The original is kept, so that its id cannot pass to another message.
            self._by_id[id(message)] = message, masked
        return self._by_id[id(message)][1]
