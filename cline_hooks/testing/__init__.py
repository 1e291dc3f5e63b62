"""The plugin author's kit: prove offline that a plugin works, in any load order.

The Hypothesis strategies are in `cline_hooks.testing.strategies`, which needs the `testing` extra.
"""

from .checks import check_invariant, check_order
from .harness import AsyncHarness, Harness
from .mends import Mend
from .order_reports import OrderError, OrderReport, VacuousCheckWarning
from .trials import Trial

__all__ = [
    "AsyncHarness",
    "Harness",
    "Mend",
    "OrderError",
    "OrderReport",
    "Trial",
    "VacuousCheckWarning",
    "check_invariant",
    "check_order",
]
