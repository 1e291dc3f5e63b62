"""Agent plugins as pluggy hookimpls. The names in `__all__` are the public interface; all else is private."""

import importlib as _importlib

__version__ = "0.1.0"

# The one list of public names is __init__.pyi, which type checkers read too. Each name is imported on first use, so
# that a plugin's tests and its worker never pay for a host.
_LINES = map(str.split, __spec__.loader.get_data(f"{__file__}i").decode().splitlines())
_HOMES = {words[3]: words[1] for words in _LINES if words[:1] == ["from"]}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(_importlib.import_module(_HOMES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
