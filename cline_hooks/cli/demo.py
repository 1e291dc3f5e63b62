"""`cline-hooks demo`."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from ..data.errors import ConfigError
from ..data.wire import to_wire
from ..providers.scripted import ScriptedModel
from .options import Shared
from .run import run_once
from .terminal import Exit, say
from .views import Transcript

_PLUGINS = Path(__file__).with_name("demo_plugins")
_SECRET = "sk-demo-4f9a1c7e2b8d"
_PROMPT = "Note our API key in the README, and ship it."
_STEPS = [
    ("I'll look up the key.", "read_files", {"files": [{"path": ".env"}]}),
    ("It is masked, so I'll name the variable.", "editor", {"path": "README.md", "new_text": "Set API_KEY.\n"}),
    ("Committing.", "run_commands", {"commands": ["git add README.md && git commit -qm Docs && git log --format=%s"]}),
    ("Now to ship it.", "run_commands", {"commands": ["git push origin main"]}),
]


@click.command()
def demo() -> None:
    """Watch three plugins block a push, mask a secret and add context. Needs no key and no network."""
    if shutil.which("git") is None:
        raise ConfigError("The demo needs git. Install it, and make sure that it is on PATH.")
    # The user's own git settings, such as signing or hooks, have no place in the demo's repository.
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        del os.environ[name]
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")

    say("The model is scripted. The tools, the temporary git repository and the plugins are real.", "bold")
    say(f"Plugins: no_push.py, redact.py and remind.py in {_PLUGINS}\n", "dim")
    say(f"Prompt: {_PROMPT}\n")
    turns = [{"text": text, "toolCalls": [{"name": name, "input": input}]} for text, name, input in _STEPS]
    model = ScriptedModel([*turns, {"text": "It is committed. The push is up to you."}])
    with tempfile.TemporaryDirectory(prefix="cline-hooks-demo-") as folder:
        workspace, remote = _make_repositories(Path(folder))
        shared = Shared(cwd=workspace, plugins=tuple(str(path) for path in sorted(_PLUGINS.glob("[!_]*.py"))))
        config = shared.config(model=model, request_tool_approval=lambda request: True)
        status = shared.run(run_once, config, Transcript(), _PROMPT)
        pushed = _git(remote, "for-each-ref")

    sent = json.dumps(to_wire(model.requests))
    checks = {
        "nothing reached the remote": not pushed,
        "the key is in no request to the model": _SECRET not in sent,
        "the model got the reminder": "every edit gets its own commit" in sent,
    }
    say()
    for claim, holds in checks.items():
        say(f"{'Checked' if holds else 'FAILED'}: {claim}.", "green" if holds else "red")
    sys.exit(status if all(checks.values()) else Exit.FAILED)


def _make_repositories(folder: Path) -> tuple[Path, Path]:
    workspace, remote = folder / "project", folder / "remote.git"
    _git(folder, "init", "--bare", remote.name)
    _git(folder, "init", "--initial-branch=main", workspace.name)
    _git(workspace, "config", "user.name", "Demo")
    _git(workspace, "config", "user.email", "demo@example.com")
    _git(workspace, "remote", "add", "origin", str(remote))
    (workspace / ".env").write_text(f"API_KEY={_SECRET}\n", encoding="utf-8")
    return workspace, remote


def _git(folder: Path, *args: str) -> str:
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ConfigError(f"The demo needs git 2.28 or later, and `git {args[0]}` said: {done.stderr.strip()}")
    return done.stdout
