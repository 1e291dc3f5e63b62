"""`cline-hooks bench`."""

from __future__ import annotations

import contextlib
import json
import math
import subprocess
import sys
from pathlib import Path

import click

from ..data.errors import WireError
from ..data.files import parse_json
from ..data.wire import from_wire, to_wire
from ..plugins import workspace_tools
from ..providers.scripted import read_script
from ..testing.costs import FORMAT_VERSION, Change, Cost, Costs, compare, duration
from ..testing.meter import SECONDS_PER_HOOK, Meter
from ..testing.workloads import MOST_MESSAGES, Workload
from .options import Shared, command_line, file_hooks_option, shared_options
from .samples import read_arguments, warn_of_stand_in
from .terminal import Exit, one_line, say, show_table

_DEFAULT_CALL = {"tool": "run_commands", "input": {"commands": ["git status"]}}
_DEFAULT_THRESHOLD = 25.0
_MORE_TRIES = 5


@click.command()
@click.option("--tool", metavar="NAME", help="The tool that is called. By default, run_commands.")
@click.option("--input", metavar="JSON", help="The call's input.")
@click.option("--output", metavar="TEXT_OR_JSON", help="The tool's output, for after_tool.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="Take the calls and history from it.")
@click.option("--history", type=click.IntRange(1, MOST_MESSAGES), metavar="N", help="Messages in the conversation.")
@click.option(
    "--repeat",
    type=click.IntRange(1),
    default=1000,
    metavar="N",
    help=f"Dispatches of each hook, or as many as start within {SECONDS_PER_HOOK:g} s. By default, 1000.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, to save for --compare.")
@click.option("--compare", "baseline", type=click.Path(path_type=Path), metavar="FILE", help="A saved result.")
@click.option(
    "--threshold",
    type=float,
    metavar="PERCENT",
    help=f"Exit with 1 if a row got slower by more. By default, {_DEFAULT_THRESHOLD:g}.",
)
@file_hooks_option
@shared_options
def bench(
    shared: Shared,
    script: Path | None,
    history: int | None,
    repeat: int,
    as_json: bool,
    baseline: Path | None,
    threshold: float | None,
    file_hooks: bool,
    **options: str | None,
) -> None:
    """Show what your plugins cost, with no model and no tool run. Exits with 1 if one fails or got slower."""
    if threshold is None:
        threshold = _DEFAULT_THRESHOLD
    elif baseline is None:
        raise click.UsageError("--threshold goes with --compare FILE.")
    elif not 0 <= threshold < math.inf:
        raise click.UsageError("--threshold is a percentage of 0 or more, such as 25.")
    saved = Costs.read(baseline) if baseline else None
    if (call := read_arguments(options)) and script:
        raise click.UsageError("--script has calls of its own, so --tool, --input and --output do not go with it.")
    if call.get("tool") in (None, _DEFAULT_CALL["tool"]):
        call = _DEFAULT_CALL | call
    workload = Workload.of(call, read_script(script) if script else None, history)
    with contextlib.redirect_stdout(sys.stderr):
        costs = shared.run(_measure, shared, workload, repeat, file_hooks)
    # A machine's noise only ever adds time, so a row is slower only if it is so every time.
    for _ in range(_MORE_TRIES):
        if saved is not None and any(change.exceeds(threshold) for change in compare(saved, costs)):
            costs = _measure_afresh(costs)

    if as_json:
        click.echo(json.dumps(to_wire(costs), indent=2))
    elif costs.rows:
        show_table(["Step", "Plugin", "Median", "p99", "Samples", "Note"], map(_cells, costs.rows))
    else:
        say("There is no plugin to measure. Name one with --plugin.")
    slower = saved is not None and _show_comparison(saved, costs, threshold, err=as_json)
    sys.exit(Exit.FAILED if slower or any(row.failed for row in costs.rows) else Exit.COMPLETED)


async def _measure(shared: Shared, workload: Workload, repeat: int, file_hooks: bool) -> Costs:
    meter, calls = Meter(), workload.calls
    async with shared.harness(monitor=meter.monitor, file_hooks=file_hooks) as harness:
        for tool in {call["tool"] for call in calls} - {_DEFAULT_CALL["tool"]}:
            warn_of_stand_in(harness.session, tool)
        rows = await meter.measure(harness, workload, repeat)
    own = tuple(row for row in rows if row.plugin != workspace_tools.name or row.plugin in shared.plugins)
    call = json.dumps(calls[0], sort_keys=True) + f" and {len(calls) - 1} more" * (len(calls) > 1)
    return Costs(FORMAT_VERSION, call, shared.loop, own, workload.size)


def _measure_afresh(costs: Costs) -> Costs:
    """In a new process, since this one has already paid for the plugins' imports."""
    words = command_line(as_json=True, without=["baseline", "threshold"])
    done = subprocess.run(
        [sys.executable, "-P", "-m", "cline_hooks", *words], stdin=subprocess.DEVNULL, capture_output=True
    )
    try:
        return costs.best_of(from_wire(parse_json(done.stdout.decode(), "bench"), Costs))
    except WireError:
        return costs


def _cells(row: Cost) -> list[object]:
    p99 = row.p99_us if row.samples > 1 else None
    return [row.step, row.subject, duration(row.median_us), duration(p99), row.samples or "-", one_line(row.note)]


def _show_comparison(saved: Costs, costs: Costs, threshold: float, *, err: bool) -> bool:
    """Say which rows are slower, new or gone. Returns whether any is slower."""
    say(err=err)
    if (saved.call, saved.loop, saved.history) != (costs.call, costs.loop, costs.history):
        terms = f"{one_line(saved.call)} on {saved.loop}, with a history of {saved.history}"
        say(f"The saved result is for another call or loop: {terms}.", "yellow", err=err)
    changes = list(compare(saved, costs))
    for change in changes:
        if change.exceeds(threshold):
            say(f"Slower: {_describe(change)}", "red", err=err)
        elif change.before_us is None or change.now_us is None:
            say(f"{'New' if change.before_us is None else 'Gone'}: {_describe(change)}", "yellow", err=err)
    slower = sum(change.exceeds(threshold) for change in changes)
    compared = sum(None not in (change.before_us, change.now_us) for change in changes)
    say(f"{slower} of {compared} rows got slower by more than {threshold:g}% and the noise floor.", "bold", err=err)
    return slower > 0


def _describe(change: Change) -> str:
    figures = " -> ".join(duration(median) for median in (change.before_us, change.now_us) if median is not None)
    return f"{change.row.step} {change.row.subject}, {figures}"
