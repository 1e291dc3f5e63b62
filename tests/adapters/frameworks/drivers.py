"""The same small agent in each real framework, on a scripted model.

Each driver module has the adapter's `Plugins`, and a class `Agent(plugins, turns, tools=(), serial=False)`.

- `turns` are `{"text": ...}`, `{"toolCalls": [{"id", "name", "input"}]}` or `{"error": ...}`, which the model raises as
  a `RuntimeError`. A request gets the turn whose place is the number of replies in it. Each reply costs 10 input and 5
  output tokens, and streams its text word by word.
- `tools` are plain or async functions, which become the framework's own tools. With `serial`, their calls take turns.
- `run(prompt)` and `await arun(prompt)` give the last reply's text. `await stream(prompt)` gives all the text that the
  framework streamed to its caller.
- `requests` has what the model was sent, each as JSON data with the keys `system`, `tools` and `messages`. `history`
  has the framework's messages after the last run that ended well, as JSON data.
"""

import importlib

NAMES = ["pydantic_ai", "langchain", "strands"]


def driver(name):
    return importlib.import_module(f"tests.adapters.frameworks.{name}_driver")
