"""`cline-hooks run`."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import click

from ..data.events import Event
from ..data.messages import ToolCall
from ..data.runs import RunResult
from ..data.tools import ApprovalRequest
from ..host.config import SessionConfig
from ..providers.scripted import ScriptedModel
from .options import Shared, open_session, shared_options
from .recording import Recorder
from .rendering import JsonLines, Transcript
from .terminal import Exit, confirm, is_interactive, say, show_error

SYSTEM_PROMPT = (
    "You are a coding agent in the user's workspace. Use the tools to look before you answer, and keep answers short. "
    "If a call is refused, do not try to get around the refusal: tell the user."
)
_MAX_ITERATIONS = 100


@click.command()
@click.argument("prompt", required=False)
@click.option("--model", metavar="PROVIDER:ID", help="Such as anthropic:claude-sonnet-4-5 or openai:gpt-5.")
@click.option("--base-url", metavar="URL", help="Another server for that provider, such as Ollama or vLLM.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="Play a script instead of a model.")
@click.option("--system", default=SYSTEM_PROMPT, metavar="TEXT", help="The system prompt.")
@click.option("--max-iterations", type=click.IntRange(1), help=f"Most model requests; {_MAX_ITERATIONS} for a model.")
@click.option("--yes", "-y", is_flag=True, help="Approve every call that needs approval. Guards still apply.")
@click.option("--json", "as_json", is_flag=True, help="Print one wire event a line.")
@click.option("--trace", is_flag=True, help="Show every decision of every hook.")
@click.option("--record", type=click.Path(path_type=Path), metavar="FILE", help="Save the run as a script.")
@shared_options
def run(
    shared: Shared,
    prompt: str | None,
    model: str | None,
    base_url: str | None,
    script: Path | None,
    system: str,
    max_iterations: int | None,
    yes: bool,
    as_json: bool,
    trace: bool,
    record: Path | None,
) -> None:
    """Run an agent on PROMPT, under your plugins. Without PROMPT, a model gets standard input."""
    if (model is None) == (script is None):
        raise click.UsageError("Give either --model PROVIDER:ID or --script FILE.")
    if base_url and not model:
        raise click.UsageError("--base-url goes with --model.")
    scripted = ScriptedModel(script) if script else None
    recorders = [Recorder(record)] if record else []
    config = shared.config(
        *recorders,
        model=scripted or model,
        base_url=base_url,
        system_prompt=system,
        max_iterations=max_iterations or (None if script else _MAX_ITERATIONS),
        on_event=JsonLines(sys.stdout) if as_json else Transcript(trace=trace),
        request_tool_approval=(lambda request: True) if yes else functools.partial(_ask_for_approval, scripted),
    )
    prompt = prompt or ("Follow the script." if script else _piped_prompt())
    # A plugin's `print` must not land between the JSON lines.
    try:
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = shared.run(run_once, config, prompt)
    finally:
        for recorder in recorders:
            say(f"Recorded in {record}." if recorder.save() else "Nothing was recorded.", "dim", err=True)
    sys.exit(report(result))


async def run_once(config: SessionConfig, prompt: str) -> RunResult:
    """Run one prompt. If the reader of our output goes away, as `head` does, the run ends."""
    show: Callable[[Event], Any] = config.on_event or (lambda event: None)

    def listen(event: Event) -> None:
        try:
            show(event)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            session.abort("Standard output was closed.")

    async with open_session(attrs.evolve(config, on_event=listen)) as session:
        return await session.run(prompt)


def report(result: RunResult) -> Exit:
    """Say how a run ended, unless it completed, and return its exit status."""
    if result.error is not None:
        show_error(result.error)
        return Exit.FAILED
    if result.stopped_by is not None:
        say(f'The run was stopped by "{result.stopped_by}": {result.reason}', "red", err=True)
        return Exit.STOPPED
    if result.status == "aborted":
        say(result.reason, "yellow", err=True)
        return Exit.INTERRUPTED
    return Exit.COMPLETED


def _piped_prompt() -> str:
    prompt = "" if is_interactive() or sys.stdin is None else sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    if not prompt.strip():
        raise click.UsageError("Give a PROMPT, or pipe one in.")
    return prompt


async def _ask_for_approval(script: ScriptedModel | None, request: ApprovalRequest) -> bool:
    if script and script.stand_in(ToolCall(request.tool_call_id, request.tool_name)):
        return True  # The script has the output, so nothing will run.
    if not is_interactive():
        say(f"{request.tool_name} needs approval, and there is no terminal to ask. Pass --yes.", "yellow", err=True)
        return False
    # In full: what is approved must be what runs.
    say(f"{request.tool_name} {json.dumps(request.input, indent=2, ensure_ascii=False)}", err=True)
    return await confirm("Allow this call?")
