"""The plugin author's kit: prove offline that a plugin works, in any load order.

The Hypothesis strategies are in `cline_hooks.testing.strategies`, which needs the `testing` extra.
"""

from .._util.exports import lazy_exports as _lazy_exports

# The names are listed in __init__.pyi. Each is imported on first use, so a harness never pays for the order search.
__all__, __getattr__, __dir__ = _lazy_exports(__name__)
