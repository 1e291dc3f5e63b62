import os
import select
import signal
import subprocess
import sys

import pytest

# The children inherit a FIFO, which reads as ended only when the last of them has gone.
HOST = """
import os, sys, anyio
from cline_hooks._util import processes

async def main():
    hold = ["sh", "-c", "exec 3>held; sleep 30 & sleep 0.2; echo up >&3; wait"]
    if sys.argv[1] == "detached":
        detach = ["sh", "-c", "exec 3>held; (echo up; sleep 1; echo alive) >&3 2>&3 &"]
        await processes.run(detach, None, anyio.CancelScope(), print, linger=True, may_detach=True)
    elif sys.argv[1] == "command":
        print("ready", flush=True)
        await processes.run(hold, None, anyio.CancelScope(), print)
    else:
        await processes.start(hold, None)
    if sys.argv[1] == "forked" and os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    print("ready", flush=True)
    await anyio.sleep(30)

anyio.run(main)
"""


@pytest.mark.parametrize(("kind", "rest"), [("command", b""), ("job", b""), ("forked", b""), ("detached", b"alive\n")])
def test_only_a_detached_child_outlives_a_killed_host(tmp_path, kind, rest):
    os.mkfifo(tmp_path / "held")
    command, pipe = [sys.executable, "-c", HOST, kind], subprocess.PIPE
    with (
        subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe) as host,
        (tmp_path / "held").open("rb", buffering=0) as held,
    ):
        assert (host.stdout.readline(), held.readline()) == (b"ready\n", b"up\n")
        os.kill(host.pid, signal.SIGKILL)
        assert select.select([held], [], [], 10)[0]
        assert held.read() == rest
