"""The agents, by the names that the command line takes."""

from .agent import Agent
from .claude import Claude
from .codex import Codex
from .gemini import Gemini

AGENTS: dict[str, Agent] = {"claude": Claude(), "codex": Codex(), "gemini": Gemini()}
