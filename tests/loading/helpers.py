"""Plugin files for the tests of loading."""

import json
import os

from click.testing import CliRunner

from cline_hooks.cli import main
from tests.agent.helpers import open_session
from tests.support import write


def source(name, body="", guard=False):
    return (
        "from cline_hooks import Manifest\n"
        f"name = {name!r}\n"
        f"manifest = Manifest(capabilities=['tools'], guard={guard})\n"
        f"{body}\n"
    )


def plugin_file(path, name=None, body="", guard=False):
    """Write a plugin, by default named after its file."""
    return write(path, source(name or path.stem, body, guard))


async def load(**config):
    """Start a session and close it again, for what it says about its plugins."""
    async with open_session([], **config) as session:
        return session


async def names(**config):
    return [plugin.name for plugin in (await load(**config)).plugins]


def project(folder, *paths, capabilities=("tools",), name="my-project"):
    """Write a pyproject.toml with a table for each path."""
    tables = (f"[[tool.cline.plugins]]\npaths = [{path!r}]\ncapabilities = {list(capabilities)}\n" for path in paths)
    write(folder / "pyproject.toml", f"[project]\nname = {name!r}\n{''.join(tables)}")
    return folder


def touching(marker):
    """A line of code that shows that it ran."""
    return f"open({str(marker)!r}, 'w').close()"


# A plugin's body that tells, in its tool's description, where it runs and what it was given.
REPORTER = """
import json, os
from cline_hooks import Tool
def setup(api, ctx):
    facts = {"pid": os.getpid(), "config": dict(ctx.config), "env": sorted(v for v in os.environ if "KEY_" in v[:4])}
    api.register_tool(Tool("report", json.dumps(facts), {"type": "object"}, lambda input, context: ""))
"""


def facts_of(session):
    (facts,) = (json.loads(tool.description) for plugin in session.plugins for tool in plugin.contributions.tools)
    return facts.pop("pid") != os.getpid(), facts["config"], facts["env"]


async def report(**config):
    """Whether the one `REPORTER` was sandboxed, its config and its `KEY_` variables; then the kinds of warning."""
    async with open_session([], **config) as session:
        return *facts_of(session), {warning.type for warning in session.warnings}


def listing(workspace, *options):
    """The rows of `plugin list`."""
    result = CliRunner().invoke(main, ["plugin", "list", "--json", "--cwd", str(workspace), *options])
    assert result.stdout, result.output
    return json.loads(result.stdout)


SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "spaces": lambda text: "".join(f" \t{line}  \n" for line in text.replace("[[", "[[ ").splitlines()).encode(),
}
