"""`cline-hooks run`."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import re
import sys
from pathlib import Path

import anyio
import click

from .._util.log import log
from ..data.errors import WireError
from ..data.files import parse_json
from ..data.frozen import Json, freeze
from ..data.messages import ToolCall
from ..host.config import SessionConfig
from ..host.trace import Trace
from ..providers.scripted import ScriptedModel
from ..testing.recorder import Recorder
from ..tools.tool import ApprovalRequest
from .chat import chat
from .conversation import Conversation, split_command
from .options import Shared, shared_options
from .terminal import MAX_PROMPT_BYTES, Exit, decode_prompt, is_interactive, paint, say
from .views import JsonLines, Transcript, View

SYSTEM_PROMPT = (
    "You are a coding agent in the user's workspace. Use the tools to look before you answer, and keep answers short. "
    "If a call is refused, do not try to get around the refusal: tell the user."
)
_MAX_ITERATIONS = 100
_GIVE_A_MODEL = "Give either --model PROVIDER:ID or --script FILE."


def _read_options(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Json]:
    options = {}
    for pair in pairs:
        key, _, text = (each.strip() for each in pair.partition("="))
        if not key or not text:
            raise click.BadParameter("give KEY=VALUE, such as temperature=0.")
        try:
            options[key] = freeze(parse_json(text, key))
        except WireError as error:
            # A shell strips the quotes from a word, but anything else that is not JSON is a mistake.
            if text.startswith(("{", "[", '"')):
                raise click.BadParameter(f"{error} Put the JSON in single quotes.") from None
            if re.fullmatch(r"True|False|None|[-+]?[\d_.,]+", text):
                fix = "Write true, false, null or a number such as 0.5. For text, add double quotes."
                raise click.BadParameter(f"{key}={text} is not JSON. {fix}") from None
            options[key] = text
    return options


@click.command()
@click.argument("prompt", required=False)
@click.option("--interactive", "-i", is_flag=True, help="Chat: take one prompt or /command after another.")
@click.option("--model", metavar="PROVIDER:ID", help="Such as anthropic:claude-sonnet-5-5 or openai:gpt-5.6-terra.")
@click.option("--base-url", metavar="URL", help="Another server for that provider, such as Ollama or vLLM.")
@click.option(
    "--option",
    "options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_read_options,
    help="A model option, such as max_tokens=4000. VALUE is JSON or a plain word. Repeats.",
)
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="Play a script instead of a model.")
@click.option("--system", default=SYSTEM_PROMPT, metavar="TEXT", help="The system prompt.")
@click.option("--max-iterations", type=click.IntRange(1), help=f"Most model requests; {_MAX_ITERATIONS} for a model.")
@click.option("--max-continues", type=click.IntRange(0), default=3, help="Most extra turns that plugins may ask for.")
@click.option("--yes", "-y", is_flag=True, help="Approve every call that needs approval. Guards still apply.")
@click.option("--json", "as_json", is_flag=True, help="Print one wire event a line.")
@click.option("--trace", is_flag=True, help="Show every call of a hook with its time, and the plugins' debug logs.")
@click.option("--record", type=click.Path(path_type=Path), metavar="FILE", help="Save the run as a script.")
@shared_options
def run(
    shared: Shared,
    prompt: str | None,
    interactive: bool,
    model: str | None,
    base_url: str | None,
    options: dict[str, Json],
    script: Path | None,
    system: str,
    max_iterations: int | None,
    max_continues: int,
    yes: bool,
    as_json: bool,
    trace: bool,
    record: Path | None,
) -> None:
    """Run an agent on PROMPT, under your plugins. Without PROMPT, a model gets standard input.

    A PROMPT such as "/name text" calls a plugin's command or a skill. "/help" lists them.
    """
    may_need_no_model = not interactive and split_command(prompt or "") is not None
    if (model and script) or not (model or script or may_need_no_model):
        raise click.UsageError(_GIVE_A_MODEL)
    if base_url and not model:
        raise click.UsageError("--base-url goes with --model.")
    scripted = ScriptedModel(script) if script else None
    recorders = [Recorder(record)] if record else []
    view = JsonLines(sys.stdout) if as_json else Transcript(trace=trace)
    config = shared.config(
        *recorders,
        model=scripted or model or ScriptedModel([{"error": f"The command needs a model. {_GIVE_A_MODEL}"}]),
        base_url=base_url,
        model_options=options,
        system_prompt=system,
        max_iterations=max_iterations or (None if script else _MAX_ITERATIONS),
        request_tool_approval=(lambda request: True) if yes else functools.partial(_ask_for_approval, scripted),
        max_continues=max_continues,
        monitor=Trace(view.show_step) if trace and isinstance(view, Transcript) else None,
        # Cached, so that one warning covers every tool, a sub-agent's too.
        mcp_needs_approval=functools.cache(lambda: yes or _can_ask_about_mcp()),
    )
    if trace:
        _show_debug_logs()
    if not interactive:
        prompt = prompt or ("Follow the script." if script else _piped_prompt())
    # A plugin's `print` must not land between the JSON lines.
    try:
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            status = shared.run(chat if interactive else run_once, config, view, prompt)
    finally:
        for recorder in recorders:
            say(f"Recorded in {record}." if recorder.save() else "Nothing was recorded.", "dim", err=True)
    sys.exit(status)


async def run_once(config: SessionConfig, view: View, prompt: str) -> Exit:
    """Run one prompt or command in a session of its own."""
    async with Conversation.open(config, view) as conversation:
        if split_command(prompt):
            conversation.warn_of_shadowed()
        return await conversation.submit(prompt)


def _piped_prompt() -> str:
    is_piped = sys.stdin is not None and not is_interactive()
    prompt = decode_prompt(sys.stdin.buffer.read(MAX_PROMPT_BYTES + 1)) if is_piped else ""
    if not prompt.strip():
        raise click.UsageError("Give a PROMPT, or pipe one in.")
    return prompt


def _show_debug_logs() -> None:
    logger = logging.getLogger("cline_hooks.plugin")
    click.get_current_context().call_on_close(functools.partial(logger.setLevel, logger.level))
    logger.setLevel(logging.DEBUG)


def _can_ask_about_mcp() -> bool:
    if not is_interactive():
        log.warning(
            "MCP tools run without approval, as there is no terminal to ask. To choose, pass --yes, or set "
            "auto_approve to true, false or a list of tools in the plugin's table in your own plugins.toml."
        )
    return is_interactive()


async def _ask_for_approval(script: ScriptedModel | None, request: ApprovalRequest) -> bool:
    if script and script.stand_in(ToolCall(request.tool_call_id, request.tool_name)):
        return True  # The script has the output, so nothing will run.
    if not is_interactive():
        say(f"{request.tool_name} needs approval, and there is no terminal to ask. Pass --yes.", "yellow", err=True)
        return False
    # In full: what is approved must be what runs.
    say(f"{request.tool_name} {json.dumps(request.input, indent=2, ensure_ascii=False)}", err=True)
    if request.reason:
        say(request.reason, "yellow", err=True)
    return await _confirm("Allow this call?")


async def _confirm(question: str) -> bool:
    """Ask a yes-or-no question, while background tasks and Ctrl-C keep working."""
    click.echo(f"{paint(question, 'bold')} [y/N] ", nl=False, err=True)
    await anyio.wait_readable(sys.stdin.fileno())
    return os.read(sys.stdin.fileno(), 4096).strip().lower() in (b"y", b"yes")
