import os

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
    for name in list(os.environ):
        if name.startswith(("CLINE_", "ANTHROPIC_", "OPENAI_", "GIT_")):
            monkeypatch.delenv(name)
    return home / ".cline"
