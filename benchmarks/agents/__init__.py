"""The same agent in each library, with no-op hooks before and after both the model and the tool.

Its model calls `echo` in every iteration but the last, and then answers. Each Python module has:

- `async time_run(iterations)`: build the agent, check one run, and return the CPU time of the run alone.
- `MODEL_HOOKS` and `TOOL_HOOKS`: the functions that each plugin has called once for a request, and for a tool call.

Ours and Strands' also take `time_run(iterations, busy=True)`. Three of the plugins then have work to do: one checks
each input, one adds a note after each call, and one counts events. `BUSY_HOOKS` are the tool hooks that they override.
"""

PLUGINS = 10
PROMPT = "Go."
TEXT = "hi"
ANSWER = "Done."
NOTE = "Checked."
FORBIDDEN = "git push"


async def echo(text: str) -> str:
    """Return the text."""
    return text
