import contextlib
import os
import socket
import tempfile
from pathlib import Path

import pytest
import trio.testing
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("thorough", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture
def anyio_backend(request):
    """Async tests run on trio, unless marked `both_loops` or `virtual_clock` (see support.py)."""
    choice = getattr(request, "param", "trio")
    if choice == "virtual":
        return "trio", {"clock": trio.testing.MockClock(autojump_threshold=0)}
    return choice


@pytest.fixture(autouse=True)
def cline_dir(tmp_path_factory, monkeypatch):
    """No test sees the real home folder or a real key."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    for name in list(os.environ):
        if name.startswith(("CLINE_", "ANTHROPIC_", "OPENAI_", "GIT_", "CLAUDE_", "CODEX_", "GEMINI_")):
            monkeypatch.delenv(name)
    return home / ".cline"


@pytest.fixture
def runtime_dir(monkeypatch):
    """A folder for the hook servers' sockets, with a path that is short enough. Servers that are left are ended."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield Path(folder)
        for path in filter(Path.is_socket, Path(folder).glob("*/*")):
            with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(OSError):
                client.settimeout(10)
                client.connect(str(path))
                client.sendall(b'{"hook_event_name": "SessionEnd", "session_id": ""}')
                client.shutdown(socket.SHUT_WR)
                client.recv(4096)
