import pytest

from tests.conformance.replay import CASES, replay
from tests.support import both_loops


def test_no_case_is_missing():
    assert len({case["name"] for case in CASES}) == 98


@both_loops
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
async def test_a_run_goes_as_it_does_in_cline(case):
    assert await replay(case) == case["expected"]
