import json

from tests.cli.shell import cli, plugin_file
from tests.support import write


def states(*args):
    return [
        (row["name"], row["origin"], row["state"]) for row in json.loads(cli("plugin", "list", "--json", *args).stdout)
    ]


def test_the_listing_says_which_failed_and_why(cline_dir):
    good = plugin_file(cline_dir / "plugins/a.py", terms="guard=True")
    write(cline_dir / "plugins/b.py", "import sys\nsys.exit(3)")
    plugin_file(cline_dir / "plugins/c.py", hook="beforeTool()", terms="guard=True")

    done = cli("plugin", "list")

    assert (done.returncode, done.stderr) == (0, "")
    assert " ".join(done.stdout.splitlines()[2].split()) == f"a (guard) active hooks user: {good}"
    assert "b.py:2): the file does not import: SystemExit: 3." in done.stdout
    assert 'Did you mean "before_tool"?\nIt is a guard' in done.stdout
    assert [state for _, _, state in states()] == ["active", "active", "failed", "failed"]
    assert cli("plugin", "list", "--strict").returncode == 2


def test_overrides_and_untrusted_files_have_their_states(cline_dir):
    for folder in cline_dir / "plugins", ".cline/plugins":
        plugin_file(f"{folder}/guard.py", terms="guard=True")
        plugin_file(f"{folder}/plain.py")
    assert [state for _, _, state in states("--no-workspace-tools")] == ["active", "active", "untrusted", "untrusted"]
    assert states("--trust", "--no-workspace-tools") == [
        ("guard", "user", "active"),
        ("plain", "user", "replaced"),
        ("guard", "workspace", "refused"),
        ("plain", "workspace", "active"),
    ]
