"""A plugin that uses everything that an export carries, and misbehaves on request."""

import os
import time
from pathlib import Path

import attrs

from cline_hooks import Command, Manifest, MessageBuilder, Rule, Skip, TextPart, ToolResult, create_tool, hookimpl

name = "export_plugin"
manifest = Manifest(capabilities=["hooks", "tools", "commands", "rules", "messageBuilders"], guard=True)
heard = set()


def halve(number: int) -> int:
    """Halve an even number."""
    if number % 2:
        raise ValueError("that is odd")
    return number // 2


def loud(part):
    return TextPart(part.text.replace("go", "GO")) if isinstance(part, TextPart) else part


def shout(messages):
    if any(message.text == "break" for message in messages):
        raise RuntimeError("broken builder")
    return [attrs.evolve(message, content=[loud(part) for part in message.content]) for message in messages]


def setup(api, ctx):
    api.register_tool(create_tool(halve))
    api.register_command(Command("later", "Steer.", lambda text: ctx.steer(text) or {"submit_prompt": text}))
    api.register_rule(Rule("brief", lambda: "Be brief."))
    api.register_message_builder(MessageBuilder("shout", shout))
    if not ctx.dry_run:
        print("printing is harmless")
        ctx.on_dispose(lambda: Path("disposed").write_text(" ".join([str(os.getpid()), *sorted(heard)])))


@hookimpl
def before_tool(input):
    match input.get("commands"):
        case ["hang"]:
            time.sleep(60)
        case ["crash"]:
            os._exit(7)
        case ["raise"]:
            raise RuntimeError("broken guard")
        case ["touch forbidden"]:
            return Skip("Not that file.")
    return {"append_context": "first note"}


@hookimpl
def after_tool(result):
    if "poison" in str(result.output):
        raise RuntimeError("broken redactor")
    return {"result": ToolResult("[masked]")} if "hunter2" in str(result.output) else None


@hookimpl
def before_run(snapshot):
    heard.add("before_run")


@hookimpl
def before_model(request):
    heard.add("before_model")
    return {"tools": [tool for tool in request.tools if tool.name != "editor"], "messages": request.messages}


@hookimpl
def after_model(assistant_message):
    heard.add("after_model")


@hookimpl
def after_run(result):
    heard.add(f"after_run:{result.status}")
