"""A set of plugins, and the host's terms, as any loop sees them."""

from __future__ import annotations

from collections.abc import Iterable

from ..data.errors import ClineHooksError, ConfigError
from ..data.messages import Message
from ..data.runs import Snapshot
from ..registry.contributions import Command
from ..registry.reports import PluginWarning
from ..tools.tool import Tool
from .commands import CommandResult, run_command
from .record import Mirror, Record
from .run import GateRun
from .state import GateState


class Gate:
    """Holds every rule of a run, so that no loop needs one of its own. Get one from `open_gate`.

    `plugins`, `failures`, `warnings` and `commands` are as on a `Session`. `run.request` puts the `rules` after the
    system prompt. `manager` is the layer below, whose hooks answer but enforce nothing.
    """

    def __init__(self, state: GateState, commands: Iterable[Command], warnings: Iterable[PluginWarning]) -> None:
        self._state = state
        self._by_name = {tool.name: tool for tool in state.tools}
        self.agent_id = state.agent_id
        self.manager = manager = state.manager
        self.plugins = manager.plugins
        self.failures = manager.failures
        self.warnings = (*warnings, *manager.warnings)
        self.rules = manager.contributions.rules
        self.commands = tuple(commands)

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The host's tools, the plugins', and those of skills and MCP servers."""
        return self._state.tools

    @property
    def steered(self) -> tuple[str, ...]:
        """The texts from `ctx.steer` that wait for the next request."""
        return tuple(self._state.steering)

    def tool(self, name: str) -> Tool | None:
        """The tool of this name, if there is one."""
        return self._by_name.get(name)

    def add_tool(self, tool: Tool) -> None:
        """Offer one more tool of the host's, from the next request on."""
        if self._by_name.setdefault(tool.name, tool) is not tool:
            raise ConfigError(f'There is a tool called "{tool.name}" already. Rename one of them.')
        self._state.tools = tuple(self._by_name.values())

    def run(self, prompt: str | Message, history: Iterable[Message] = ()) -> GateRun:
        """`async with gate.run(prompt) as run:` fires `before_run`, and `after_run` however the block is left."""
        if not (isinstance(prompt, str) or (isinstance(prompt, Message) and prompt.role == "user")):
            raise ConfigError('A prompt must be a string, or a Message with the role "user".')
        return GateRun(self._state, Record(self._state, history), prompt)

    def join(self, history: Iterable[Message] = ()) -> GateRun:
        """A run that the host began without this gate, such as one that it resumes. It fires no `before_run`."""
        record = Record(self._state, history)
        run = self._state.runs[record.run_id] = GateRun(self._state, record, None)
        return run

    def mirror(self, snapshot: Snapshot) -> GateRun:
        """A run of an agent that makes its own snapshots and events. Set `run.snapshot` before each step."""
        return GateRun(self._state, Mirror(self._state, snapshot), None)

    async def run_command(self, name: str, text: str = "") -> CommandResult:
        """Call a slash command with the `text` after its name. Running a `submit_prompt` is up to you."""
        if self.manager.phase != "active":
            raise ClineHooksError("This session or gate is closed, and so are its plugins. Open another.")
        return await run_command(self.commands, self.plugins, name, text)
