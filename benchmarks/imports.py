"""The import of each library's agent, in a fresh process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from .measuring import Case
from .peers import LANGCHAIN, PYDANTIC_AI, ROOT, STRANDS
from .suite import US, Benchmark, Run
from .targets import speedup

WORK = "Import"
WITH_HOST = f"{US} (with the host)"
OURS = {
    US: "from cline_hooks import Manifest, PluginContext, create_tool, hookimpl",
    WITH_HOST: "from cline_hooks import ClineCore",
}
THEIRS = {
    STRANDS: "from strands import Agent",
    PYDANTIC_AI: "from pydantic_ai import Agent",
    LANGCHAIN: "from langchain.agents import create_agent",
}


def child_environment() -> dict[str, str]:
    """An environment in which Python finds this checkout from any folder, and caches bytecode as an install would."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return env | {"PYTHONPATH": str(ROOT)}


def _time_import(statement: str) -> float:
    """The child times itself, which leaves out the interpreter's start and exit."""
    program = f"import time; start = time.process_time(); {statement}; print(time.process_time() - start)"
    return float(subprocess.check_output([sys.executable, "-c", program], env=child_environment()))


def _cases(run: Run) -> Iterator[Case]:
    statements = OURS | {peer.name: statement for peer, statement in THEIRS.items() if run.has(peer)}
    for subject, statement in statements.items():
        if not run.tiny:
            _time_import(statement)  # The first import may have to compile bytecode.
        yield Case(WORK, subject, partial(_time_import, statement))


BENCHMARK = Benchmark(_cases, [speedup(WORK, US, *(peer.name for peer in THEIRS), at_least=5)])
