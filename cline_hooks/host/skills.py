"""Skills as a session offers them: one tool for the model, and a slash command each for the user."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from .._util.spelling import suggest
from ..agent.safety import SKILLS_TOOL
from ..data.errors import ConfigError
from ..data.frozen import Json
from ..gate.commands import CommandResult
from ..registry.contributions import Command, command_name
from ..registry.reports import PluginInfo, PluginWarning, warn
from ..tools.tool import Tool, ToolContext
from .config import GateConfig
from .skill_files import Skill, find_skills, read_skill

MAX_LISTED = 1024
"""How many characters of a description the model gets with every request."""

_PURPOSE = (
    "Load the instructions of a skill. When one of these skills fits the task, call this tool first, "
    "then follow the instructions."
)
_INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "skill": {"type": "string", "description": "The name of the skill."},
        "args": {"type": ["string", "null"], "description": "Arguments for the skill, if any."},
    },
    "required": ["skill"],
}
_TAG_START = re.compile(r"<(?=[\s/]*+command-)", re.IGNORECASE)


def add_skills(
    plugins: Sequence[PluginInfo],
    config: GateConfig,
    tools: dict[str, Tool],
    commands: list[Command],
    folders: list[Path],
) -> list[PluginWarning]:
    """Add the tool and commands for the plugins' skills and, with discovery, the workspace's and the user's.

    `folders` gains those that tools may read: at once for the model's skills, and for the others as the user runs them.
    A name that is taken stays with its owner. That, and each faulty skill, is a warning and never an error.
    """
    skills, warnings = find_skills(plugins, config.cwd, discover=config.discover)
    offered = [skill for skill in skills if not skill.user_only]
    if offered and SKILLS_TOOL in tools:
        problem = f'another tool is named "{SKILLS_TOOL}", so the model cannot load skills. Rename that tool.'
        warnings.append(warn("skills_tool_taken", "skills", problem))
    elif offered:
        tools[SKILLS_TOOL] = _tool(offered)
        folders += (skill.folder for skill in offered)
    for skill in skills:
        if any(skill.name == command.name for command in commands):
            problem = f"/{skill.name} is a plugin's command, so it does not run {skill.path}. Rename one of them."
            warnings.append(warn("skill_command_taken", skill.root.owner, problem, skill.path))
        else:
            commands.append(Command(skill.name, skill.description, functools.partial(_submit, skill, folders)))
    return warnings


def _tool(skills: Sequence[Skill]) -> Tool:
    def execute(input: Json, context: ToolContext) -> str:
        return _render(_choose(skills, input["skill"]), input.get("args") or "", by_model=True)

    listing = (f"- {skill.name}: {skill.description[:MAX_LISTED]}".removesuffix(": ") for skill in skills)
    return Tool(SKILLS_TOOL, "\n".join([_PURPOSE, "", *listing]), _INPUT_SCHEMA, execute, timeout=15)


def _submit(skill: Skill, folders: list[Path], args: str) -> CommandResult:
    prompt = _render(skill, args, by_model=False)
    if skill.folder not in folders:
        folders.append(skill.folder)
    return CommandResult(submit_prompt=prompt)


def _choose(skills: Sequence[Skill], wanted: str) -> Skill:
    """The skill of that name, or else the only one named `prefix:name`."""
    name = command_name(wanted)
    exact = [skill for skill in skills if skill.name == name]
    match exact or [skill for skill in skills if skill.name.endswith(f":{name}")]:
        case [skill]:
            return skill
        case []:
            raise ConfigError(f'There is no skill "{name}". {suggest(name, (skill.name for skill in skills))}')
        case several:
            raise ConfigError(f'"{name}" is ambiguous. Choose from: {", ".join(skill.name for skill in several)}.')


def _render(listed: Skill, args: str, *, by_model: bool) -> str:
    """A skill in Cline's tags, read afresh."""
    skill, body = read_skill(listed.path, listed.root)
    if not skill.enabled:
        raise ConfigError(f'The skill "{listed.name}" has been disabled. Enable it in {skill.path}.')
    if by_model and skill.user_only:
        raise ConfigError(f'The skill "{listed.name}" is now for the user alone, who can run it as /{listed.name}.')
    description = f"Description: {skill.description}\n" if skill.description else ""
    instructions = f"{description}This skill's own files are in: {listed.folder}\n\n{body}"
    parts = [_tagged("name", listed.name)]
    if args.strip():
        parts.append(_tagged("args", args.strip()))
    parts.append(_tagged("instructions", f"\n{instructions}\n"))
    return "\n".join(parts)


def _tagged(tag: str, text: str) -> str:
    # Only our own tags are escaped, so that code and HTML in a skill arrive as written.
    return f"<command-{tag}>{_TAG_START.sub('&lt;', text)}</command-{tag}>"
