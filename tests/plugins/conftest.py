import pytest

from cline_hooks import ClineCore, ScriptedModel, SessionConfig, ToolResultPart


@pytest.fixture
def workspace(tmp_path):
    root = tmp_path / "work space"
    root.mkdir()
    return root.resolve()


@pytest.fixture
def call(workspace):
    """Have a model make one call in a real session, and return the output that it gets back."""

    async def call(name, input, *, settings=None, **options):
        model = ScriptedModel([{"toolCalls": [{"id": "call", "name": name, "input": input}]}, {"text": "Done."}])
        defaults = {"cwd": workspace, "request_tool_approval": lambda request: True}
        config = SessionConfig(
            model=model,
            plugin_paths=["workspace-tools"],
            plugin_config={"workspace-tools": settings or {}},
            **defaults | options,
        )
        async with ClineCore() as host:
            session = await host.start(config)
            result = await session.run("Go.")
        assert result.status == "completed", result.error
        [part] = [part for message in result.messages for part in message.content if isinstance(part, ToolResultPart)]
        assert part.is_error == ("error" in part.output)
        return part.output

    return call
