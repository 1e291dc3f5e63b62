"""Runs a real coding agent against a loopback model. `make test-agents` installs them, and cuts off the network."""

import contextlib
import json
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

SHELLS = {"claude": ("Bash", "command"), "codex": ("exec_command", "cmd"), "gemini": ("run_shell_command", "command")}


def installed_agents():
    """The folder of the agents' programs."""
    if not (prefix := os.environ.get("TEST_AGENTS")):
        pytest.skip("the real agents run only under `make test-agents`")
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the real agents must have no network"
    return Path(prefix, "node_modules/.bin")


def run_real_agent(agent, work, turns):
    """Play `turns`, in which `shell` stands for the agent's own tool. Returns its requests, and what it printed."""
    programs, home = installed_agents(), Path.home()
    with _model(agent, turns) as (url, requests), tempfile.TemporaryFile("w+") as log:
        words, variables = _LAUNCHERS[agent](url, work, home)
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        env = {"PATH": path, "HOME": home, "LANG": "C.UTF-8", "XDG_RUNTIME_DIR": os.environ["XDG_RUNTIME_DIR"]}
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        subprocess.run([programs / agent, *words], cwd=work, env=env | variables, timeout=120, **streams)
        log.seek(0)
        return requests, log.read()


def _claude(url, work, home):
    words = shlex.split("-p go --permission-mode default --allowedTools Bash --output-format stream-json --verbose")
    quiet = dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"], "1")
    return words, {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy", **quiet}


def _codex(url, work, home):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(f"""
        model_provider = "loopback"
        approval_policy = "never"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        projects."{work}".trust_level = "trusted"
        [model_providers.loopback]
        name = "loopback"
        base_url = "{url}/v1"
        env_key = "LOOPBACK_KEY"
        wire_api = "responses"
    """)
    words = shlex.split(
        "exec go -m scripted --skip-git-repo-check -s danger-full-access --dangerously-bypass-hook-trust"
    )
    return words, {"LOOPBACK_KEY": "dummy"}


def _gemini(url, work, home):
    (file := home / ".gemini/settings.json").parent.mkdir(exist_ok=True)
    offline = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | offline))
    switches = dict.fromkeys(["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_NO_RELAUNCH"], "true")
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy", **switches}
    return shlex.split("-p go -m gemini-2.5-flash --approval-mode yolo"), variables


def _to_claude(text, calls):
    usage = {"input_tokens": 10, "output_tokens": 5}
    head = {"type": "message", "id": os.urandom(6).hex(), "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": head | {"usage": usage}}
    for index, (id, name, input) in enumerate(calls or [(None, None, None)]):
        opening = {"type": "tool_use", "id": id, "name": name, "input": {}} if calls else {"type": "text", "text": ""}
        whole = {"type": "input_json_delta", "partial_json": json.dumps(input)}
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield {
            "type": "content_block_delta",
            "index": index,
            "delta": whole if calls else {"type": "text_delta", "text": text},
        }
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "usage": usage, "delta": {"stop_reason": "tool_use" if calls else "end_turn"}}
    yield {"type": "message_stop"}


def _to_codex(text, calls):
    said = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
    made = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(it)} for id, name, it in calls
    ]
    yield from ({"type": "response.output_item.done", "item": item} for item in made or said)
    yield {"type": "response.completed", "response": {"id": "scripted"}}


def _to_gemini(text, calls):
    made = [{"functionCall": {"id": id, "name": name, "args": input}} for id, name, input in calls]
    yield {"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": made or [{"text": text}]}}]}


_LAUNCHERS = {"claude": _claude, "codex": _codex, "gemini": _gemini}
_STREAMS = {"claude": _to_claude, "codex": _to_codex, "gemini": _to_gemini}


@contextlib.contextmanager
def _model(agent, turns):
    requests, (shell, field) = [], SHELLS[agent]

    def spelt(call):
        if call["name"] != "shell":
            return call["id"], call["name"], call["input"]
        return call["id"], shell, {field: call["input"]["command"]}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, turn = json.loads(self.rfile.read(int(self.headers["content-length"]))), {}
            if not self.path.partition("?")[0].endswith(("/messages", "/responses", ":streamGenerateContent")):
                return self.send_error(404)
            if body.get("tools"):  # The others are an agent's chores, such as finding a title.
                turn = turns[min(len(requests), len(turns) - 1)]
                requests.append(body)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in _STREAMS[agent](turn.get("text", "Fine."), list(map(spelt, turn.get("toolCalls", ())))):
                label = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{label}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
