"""Cline's settings file, as people save it."""

import os

import pytest

from cline_hooks.host.mcp.timeouts import read_timeout
from tests.support import write

CLEAN = '{\n"mcpServers": {"db": {"env": {"KEY": "hunter2"}, "timeout": 300}, "other": 7}\n}'


@pytest.fixture
def file(cline_dir):
    (folder := cline_dir / "data" / "settings").mkdir(parents=True)
    return folder / "cline_mcp_settings.json"


def read():
    problems = []
    return read_timeout("db", problems.append), problems


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_how_the_file_was_saved_makes_no_difference(file, encoding):
    file.write_text(CLEAN, encoding, newline="\r\n")
    assert read() == (300, [])


@pytest.mark.parametrize("text", [None, "{}", '{"mcpServers": {"db": {}}}', CLEAN.replace("300", "null")])
def test_no_timeout_is_no_fault(file, text):
    if text:
        write(file, text)
    assert read() == (None, [])


@pytest.mark.parametrize(
    ("old", "new", "seconds", "cause"),
    [
        ("300", "60000", 3600, "is in seconds"),
        ("300", "0", 1, "from 1 to 3600"),
        ("300", '"300"', None, "without quotes"),
        ("300", "true", None, "must be a number"),
        ("300", "300,", None, "trailing comma"),
        ("timeout", "Timeout", None, 'Did you mean "timeout"?'),
        ("mcpServers", "mcp_servers", None, 'Did you mean "mcpServers"?'),
        (CLEAN, '{"mcpServers": ["hunter2"]}', None, '"mcpServers" must hold a JSON object'),
        (CLEAN, "", None, "found none"),
    ],
)
def test_a_fault_is_named_without_a_secret(file, old, new, seconds, cause):
    write(file, CLEAN.replace(old, new))
    found, [problem] = read()
    assert found == seconds
    assert cause in problem and file.name in problem and "hunter2" not in problem


def test_a_pipe_is_not_opened(file):
    os.mkfifo(file)
    assert "is not a file" in read()[1][0]


@pytest.mark.parametrize(("name", "value"), [("CLINE_DATA_DIR", "."), ("CLINE_MCP_SETTINGS_PATH", "settings/{}")])
def test_clines_variables_move_the_file(file, tmp_path, monkeypatch, name, value):
    write(tmp_path / "settings" / file.name, CLEAN)
    monkeypatch.setenv(name, str(tmp_path / value.format(file.name)))
    assert read() == (300, [])
