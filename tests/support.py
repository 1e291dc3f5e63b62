"""Small builders that the tests share."""

import base64
import subprocess
import textwrap
import zlib
from types import SimpleNamespace

import pytest

from cline_hooks import ClineCore, Manifest, ScriptedModel, SessionConfig, Tool, hookimpl

both_loops = pytest.mark.parametrize("anyio_backend", ["trio", "asyncio"], indirect=True)
virtual_clock = pytest.mark.parametrize("anyio_backend", ["virtual"], indirect=True)

HOOKS = ("before_run", "before_model", "after_model", "before_tool", "after_tool", "after_run", "on_event")


def plugin(name, capabilities=None, setup=None, **rest):
    """A plugin object. Keywords that name a hook become hookimpls; the others go to the manifest."""
    hooks = {hook: rest.pop(hook) for hook in HOOKS if hook in rest}
    marked = {hook: f if hasattr(f, "cline_hooks_impl") else hookimpl(f) for hook, f in hooks.items()}
    manifest = Manifest(capabilities=["hooks"] if capabilities is None else capabilities, **rest)
    return SimpleNamespace(name=name, manifest=manifest, setup=setup, **marked)


def tool(name="echo", execute=None, schema=None, **options):
    """A tool that, by default, returns its input."""

    async def echo(input, context):
        return input

    return Tool(name, f"The {name} tool.", schema or {"type": "object"}, execute or echo, **options)


def calls(*pairs):
    """A script turn that makes the calls `(tool name, input)`."""
    return {"toolCalls": [{"name": name, "input": input} for name, input in pairs]}


async def run_script(turns, **config):
    """Run one prompt in a fresh session. Returns the result and the model."""
    model = ScriptedModel(turns)
    async with ClineCore() as host:
        session = await host.start(SessionConfig(model=model, **config))
        return await session.run("go"), model


def write(path, text):
    """Write dedented text, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def git(folder, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def image_block(spelling="A" * 20_000):
    """An image block with a PNG of one pixel, in whose base64 the characters of `spelling` appear."""

    def chunk(body):
        return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)

    head = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + (1).to_bytes(4) * 2 + b"\x08\0\0\0\0")
    # One more byte brings the private chunk's data to where a group of base64 characters begins.
    private = chunk(b"prVt\0" + base64.b64decode(spelling + "A" * (-len(spelling) % 4)))
    file = head + private + chunk(b"IDAT" + zlib.compress(b"\0\0")) + chunk(b"IEND")
    return {"type": "image", "data": base64.b64encode(file).decode(), "mediaType": "image/png"}
