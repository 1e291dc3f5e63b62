import os
import tracemalloc

import anyio
import pytest

pytestmark = pytest.mark.parametrize("anyio_backend", ["trio", "asyncio"], indirect=True)


@pytest.fixture
def run(call):
    async def run(command, **settings):
        [outcome] = await call("run_commands", {"commands": [command]}, settings=settings)
        return outcome

    return run


@pytest.fixture
def lifeline(workspace):
    """Reads the FIFO `lifeline`: b"" means that every process that held it open has gone."""
    os.mkfifo(workspace / "lifeline")
    descriptor = os.open(workspace / "lifeline", os.O_RDONLY | os.O_NONBLOCK)

    async def read():
        with anyio.fail_after(10):
            await anyio.wait_readable(descriptor)
        return os.read(descriptor, 100)

    yield read
    os.close(descriptor)


async def test_commands_run_in_order_in_the_workspace_whatever_fails(call, workspace):
    commands = ["pwd > where; echo 你好; echo oops >&2; exit 3", "cat where", "kill -9 $$"]
    assert await call("run_commands", {"commands": commands}) == [
        {"query": commands[0], "result": "你好\noops\n", "error": "Exited with status 3.", "success": False},
        {"query": commands[1], "result": f"{workspace}\n", "success": True},
        {"query": commands[2], "result": "", "error": "Ended by signal 9.", "success": False},
    ]


async def test_there_is_no_input_and_any_output_is_text(run):
    assert (await run(r"cat; printf 'caf\351'"))["result"] == "caf\ufffd"


async def test_a_command_that_cannot_start(run):
    assert (await run("echo \0"))["error"].startswith("Could not start")


async def test_a_timeout_ends_the_group_and_returns_the_output_so_far(run, lifeline):
    outcome = await run("exec 3> lifeline; echo so far; sleep 60 & sleep 60", command_timeout=0.5)
    assert outcome["result"] == "so far\n" and outcome["error"].startswith("Timed out after 0.5 s")
    assert await lifeline() == b""


@pytest.mark.parametrize("prelude", ["", "trap '' TERM;"], ids=["obedient", "stubborn"])
async def test_a_background_child_that_holds_stdout_is_ended(run, lifeline, prelude):
    outcome = await run(f"exec 3> lifeline; {prelude} sleep 60 & echo started")
    assert (outcome["result"], outcome["success"]) == ("started\n", True)
    assert await lifeline() == b""


async def test_cancellation_lets_the_group_clean_up_and_ends_it(run, lifeline):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(run, "exec 3> lifeline; trap 'printf bye >&3' TERM; sleep 60 & printf up >&3; wait")
        assert await lifeline() == b"up"
        tasks.cancel_scope.cancel()
    assert [await lifeline(), await lifeline()] == [b"bye", b""]


async def test_long_output_keeps_whole_lines_from_both_ends(run):
    result = (await run("seq 100000"))["result"]
    lines = result.splitlines()
    cut = lines.index("[output truncated: 588,895 bytes in all. Filter it, or send it to a file.]")
    head, tail = list(map(int, lines[:cut])), list(map(int, lines[cut + 1 :]))
    assert head == list(range(1, cut + 1)) and tail == list(range(100_001 - len(tail), 100_001))
    assert 47_000 < len(result) <= 48_000


async def test_a_flood_takes_little_memory_and_no_word_is_cut(run):
    await run("true")  # First-use imports are not what is measured.
    tracemalloc.start()
    try:
        outcome = await run("printf 'token: '; head -c 20000000 /dev/zero")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert outcome["result"].startswith("token: \n[output truncated") and "\0" not in outcome["result"]
    assert peak < 5_000_000
