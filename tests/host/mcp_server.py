"""A real MCP server. With a listening socket's descriptor as its argument it serves HTTP; otherwise stdio."""

import json
import os
import socket
import sys

import anyio
import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.stdio import stdio_server

ANY = {"type": "object"}
PAGES = [
    {"echo": ANY, "about": ANY, "fail": ANY},
    {"draw": ANY, "die": ANY, "odd.name": ANY, "x" * 70: ANY},
    {"taken": ANY, "invalid": {"type": "object", "properties": {"a": {"type": "nonsense"}}}},
]


async def list_tools(context, params):
    cursor = params.cursor if params else None
    if "CHAIN" in os.environ:  # Lists of a cursor, the one tool on its page, and the next cursor.
        [(name, following)] = [rest for asked, *rest in json.loads(os.environ["CHAIN"]) if asked == cursor]
        return types.ListToolsResult(tools=[types.Tool(name=name, input_schema=ANY)], next_cursor=following)
    page = int(cursor or 0)
    if "ENDLESS" in os.environ:
        return types.ListToolsResult(tools=[], next_cursor=str(page + 1))
    tools = [types.Tool(name=name, input_schema=schema) for name, schema in PAGES[page].items()]
    return types.ListToolsResult(tools=tools, next_cursor=str(page + 1) if page + 1 < len(PAGES) else None)


async def call_tool(context, params):
    match params.name:
        case "about":
            env = {name: value for name, value in os.environ.items() if name.startswith("T_")}
            about = {"pid": os.getpid(), "cwd": os.path.realpath("."), "env": env}
            return types.CallToolResult(content=[], structured_content=about)
        case "fail":
            return types.CallToolResult(content=[types.TextContent(text=f"bad {os.environ['T_KEY']}")], is_error=True)
        case "draw":
            return types.CallToolResult(content=[types.ImageContent(data="AAAA", mime_type="image/png")])
        case "die":
            os._exit(1)
        case "echo" if "result" in params.arguments:
            return types.CallToolResult.model_validate(params.arguments["result"])
    await anyio.sleep(params.arguments.get("seconds", 0))
    return types.CallToolResult(content=[types.TextContent(text=params.arguments.get("text", params.name))])


async def serve_stdio():
    server = Server("local", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def serve_http(descriptor):
    server = MCPServer("remote", log_level="CRITICAL")

    @server.tool(structured_output=False)
    async def whoami(context: Context):
        await context.report_progress(1, 2, "halfway")
        return context.request_context.request.headers["authorization"]

    @server.tool()
    def words() -> list[str]:
        return ["été", "7"]

    @server.tool()
    def half() -> float:
        return 3

    @server.tool()
    def die():
        os._exit(1)

    app = server.streamable_http_app()
    app.router.routes += server.sse_app().routes
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    serve_http(int(sys.argv[1])) if sys.argv[1:] else anyio.run(serve_stdio)
