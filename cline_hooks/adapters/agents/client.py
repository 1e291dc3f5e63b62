"""The command that an agent runs for each event. It hands the event to the session's server, which it may first start.

It runs for every tool call, so it imports little. Whatever goes wrong, it refuses in the way that the agent obeys.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import socket
import stat
import sys
from collections.abc import Sequence

MAX_EVENT_BYTES = 32 * 1024 * 1024
DEFAULT_TIMEOUT = 30
FINAL_REPLIES = ("Stop", "AfterAgent", "SubagentStop")
UNREFUSABLE = (*FINAL_REPLIES, "SessionStart", "SessionEnd")
"""At a final reply, a refusal would mean "keep working", and so for ever."""
SPARE_SECONDS = 5
"""How much longer the client waits than the server, and the agent than the client."""
OUTPUT_KEPT = "Claude Code has kept the tool's output, and would send it with your next prompt. Use /rewind or /clear."


class _RefusalError(Exception):
    pass


def seconds_for(event: str, timeout: float) -> float:
    """How long the plugins have for an event. At a final reply they may be running a test suite."""
    return max(timeout, 3600) if event in FINAL_REPLIES else timeout


def relay(agent: str, options: Sequence[str]) -> int:
    """Answer the event on standard input, and return the exit status. Each option is one word, as `--name=value`."""
    name = ""
    try:
        data = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
        name, session = _identify(data)
        reply = _ask(agent, options, name, session, data)
        if "error" in reply:
            raise _RefusalError(reply["error"])
    except Exception as error:
        return _refuse(agent, name, str(error) if isinstance(error, _RefusalError) else f"it failed with {error!r}.")
    sys.stderr.write(reply.get("log", ""))
    print(reply.get("answer", "{}"))  # Never nothing: Gemini would then read standard error as the answer.
    return 0


def _identify(data: bytes) -> tuple[str, str]:
    if len(data) > MAX_EVENT_BYTES:
        raise _RefusalError("the event is larger than 32 MiB, so no plugin could check it.")
    try:
        event = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise _RefusalError(f"standard input is not an agent's event in JSON ({error}).") from None
    match event:
        case {"hook_event_name": str(name), "session_id": str(session)}:
            return name, session
    raise _RefusalError('the event lacks "hook_event_name" or "session_id". Only a coding agent should run this.')


def _ask(agent: str, options: Sequence[str], name: str, session: str, data: bytes) -> dict[str, str]:
    # Claude runs a hook wherever its shell has got to. Codex sets no such variable, but could inherit one.
    folder = (agent != "codex" and os.environ.get("CLAUDE_PROJECT_DIR")) or os.getcwd()
    homes = [os.environ.get(variable) for variable in ("HOME", "CLINE_DIR", "CLINE_DATA_DIR")]
    key = hashlib.sha256(json.dumps([sys.executable, agent, list(options), session, folder, homes]).encode())
    path = os.path.join(_private_folder(), key.hexdigest()[:24])
    timeout = next((float(word[10:]) for word in options if word.startswith("--timeout=")), DEFAULT_TIMEOUT)
    if (connection := _connect(path)) is None:
        with _Lock(path):
            if (connection := _connect(path)) is None:
                if os.path.exists(path):
                    raise _died(path, name)
                if name == "SessionEnd":
                    return {}
                connection = _start(path, folder, [agent, *options])
    with connection, contextlib.suppress(ConnectionError, ValueError):
        connection.settimeout(seconds_for(name, timeout) + SPARE_SECONDS)
        try:
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            return dict(json.loads(connection.makefile("rb").read()))
        except TimeoutError:
            raise _RefusalError(f"the plugins' process gave no answer in time. See {path}.log.") from None
    with _Lock(path):
        raise _died(path, name)


def _private_folder() -> str:
    """Where the sockets are. Only its owner can enter it, and so only they can reach a server."""
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    folder = os.path.join(runtime if os.path.isdir(runtime) else "/tmp", f"cline-hooks-{os.getuid()}")
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise _RefusalError(f"{folder} is not a folder that is yours alone. Remove it, or set XDG_RUNTIME_DIR.")
    return folder


def _connect(path: str) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(path)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


class _Lock:
    """Lets one client at a time start a server, or clear up after one."""

    def __init__(self, path: str) -> None:
        self._folder = os.open(os.path.dirname(path), os.O_RDONLY)

    def __enter__(self) -> None:
        import fcntl

        fcntl.flock(self._folder, fcntl.LOCK_EX)

    def __exit__(self, *exception: object) -> None:
        os.close(self._folder)


def _start(path: str, folder: str, arguments: Sequence[str]) -> socket.socket:
    """Listen here and hand the socket over, so that other clients can queue while the server starts."""
    import subprocess

    with socket.socket(socket.AF_UNIX) as listener, open(f"{path}.log", "ab") as log:
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        # Forked twice, and with none of our streams: an agent would otherwise wait for the server, or kill it.
        if (child := os.fork()) == 0:
            try:
                command = [sys.executable, "-P", "-m", "cline_hooks", "hook", "serve", *arguments]
                subprocess.Popen(
                    command, stdin=listener.fileno(), stdout=log, stderr=log, cwd=folder, start_new_session=True
                )
            except OSError as error:
                os.write(log.fileno(), f"{error}\n".encode())
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        return connection


def _died(path: str, name: str) -> _RefusalError:
    """A socket that nobody listens on stays until one event has been refused for it, since state has been lost."""
    if (connection := _connect(path)) is not None:
        connection.close()
    elif name != "PostToolUseFailure":  # Claude obeys no refusal there. The event that follows can still stop it.
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    again = "The next event starts it again, and the plugins lose what they remembered."
    return _RefusalError(f"the plugins' process has died, or was ended for taking too long. See {path}.log. {again}")


def _refuse(agent: str, name: str, problem: str) -> int:
    from ..._util.printable import plain

    reason = plain(f"cline-hooks: {problem}")
    print(reason, file=sys.stderr)
    if agent == "claude" and name == "PostToolUse":  # There, an exit status hides no output from the model.
        print(json.dumps({"continue": False, "stopReason": f"{reason} {OUTPUT_KEPT}"}))
        return 0
    return 1 if name in UNREFUSABLE else 2
