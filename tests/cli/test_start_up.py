"""Commands load on demand, and import only what they use."""

import os
import subprocess
import sys

import click
import pytest

from cline_hooks.cli import main
from tests.cli.shell import COMMAND, cli, plugin_file

FIRE = "fire", "before_tool", "--tool", "run_commands", "--input", '{"commands": ["git push"]}'
NOT_FOR_FIRE = """
    anthropic asyncio hypothesis mcp openai packaging prompt_toolkit pytest yaml
    cline_hooks.adapters cline_hooks.file_hooks cline_hooks.install cline_hooks.sandbox cline_hooks.host.mcp
    cline_hooks.cli.run cline_hooks.cli.views cline_hooks.providers.anthropic cline_hooks.providers.openai
    cline_hooks.testing.checks cline_hooks.testing.costs cline_hooks.testing.search
"""


def imported_by(code, *args, status=0):
    listing = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    done = subprocess.run([sys.executable, "-c", f"{listing}; {code}", *args], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return set(done.stderr.splitlines()[-1].split())


def imported_by_command(*args, status=0):
    return imported_by("from cline_hooks.cli import main; main()", *args, status=status)


def guard(answer):
    path = plugin_file("p.py", f"return {answer}")
    path.write_text(path.read_text().replace("import *", "import Manifest, Skip, hookimpl"))  # A star imports it all.
    return path


def test_help_imports_next_to_nothing_but_click():
    added = imported_by_command("--help") - imported_by("import click")
    assert "logging" not in added
    assert {name for name in added if name.partition(".")[0] not in {"click", *sys.stdlib_module_names}} == {
        "cline_hooks",
        "cline_hooks._util",
        "cline_hooks._util.exports",
        "cline_hooks._util.printable",
        "cline_hooks.cli",
        "cline_hooks.cli.terminal",
        "cline_hooks.data",
        "cline_hooks.data.errors",
    }


def test_fire_leaves_the_heavy_modules_unimported():
    loaded = imported_by_command(*FIRE, "--plugin", guard("Skip('No.')"), status=3)
    assert "cline_hooks.cli.fire" in loaded
    assert sorted(loaded.intersection(NOT_FOR_FIRE.split())) == []


def test_fire_needs_no_cattrs_without_an_answer_to_print():
    assert "cattrs" not in imported_by_command(*FIRE, "--plugin", guard("None"))


@pytest.mark.parametrize("name", main.commands)
def test_a_listed_summary_is_the_commands_own(name):
    command = main.get_command(click.Context(main), name)
    assert (command.name, command.get_short_help_str(limit=1000)) == (name, main.commands[name].help)


def test_a_misspelt_command_gets_what_click_would_say():
    eager = click.Group(commands=[click.Command(name) for name in main.commands])
    with pytest.raises(click.UsageError) as expected:
        eager.main(["fier"], standalone_mode=False)
    done = cli("fier")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, f"Error: {expected.value.format_message()}")


@pytest.mark.parametrize(("words", "offered"), [("f", "fire"), ("fire --too", "--tool"), ("plugin li", "list")])
def test_the_shell_completes_commands_and_their_options(words, offered):
    line = {"COMP_WORDS": f"cline-hooks {words}", "COMP_CWORD": str(len(words.split()))}
    env = os.environ | line | {"_CLINE_HOOKS_COMPLETE": "bash_complete"}
    assert subprocess.check_output(COMMAND, env=env, text=True).split() == [f"plain,{offered}"]


def test_plugins_run_with_the_garbage_collector_on():
    assert cli(*FIRE, "--plugin", plugin_file("p.py", "import gc; assert gc.isenabled()")).returncode == 0
