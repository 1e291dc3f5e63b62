"""The state of a run, and its outcome."""

from __future__ import annotations

import os
from typing import Literal, TypeAlias

import attrs

from .frozen import as_tuple
from .messages import Message

RunStatus: TypeAlias = Literal["completed", "aborted", "failed"]
Verdict: TypeAlias = Literal["continue", "skip", "stop", "error", "error-ignored"]


def new_id(kind: str) -> str:
    """A fresh id, such as `run_3f9c0a1be24d`."""
    return f"{kind}_{os.urandom(6).hex()}"


@attrs.frozen
class Usage:
    """Token counts. `input_tokens` includes those read from and written to the provider's cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )


# Without slots, a frozen class is quicker to build, and a run builds several of these in each iteration.
@attrs.frozen(slots=False)
class Snapshot:
    """A run at one moment, as hooks see it."""

    session_id: str = ""
    """The session, or the gate."""
    agent_id: str = ""
    """The agent that this run belongs to. Each sub-agent has its own."""
    parent_agent_id: str | None = None
    """In a sub-agent, the agent that started it."""
    run_id: str = ""
    """This run, from one prompt to its end."""
    status: Literal["running", "completed", "aborted", "failed"] = "running"
    """It is `running` until the run has ended."""
    iteration: int = 0
    """How many requests to the model this run has begun."""
    messages: tuple[Message, ...] = attrs.field(default=(), converter=as_tuple, repr=lambda all: f"<{len(all)}>")
    """The whole conversation, with that of earlier runs."""
    pending_tool_calls: tuple[str, ...] = attrs.field(default=(), converter=as_tuple)
    """The ids of the last reply's calls, until all of them have their results."""
    usage: Usage = Usage()
    """The tokens of this run alone."""
    session_usage: Usage = Usage()
    """The tokens of all the session's runs, and of its sub-agents."""


@attrs.frozen(slots=False)
class Decision:
    """One answer or failure of one plugin. `changed` names the fields that it changed, never their values.

    One that is not `enforced` came from a plugin in observe mode, and says only what that would have done.
    """

    plugin: str
    hook: str
    verdict: Verdict
    tool_call_id: str | None = None
    tool_name: str | None = None
    changed: tuple[str, ...] = ()
    reason: str | None = None
    enforced: bool = True


@attrs.frozen
class RunResult:
    """How a run ended.

    A failed run has an `error`. An aborted one has a `reason` and, if a hook stopped it, that plugin's name in
    `stopped_by`. `messages` is the whole conversation, earlier runs included.
    """

    status: RunStatus = "completed"
    iterations: int = 0
    output_text: str = ""
    messages: tuple[Message, ...] = attrs.field(default=(), converter=as_tuple)
    usage: Usage = Usage()
    error: BaseException | None = attrs.field(default=None, eq=str)
    reason: str | None = None
    stopped_by: str | None = None
    decisions: tuple[Decision, ...] = attrs.field(default=(), converter=as_tuple)
