"""Has Hypothesis look for a script that breaks an invariant."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from ..providers.scripted import Turn
from . import strategies
from .search import Search
from .stand_ins import workspace_stand_ins
from .trials import closed_script

# isort: split
# After `strategies`, whose ImportError names the extra.
import hypothesis
from hypothesis.strategies import SearchStrategy


def find_script(
    search: Search,
    scripts: SearchStrategy[Any] | None,
    phrases: list[str],
    breaks: Callable[[list[Turn]], bool],
    examples: int,
    seed: int,
) -> list[Turn]:
    """The smallest drawn script that `breaks` the invariant; none if no script does."""
    if scripts is None:
        tools = workspace_stand_ins() | {tool.name: tool for tool in search.tools}
        # An invariant that names tools is about those.
        chosen = [tool for name, tool in tools.items() if name in phrases] or list(tools.values())
        scripts = strategies.scripts(*chosen, phrases=[phrase for phrase in phrases if phrase not in tools])
    options = hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    )
    try:
        return hypothesis.find(scripts.map(closed_script), breaks, settings=options, random=random.Random(seed))
    except hypothesis.errors.NoSuchExample:
        return []


def strings_in(function: Callable[..., Any]) -> Iterator[str]:
    """The strings that a function holds or names. Random text would never hit on "git push"."""
    if not inspect.isfunction(function := inspect.unwrap(getattr(function, "__func__", function))):
        return
    found: list[Any] = [function.__code__, *inspect.getclosurevars(function).nonlocals.values()]
    for value in found:
        if isinstance(value, CodeType):
            found += [*value.co_consts, *(function.__globals__.get(name) for name in value.co_names)]
        elif isinstance(value, tuple | frozenset):
            found += sorted(item for item in value if isinstance(item, str))
    texts = (value for value in found if isinstance(value, str) and value != function.__doc__)
    # pytest's rewritten asserts bring templates and names of their own.
    yield from dict.fromkeys(t for t in texts if len(t) > 3 and "%(" not in t and not t.startswith(("py", "@", "\n")))
