"""Plugin files for the tests of loading."""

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
