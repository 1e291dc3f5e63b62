"""Background sub-agents, with Markdown presets and handoff notes.

A sub-agent has its parent's plugins, guards and policies, so it is no way around them, and it ends with its parent.
"""

from __future__ import annotations

from typing import Any

import anyio
import attrs

from cline_hooks import Manifest, PluginApi, PluginContext, RunResult, Session, create_tool

from .handoffs import Handoffs
from .presets import load_presets

_MOST_WAIT_SECONDS = 300


@attrs.frozen
class Settings:
    """How deep sub-agents may nest, and how many one agent may have at work."""

    max_depth: int = 2
    max_running: int = 4


@attrs.define
class _Member:
    session: Session
    idle: anyio.Event = attrs.Factory(anyio.Event)
    result: RunResult | None = None
    is_awaited: bool = False


class Squad:
    """A sub-agent's answer reaches its parent only as a tool's result, where redactors see it."""

    name = "agents-squad"
    manifest = Manifest(capabilities=["tools"])

    def setup(self, api: PluginApi, ctx: PluginContext) -> None:
        """Register the tools. An agent at the depth limit gets only the handoff notes."""
        self._ctx, self._settings = ctx, ctx.config_as(Settings)
        self._workspace = ctx.workspace_info.root_path if ctx.workspace_info else None
        self._members: dict[str, _Member] = {}
        handoffs = Handoffs(ctx)
        api.register_tool(create_tool(handoffs.save_handoff))
        api.register_tool(create_tool(handoffs.read_handoff))
        if (ctx.session.depth if ctx.session else 0) < self._settings.max_depth:
            for method in self.list_agent_presets, self.start_subagent, self.message_subagent, self.get_subagent:
                api.register_tool(create_tool(method, timeout=_MOST_WAIT_SECONDS + 10))

    def list_agent_presets(self) -> list[dict[str, str]]:
        """List the kinds of sub-agent that you can start."""
        presets = load_presets(self._workspace).items()
        return [{"name": name, "description": each.description, "layer": each.layer} for name, each in presets]

    async def start_subagent(self, task: str, preset: str = "scout") -> dict[str, str]:
        """Start a sub-agent in the background. It sees none of this conversation. You are told when it is done.

        Args:
            task: The whole task, with everything that it needs to know.
            preset: A name from list_agent_presets.
        """
        self._check_room()
        presets = load_presets(self._workspace)
        if (chosen := presets.get(preset.lower())) is None:
            raise ValueError(f'There is no preset "{preset}". Choose from: {", ".join(presets)}.')
        session = await self._ctx.start_session(**chosen.settings)
        self._members[agent := f"{preset.lower()}-{len(self._members) + 1}"] = _Member(session)
        self._ctx.start_task(self._work, agent, task)
        return {"agent": agent}

    async def message_subagent(self, agent: str, prompt: str) -> dict[str, str]:
        """Give a sub-agent that is done a further prompt. It remembers its conversation.

        Args:
            agent: The id that starting it gave.
            prompt: What to do next.
        """
        if not (member := self._find(agent)).idle.is_set():
            raise ValueError(f"{agent} is still at work. Wait for it with get_subagent.")
        self._check_room()
        member.idle, member.result = anyio.Event(), None
        self._ctx.start_task(self._work, agent, prompt)
        return {"agent": agent}

    async def get_subagent(self, agent: str, wait_seconds: float = 0) -> dict[str, Any]:
        """Get a sub-agent's state and its answer. Wait for your sub-agents before you finish.

        Args:
            agent: The id that starting it gave.
            wait_seconds: How long to wait for it to be done, up to 300.
        """
        member = self._find(agent)
        member.is_awaited = True
        try:
            with anyio.move_on_after(min(max(wait_seconds, 0), _MOST_WAIT_SECONDS)):
                await member.idle.wait()
        finally:
            member.is_awaited = False
        if (result := member.result) is None:
            return {"agent": agent, "status": "running"}
        problem = str(result.error) if result.error else result.reason
        return {"agent": agent, "status": result.status, "answer": result.output_text, "problem": problem}

    def _check_room(self) -> None:
        if sum(not member.idle.is_set() for member in self._members.values()) >= self._settings.max_running:
            raise ValueError(f"{self._settings.max_running} sub-agents are at work. Wait for one with get_subagent.")

    def _find(self, agent: str) -> _Member:
        if agent not in self._members:
            raise ValueError(f'There is no sub-agent "{agent}". There are: {", ".join(self._members) or "none"}.')
        return self._members[agent]

    async def _work(self, agent: str, prompt: str) -> None:
        member = self._members[agent]
        try:
            member.result = await member.session.run(prompt)
        finally:
            member.idle.set()
        if not member.is_awaited:
            self._ctx.steer(f"Sub-agent {agent} is done. Read its answer with get_subagent.")


plugin = Squad
