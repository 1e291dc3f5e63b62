"""Public names that are imported on first use."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any


def lazy_exports(package: str) -> tuple[list[str], Callable[[str], object], Callable[[], list[str]]]:
    """The `__all__`, `__getattr__` and `__dir__` of `package`, from the `__init__.pyi` that type checkers read too.

    The stub has one line for each name: `from .module import Name as Name`.
    """
    namespace: dict[str, Any] = vars(sys.modules[package])
    stub = namespace["__spec__"].loader.get_data(f"{namespace['__file__']}i").decode()
    homes = {words[3]: words[1] for words in map(str.split, stub.splitlines()) if words[:1] == ["from"]}

    def get(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = namespace[name] = getattr(importlib.import_module(homes[name], package), name)
        return value

    return sorted(homes), get, lambda: sorted({*namespace, *homes})
