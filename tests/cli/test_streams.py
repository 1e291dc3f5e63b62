"""Output that cannot be written, input without end, and debug logs."""

import subprocess
from pathlib import Path

import pytest

from tests.cli.shell import COMMAND, cli, commands, script
from tests.support import write

RUN = ["run", "--script", "script.json", "--yes"]


def redirected(redirection, *args):
    shell = ["sh", "-c", f'"$@" {redirection}', "sh"]
    return subprocess.run([*shell, *COMMAND, *args], capture_output=True, text=True, timeout=120)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(("redirection", "unbuffered"), [(">/dev/full", ""), (">/dev/full", "1"), (">&-", "")])
@pytest.mark.parametrize("args", [RUN, [*RUN, "--json"], ["plugin", "list"], ["--help"]])
def test_output_that_cannot_be_written_fails_the_command(args, redirection, unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    script(commands("touch ran"), {"text": "Done."})
    done = redirected(redirection, *args)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write to standard output: ")
    assert "Traceback" not in done.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize("args", [["run", "--model", "openai:x"], [*RUN, "-i"]])
def test_an_endless_prompt_is_refused(args):
    script({"text": "Done."})
    done = redirected("</dev/zero", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: The prompt is larger than 64 MiB.")


@pytest.mark.parametrize("flags", [[], ["--trace"], ["--trace", "--sandbox"]])
def test_only_trace_shows_debug_logs(flags):
    write(
        Path("p.py"),
        """
        name, manifest = "p", {"capabilities": ["tools"]}
        def setup(api, ctx):
            ctx.logger.debug("detail")
        """,
    )
    done = cli("run", "--script", script({"text": "Done."}), "--plugin", "p.py", *flags)
    assert ("[p] detail" in done.stderr) == bool(flags)
