from pathlib import Path

import pytest

from tests.install.conftest import workspace  # noqa: F401 - It keeps installers off the network.
from tests.install.making import plugin


@pytest.fixture
def install():
    return lambda name: plugin("install", Path(__file__).parents[2] / "docs" / "examples" / name)
