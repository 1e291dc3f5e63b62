import shlex
import sys
from types import SimpleNamespace

import attrs
import pytest

from cline_hooks.plugins import notify
from tests.support import write

TEXT = '-u "a" & (do shell script "b") $(c) `d` <b>e</b> \\n'


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """Puts stand-ins for both programs on PATH, and gives the arguments that they got."""
    log = write(tmp_path / "log", "")
    for program in "notify-send", "osascript":
        write(tmp_path / program, f"#!/bin/sh\nprintf '%s\\0' {program} \"$@\" >> {shlex.quote(str(log))}").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    return lambda: log.read_text(encoding="utf-8").split("\0")[:-1]


@pytest.fixture(autouse=True)
def platform(request, monkeypatch):
    monkeypatch.setattr(notify, "sys", SimpleNamespace(**vars(sys) | {"platform": getattr(request, "param", "linux")}))


def test_text_stays_text_on_linux(plugin_harness, shown, workspace):
    plugin_harness(notify.plugin, cwd=workspace).run([{"text": TEXT}])
    body = '-u "a" &amp; (do shell script "b") $(c) `d` &lt;b&gt;e&lt;/b&gt; \\\\n'
    assert shown() == ["notify-send", "--app-name=cline-hooks", "--", "Agent finished in work space", body]


@pytest.mark.parametrize("platform", ["darwin"], indirect=True)
def test_text_stays_text_on_macos(plugin_harness, shown):
    plugin_harness(notify.plugin).run([{"text": TEXT}])
    program, option, script, *arguments = shown()
    assert (program, option, arguments) == ("osascript", "-e", ["Agent finished", TEXT])
    assert "shell" not in script


def test_the_text_is_one_short_printable_line(plugin_harness, shown):
    plugin_harness(notify.plugin).run([{"text": "a\0\x1b\n\nb " + "c" * 999}])
    assert shown()[-1] == "a b " + "c" * 216


def test_failures_dry_runs_and_sub_agents_are_quiet(plugin_harness, shown):
    plugin_harness(notify.plugin, dry_run=True).run([{"text": "Done."}])
    (harness := plugin_harness(notify.plugin)).run([{"error": "Down."}])
    harness.fire("after_run", snapshot=attrs.evolve(harness.arguments("after_run")["snapshot"], parent_agent_id="a"))
    assert shown() == []
    harness.fire("after_run")
    assert shown()


def test_a_broken_or_missing_program_is_logged_and_the_run_completes(plugin_harness, shown, tmp_path, caplog):
    program = write(tmp_path / "notify-send", "#!/bin/sh\necho no desktop >&2; exit 1")
    assert plugin_harness(notify.plugin).run([{"text": "Done."}]).status == "completed"
    program.unlink()
    assert plugin_harness(notify.plugin).run([{"text": "Done."}]).status == "completed"
    assert "no desktop" in caplog.text
    assert "not on PATH" in caplog.text
