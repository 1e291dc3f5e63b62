"""The cases again, with each plugin in a worker. Workers are slow to start: `CONFORMANCE=all` runs every case."""

import os

import pytest

from tests.conformance.replay import CASES, replay
from tests.support import write

WITH_PLUGINS = [case for case in CASES if case["plugins"]]
if os.environ.get("CONFORMANCE") == "all":
    RUNS = [(case, loop) for case in CASES for loop in ("trio", "asyncio")]
else:
    RUNS = [(case, ("trio", "asyncio")[index % 2]) for index, case in enumerate(WITH_PLUGINS[::8])]


def comparable(outcome, names):
    """A plugin's call ends with the host's latest event, which a worker cannot look at."""
    return outcome | {"calls": [call[:-1] if call[0] in names else call for call in outcome["calls"]]}


@pytest.mark.parametrize(
    ("case", "anyio_backend"), RUNS, indirect=["anyio_backend"], ids=[f"{case['name']}-{loop}" for case, loop in RUNS]
)
async def test_a_sandboxed_run_goes_as_it_does_in_cline(case, tmp_path):
    calls = write(tmp_path / "calls.jsonl", "")
    source = """
        from tests.conformance.scripted import CallFile, Scripted
        plugin = Scripted({!r}, CallFile({!r}), []).as_plugin()
    """
    paths = [write(tmp_path / f"{spec['name']}.py", source.format(spec, str(calls))) for spec in case["plugins"]]
    seen = await replay(case | {"plugins": []}, calls, sandbox=True, plugin_paths=paths)
    names = {spec["name"] for spec in case["plugins"]}
    assert comparable(seen, names) == comparable(case["expected"], names)
