"""`cline-hooks order --check`."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from .._util.spelling import camel
from ..data.errors import ClineHooksError, ConfigError, HookError, describe, locate
from ..data.messages import ToolResultPart
from ..providers.scripted import read_script
from ..registry.source import Source
from ..testing import OrderError, OrderReport, Trial, VacuousCheckWarning, check_invariant, check_order
from ..testing.invariants import invariant_from
from .options import Shared, command_line, dry_context
from .terminal import Exit, one_line, say, show_error
from .views import output_text


def run_check(
    shared: Shared, sources: Sequence[Source], script: Path | None, invariant: str | None, as_json: bool, **options: Any
) -> Exit:
    """Search, and print what came of it."""
    turns = read_script(script) if script else None
    options |= {"cwd": shared.cwd, "loop": shared.loop, "context": dry_context(), "plugin_config": shared.plugin_config}
    # Whatever the plugins print or log, they would repeat in every trial.
    logging.getLogger("cline_hooks").setLevel(logging.CRITICAL)
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        options["on_trial"] = stack.enter_context(_progress())
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("always", VacuousCheckWarning)
        try:
            if invariant:
                report = check_invariant(sources, stack.enter_context(invariant_from(invariant)), turns, **options)
            else:
                report = check_order(sources, turns or [], **options)
            fault = None
        except OrderError as error:
            report, fault = error.report, error
        except Exception as error:
            if invariant is None or isinstance(error, ClineHooksError):
                raise
            raise ConfigError(
                f"The invariant raised {describe(error)}, at {locate(error, None)}. Correct that."
            ) from None
    doubts = [
        str(each.message).rpartition(" If you meant")[0] for each in caught if each.category is VacuousCheckWarning
    ]
    replay = shlex.join(["cline-hooks", *command_line(seed=options["seed"], without=["as_json"])]) if fault else None

    if as_json:
        print(json.dumps(_as_json(report, fault) | {"warnings": doubts, "replay": replay}, indent=2))
    elif fault:
        say(f"{fault}\nTo see this again, run: {replay}")
    else:
        claim = "The invariant holds" if invariant else "The outcome is the same"
        say(f"{claim} in every order{'' if report.exhaustive else ' tried'}. {report}", "yellow" if doubts else "green")
        if report.first is not None and not invariant:
            _show_outcome(report.first)
        for doubt in doubts:
            say(doubt, "yellow", err=True)
    # A plugin that fails in every order has kept the others from being tried.
    has_crashed = report.first is not None and isinstance(report.first.result.error, HookError)
    return Exit.FAILED if fault or has_crashed or (doubts and shared.strict) else Exit.COMPLETED


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[], None] | None]:
    """On a terminal, a bar that counts the trials. How many it will take is not known beforehand."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.TextColumn("{task.completed} trials"), progress.TimeElapsedColumn()
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        yield functools.partial(bar.advance, bar.add_task("", total=None))


def _as_json(report: OrderReport, fault: OrderError | None) -> dict[str, Any]:
    fields = {camel(name): value for name, value in attrs.asdict(report, recurse=False).items() if name != "first"}
    found = fault and {"message": str(fault), "orders": fault.orders, "mends": list(map(attrs.asdict, fault.mends))}
    return {"holds": fault is None, **fields, "fault": found}


def _show_outcome(trial: Trial) -> None:
    """Say what the orders agree on: a script whose calls never reach a hook passes too."""
    say(f"In each, the run {trial.status}, and {len(trial.executed)} of its calls got through.")
    through = {call.tool_call_id for call in trial.executed}
    for part in (part for message in trial.result.messages for part in message.content):
        if isinstance(part, ToolResultPart) and part.tool_call_id not in through:
            say(f"  {one_line(part.tool_name)} did not run: {one_line(output_text(part.output))}", "yellow")
    if trial.result.error is not None:
        show_error(trial.result.error)
