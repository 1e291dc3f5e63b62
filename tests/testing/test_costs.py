import pytest

from cline_hooks.testing.costs import Change, Cost


def test_the_figures():
    row = Cost("on_event").timed([number / 1e6 for number in range(201, 0, -1)])
    assert (row.samples, row.median_us, row.p99_us) == (201, 101, 199)


@pytest.mark.parametrize(
    ("step", "before", "now", "exceeds"),
    [
        ("on_event", 100, 125, False),
        ("on_event", 100, 126, True),
        ("on_event", 1, 4, False),
        ("import", 1000, 9000, False),
        ("import", 1000, 90_000, True),
        ("on_event", None, 1000, False),
    ],
)
def test_a_rise_must_pass_the_threshold_and_the_noise_floor(step, before, now, exceeds):
    assert Change(Cost(step), before, now).exceeds(25) is exceeds
