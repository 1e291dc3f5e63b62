"""Runs the command as a user would: in a real process, with pipes or a terminal."""

import contextlib
import json
import os
import pty
import select
import subprocess
import sys
import time
from pathlib import Path

from tests.support import write

COMMAND = [sys.executable, "-m", "cline_hooks"]


def cli(*args, stdin=""):
    done = subprocess.run([*COMMAND, *map(str, args)], input=stdin, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in done.stderr
    return done


def script(*turns, name="script.json"):
    return write(Path(name), json.dumps(turns))


def commands(*lines):
    return {"toolCalls": [{"name": "run_commands", "input": {"commands": list(lines)}}]}


def plugin_file(path, body="pass", hook="before_tool(tool_call, input)", terms="", name=None):
    """A plugin with one hook, whose body is one line."""
    path = Path(path)
    return write(
        path,
        f"""
        from cline_hooks import *
        name = {name or path.stem!r}
        manifest = Manifest(capabilities=["hooks"], {terms})
        @hookimpl
        def {hook}:
            {body}
        """,
    )


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Terminal:
    """The command on a pseudo-terminal."""

    def __init__(self, *args):
        self.screen = ""
        self._read_to = 0
        self._fd, far_end = pty.openpty()
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, args)], stdin=far_end, stdout=far_end, stderr=far_end, start_new_session=True
        )
        os.close(far_end)

    def expect(self, text):
        wait_until(lambda: self._read() or text in self.screen[self._read_to :])
        self._read_to = self.screen.index(text, self._read_to) + len(text)

    def type(self, text):
        os.write(self._fd, text.encode())

    def wait(self):
        wait_until(lambda: self._read() or self.process.poll() is not None)
        self._read()
        return self.process.returncode

    def _read(self):
        with contextlib.suppress(OSError):
            while select.select([self._fd], [], [], 0)[0] and (data := os.read(self._fd, 65536)):
                self.screen += data.decode(errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._fd)
