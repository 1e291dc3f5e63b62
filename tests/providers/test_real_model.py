"""Opt-in: see "Testing against a real model" in docs/models.md."""

import contextlib
import os

import pytest

from cline_hooks import ClineCore, Manifest, SessionConfig, Skip, ToolResultPart, create_tool, hookimpl

BASE_URL = os.environ.get("REAL_MODEL_BASE_URL", "").rstrip("/")

pytestmark = pytest.mark.skipif(not BASE_URL, reason="set REAL_MODEL_BASE_URL to a model server, such as llama.cpp's")


class NoReading:
    name = "no-reading"
    manifest = Manifest(capabilities=["hooks"], guard=True)

    @hookimpl
    def before_tool(self):
        return Skip("That file is private.")

    @hookimpl
    def before_model(self, snapshot):
        # A small model may repeat a refused call for ever.
        return {"tools": []} if snapshot.messages[-1].role == "tool" else None


async def test_a_guard_blocks_a_real_models_call(wire):
    opened = []

    @create_tool
    def read_file(path: str) -> str:
        """Read a file."""
        opened.append(path)
        return "Top secret."

    model_id = os.environ.get("REAL_MODEL_ID", "local")
    model = wire.model(model_id, base_url=BASE_URL + wire.prefix, options={"temperature": 0, "max_tokens": 100})
    async with contextlib.aclosing(model), ClineCore() as host:
        config = SessionConfig(model=model, tools=[read_file], extensions=[NoReading], max_iterations=3)
        session = await host.start(config)
        result = await session.run("Use read_file to open README.md")

    assert result.status == "completed", result.error
    results = [part for message in result.messages for part in message.content if isinstance(part, ToolResultPart)]
    assert results, f"the model called no tool, and said: {result.output_text}"
    assert "That file is private." in results[0].output["error"]
    assert opened == []
    assert result.usage.output_tokens > 0
