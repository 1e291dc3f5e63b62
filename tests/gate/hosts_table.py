"""Prints the manual's account of what is enforced where, from the limits that the scenarios check."""

import textwrap

from cline_hooks.gate.limits import explain
from tests.gate.hosts import HOSTS

ROWS = {
    "Refuse a call": "before_tool",
    "Rewrite a call's input": "before_tool.input",
    "Answer a call without the tool": "before_tool.result",
    "Have a person approve a call": "approval",
    "Mask a tool's output": "after_tool.result",
    "Stop the run": "stop",
    "Refuse the prompt": "before_run",
    "Rewrite the prompt": "before_run.prompt",
    "Rewrite a request's messages": "before_model.messages",
    "Replace the system prompt": "before_model.system_prompt",
    "Hide a tool": "before_model.tools",
    "Set the model's options": "before_model.options",
    "See each reply": "after_model",
    "Replace a reply": "after_model.message",
    "Keep the model working": "after_model.feedback",
    "Hold back a streamed reply": "hold_stream",
    "Observe events": "on_event",
    "Observe streamed text": "deltas",
    "See the run end": "after_run",
    "Add rules": "rules",
    "Add tools": "tools",
}


def as_markdown():
    hosts = list({host.limits.host: host.limits for host in HOSTS.values()}.values())
    rows = [["A plugin can", *(host.host for host in hosts)], ["---"] * (len(hosts) + 1)]
    for label, feature in ROWS.items():
        rows.append(
            [label, *("**no**" if feature in h.lacks else "partly" if feature in h.partly else "yes" for h in hosts)]
        )
    blocks = ["\n".join(f"| {' | '.join(row)} |" for row in rows)]
    for host in hosts[1:]:
        reasons = {f"`{feature}`": reason for feature, reason in {**host.partly, **host.lacks}.items()}
        items = [*explain(reasons), *host.notes]
        bullets = (textwrap.fill(item, 120, initial_indent="- ", subsequent_indent="  ") for item in items)
        blocks += [f"### Limits of {host.host}", "\n".join(bullets)]
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(as_markdown())
