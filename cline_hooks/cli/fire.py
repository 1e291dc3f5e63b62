"""`cline-hooks fire`."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any

import attrs
import click

from ..data.errors import HookError
from ..data.runs import Decision
from ..data.wire import to_wire
from ..hooks.chains import SteeringChain
from ..hooks.kinds import CHAINS
from ..registry.reports import logged_failures
from .decisions import describe_decision
from .options import Shared, shared_options
from .samples import read_arguments, warn_of_stand_in
from .terminal import Exit, say, show_error, show_table


@attrs.frozen
class _Fired:
    plugins: list[str]
    reached: set[str]
    decisions: list[Decision]
    answer: Any
    error: HookError | None


@click.command()
@click.argument("hook")
@click.option("--tool", metavar="NAME", help="The tool that is called, for before_tool and after_tool.")
@click.option("--input", metavar="JSON", help="The call's input.")
@click.option("--output", metavar="TEXT_OR_JSON", help="The tool's output, for after_tool.")
@click.option("--prompt", metavar="TEXT", help="The user's message.")
@click.option("--text", metavar="TEXT", help="The model's reply, for after_model.")
@click.option("--event", metavar="TYPE", help="The event's type, for on_event.")
@click.option("--json", "as_json", is_flag=True, help="Print the decisions and the answer as one JSON object.")
@shared_options
def fire(shared: Shared, hook: str, as_json: bool, **options: str | None) -> None:
    """Fire one HOOK, with no model and no tool run. Exits with 3 on a stop or a skip."""
    given = read_arguments(options)
    with contextlib.redirect_stdout(sys.stderr):
        fired = shared.run(_fire, shared, hook, given)

    answer = fired.answer and {key: value for key, value in to_wire(fired.answer).items() if key != "decisions"}
    if as_json:
        click.echo(json.dumps({"decisions": to_wire(fired.decisions), "answer": answer, "error": to_wire(fired.error)}))
    elif not fired.plugins:
        say(f"No plugin implements {hook}.")
    else:
        show_table(["Plugin", "Decision"], _rows(fired))
        if fired.error is None:
            shown = answer and {key: value for key, value in answer.items() if value is not False and value != []}
            say(f"\nCombined answer: {'none' if answer is None else json.dumps(shown, ensure_ascii=False)}", "bold")
    if fired.error is not None:
        show_error(fired.error)
        sys.exit(Exit.FAILED)
    sys.exit(Exit.STOPPED if fired.answer and fired.answer.decided_by else Exit.COMPLETED)


async def _fire(shared: Shared, hook: str, given: dict[str, Any]) -> _Fired:
    calls: list[tuple[str, str]] = []
    async with shared.harness(monitor=lambda plugin, step, seconds: calls.append((plugin, step))) as harness:
        warn_of_stand_in(harness.session, given.get("tool"))
        answer = error = None
        try:
            with logged_failures() as logged:
                answer = await harness.fire(hook, **given)
        except HookError as failure:
            error = failure
        decisions = [event.decision for event in harness.events if event.decision]
        if not issubclass(CHAINS[hook], SteeringChain):
            # An observer makes no decisions, so its failure would pass for silence.
            decisions += [Decision(each.plugin, hook, "error-ignored", reason=each.problem) for each in logged]
        plugins = list(dict.fromkeys(impl.plugin for impl in harness.session.gate.manager.hook.impls[hook]))
        return _Fired(plugins, {plugin for plugin, step in calls if step == hook}, decisions, answer, error)


def _rows(fired: _Fired) -> Iterator[tuple[str, str]]:
    for plugin in fired.plugins:
        said = [describe_decision(decision)[0] for decision in fired.decisions if decision.plugin == plugin]
        yield plugin, "; then ".join(said) or ("no answer" if plugin in fired.reached else "not reached")
