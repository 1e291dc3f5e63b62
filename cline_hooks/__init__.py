"""Agent plugins as pluggy hookimpls. The names in `__all__` are the public interface; all else is private."""

from ._util.exports import lazy_exports as _lazy_exports

__version__ = "0.1.0"

# The one list of public names is __init__.pyi, which type checkers read too. Each name is imported on first use, so
# that a plugin's tests and its worker never pay for a host.
__all__, __getattr__, __dir__ = _lazy_exports(__name__)
