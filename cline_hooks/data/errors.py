"""The exceptions, and helpers that word them."""

from __future__ import annotations

import importlib
import sys
import traceback
from pathlib import Path
from typing import Any

# What foreign code may raise without taking the process down: `sys.exit` in a plugin is that plugin's failure.
FAILURES = (Exception, SystemExit)


def is_failure(error: BaseException) -> bool:
    """Whether `error` is one of the `FAILURES`, or the `CancelledError` of some other task that a plugin awaited."""
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or not isinstance(error, asyncio.CancelledError):
        return isinstance(error, FAILURES)
    try:
        return not asyncio.current_task().cancelling()
    except (RuntimeError, AttributeError):  # This is no task of asyncio's.
        return True


_PACKAGE = Path(__file__).parent.parent


class ClineHooksError(Exception):
    """The base of every error that this package raises."""


class ConfigError(ClineHooksError):
    """A setting, an argument or an input file is wrong."""


class WireError(ConfigError, ValueError):
    """Data is not JSON, or does not have the expected shape."""


class ImmutableError(ClineHooksError, TypeError):
    """A hook tried to edit one of its arguments in place."""


class ModelError(ClineHooksError):
    """A model could not be reached, refused the request, or broke off its reply."""


class PluginError(ClineHooksError):
    """A plugin is at fault. `plugin` is its name; `location` is its `file:line`, where known."""

    def __init__(self, problem: str, plugin: str = "", location: str | None = None) -> None:
        where = f" ({location})" if location else ""
        super().__init__(f'Plugin "{plugin}"{where}: {problem}')
        self.problem = problem
        self.plugin = plugin
        self.location = location

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problem, self.plugin, self.location), self.__dict__


class ManifestError(PluginError):
    """A plugin's name or manifest is missing or invalid."""


class CapabilityError(PluginError):
    """What a plugin does and the capabilities that it declares disagree."""


class RegistryFrozenError(PluginError):
    """A plugin tried to register something after its `setup` had ended."""


class HookError(PluginError):
    """A hook, rule or message builder raised, answered nonsense or ran out of time. `hook` names it."""

    def __init__(self, problem: str, plugin: str = "", location: str | None = None, hook: str = "") -> None:
        super().__init__(problem, plugin, location)
        self.hook = hook


class RunStopped(ClineHooksError):
    """A hook answered `Stop`. `plugin` is its plugin's name, and `reason` what it said."""

    def __init__(self, plugin: str, reason: str | None = None) -> None:
        self.plugin = plugin
        self.reason = reason or f'Stopped by plugin "{plugin}".'
        super().__init__(plugin, self.reason)

    def __str__(self) -> str:
        return self.reason


class RelayedError(ClineHooksError):
    """A failure in another process, as it was worded there. `kind` is its class's name."""

    def __init__(self, problem: str, location: str | None, kind: str) -> None:
        super().__init__(problem)
        self.location = location
        self.kind = kind


def describe(error: BaseException) -> str:
    """One line for an exception. Ours speak for themselves; others need their type."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    text = text_of(error)
    if isinstance(error, ClineHooksError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def text_of(error: BaseException) -> str:
    """`str(error)`, or nothing if that raises: wording a failure must not cause another."""
    try:
        return str(error)
    except Exception:
        return ""


def locate(error: BaseException, file: str | Path | None = None) -> str | None:
    """The `file:line` to show for `error`: the deepest frame in `file`, else the first outside this package."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}:{error.lineno}"
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [frame for frame in frames if frame[0] == str(file)]
    foreign = [frame for frame in frames if not frame[0].startswith("<") and _PACKAGE not in Path(frame[0]).parents]
    return next((f"{name}:{line}" for name, line in own[-1:] + foreign), None)


def import_extra(module: str, extra: str, package: str) -> Any:
    """Import a module of `package`, which one of our extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        fix = f'Install cline-hooks with its "{extra}" extra, or run `pip install {package}`.'
        raise ConfigError(f"This needs the package {package} ({error}). {fix}") from error
