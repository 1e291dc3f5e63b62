"""The plugin author's kit: prove offline that a plugin works, in any load order.

The Hypothesis strategies are in `cline_hooks.testing.strategies`, which needs the `testing` extra.
"""

from .checks import OrderError, OrderReport, check_invariant, check_order
from .harness import AsyncHarness, Harness
from .mends import Mend
from .trials import Trial

__all__ = ["AsyncHarness", "Harness", "Mend", "OrderError", "OrderReport", "Trial", "check_invariant", "check_order"]
