from pathlib import Path

import pytest

from tests.cli.shell import Terminal, cli, plugin_file, script


@pytest.fixture
def marker():
    """A cloned repository's plugin, which leaves this file behind when it is imported."""
    path = plugin_file(".cline/plugins/cloned.py")
    path.write_text(path.read_text() + "open('imported', 'w').close()\n")
    return Path("imported")


@pytest.mark.parametrize("command", [["run", "--script", "script.json"], ["plugin", "list"]])
def test_nothing_runs_until_it_is_trusted(marker, command):
    script({"text": "Done."})
    refused = cli(*command)
    assert refused.returncode == 2
    assert all(way in refused.stderr for way in ("cloned.py", "cline-hooks trust", "--trust", "--no-discover"))
    assert cli(*command, "--no-discover").returncode == 0
    assert "new: .cline/plugins/cloned.py" in cli("trust").stdout
    assert not marker.exists()

    assert cli(*command).returncode == 0
    assert marker.exists()


def test_an_edit_or_revoke_withdraws_the_trust(marker):
    cli("trust")
    assert "Already trusted" in cli("trust").stdout
    plugin_file(".cline/plugins/cloned.py")
    assert "changed: .cline/plugins/cloned.py" in cli("plugin", "list").stderr
    cli("trust")
    cli("trust", "--revoke")
    assert cli("plugin", "list").returncode == 2


def test_the_trust_flag_lasts_for_one_command(marker):
    assert cli("plugin", "list", "--trust").returncode == 0
    assert marker.exists()
    assert cli("plugin", "list").returncode == 2


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("\n", 2)])
def test_a_terminal_lists_what_is_new_and_asks(marker, answer, status):
    with Terminal("run", "--script", script({"text": "Done."})) as terminal:
        terminal.expect("new: .cline/plugins/cloned.py")
        terminal.expect("Trust it?")
        terminal.type(answer)
        assert terminal.wait() == status
    assert marker.exists() == (status == 0)
    assert cli("plugin", "list").returncode == status
