import subprocess

import anyio
import pytest

from cline_hooks.testing import AsyncHarness
from tests.support import both_loops, calls

pytestmark = both_loops
START, GET, STOP = (f"{verb}_background_command" for verb in ("start", "get", "stop"))
FAMILY = "sleep 60 & echo $$ $!; wait"


@pytest.fixture
async def harness(workspace):
    async with AsyncHarness("background-terminal", cwd=workspace) as harness:
        yield harness


async def until(harness, condition=lambda job: job["status"] != "running", **options):
    with anyio.fail_after(20):
        while not condition(job := (await harness.call_tool(GET, job_id="job-1", **options)).output):
            await anyio.sleep(0.01)
    return job


async def assert_gone(job):
    command = ["ps", "-o", "stat=", "-p", ",".join(job["output"].split())]
    with anyio.fail_after(20):
        while any(state[0] != "Z" for state in subprocess.run(command, capture_output=True, text=True).stdout.split()):
            await anyio.sleep(0.01)


async def test_nothing_starts_without_approval(workspace):
    async with AsyncHarness("background-terminal", cwd=workspace, request_tool_approval=lambda _: False) as harness:
        assert (await harness.run([calls((START, {"command": "true"}))])).executed == ()
        assert "The jobs are: none" in (await harness.call_tool(GET, job_id="job-1")).output["error"]


async def test_the_notice_has_only_the_id(harness, workspace):
    await harness.call_tool(START, command="pwd; printf oops >&2; exit 3")
    assert await until(harness) == {
        "job_id": "job-1",
        "status": "exited",
        "exit_code": 3,
        "output": f"{workspace}\noops",
    }
    notice = "Background job job-1 has ended. Read its output with get_background_command."
    assert harness.steered == (notice,)
    assert notice in (await harness.run([{"text": "Right."}])).sent


async def test_stopping_ends_the_whole_family_with_no_notice(harness):
    await harness.call_tool(START, command=FAMILY)
    job = await until(harness, lambda job: job["output"])
    assert (await harness.call_tool(STOP, job_id="job-1")).output["status"] == "stopped"
    await assert_gone(job)
    assert harness.steered == ()


@pytest.mark.parametrize("command", [f"trap '' TERM; {FAMILY}", "sleep 60 & echo $!", "sleep 60 >&- 2>&- & echo $!"])
async def test_no_process_outlives_the_session(workspace, command):
    async with AsyncHarness("background-terminal", cwd=workspace) as harness:
        await harness.call_tool(START, command=command)
        job = await until(harness, lambda job: job["output"])
    await assert_gone(job)


async def test_sixteen_run_at_once(harness):
    results = [await harness.call_tool(START, command="sleep 60") for _ in range(17)]
    assert [result.is_error for result in results] == [False] * 16 + [True]
    await harness.call_tool(STOP, job_id="job-2")
    assert (await harness.call_tool(START, command="true")).output == {"job_id": "job-17"}


@pytest.mark.parametrize("separator", [r"\n", r"\r", " "])
async def test_the_end_of_long_output_is_kept_in_whole_words(harness, separator):
    await harness.call_tool(START, command=f"seq 100000 130000 | tr '\\n' '{separator}'")
    output = (await until(harness))["output"]
    assert len(output) <= 48_000
    assert output.split()[-1] == "130000"
    assert {len(word) for word in output.split()} == {6}


async def test_half_a_word_is_held_back(harness):
    await harness.call_tool(START, command="printf 'key: AKIA12'; sleep 60")
    assert (await until(harness, lambda job: job["output"]))["output"] == "key: "


async def test_the_tail_never_hides_a_private_key_from_the_redactor(workspace):
    edge = "-----{} RSA PRIVATE KEY-----\n"
    (workspace / "key").write_text(edge.format("BEGIN") + ("Qx7z" * 16 + "\n") * 50 + edge.format("END") + "after\n")
    async with AsyncHarness("background-terminal", "redact-secrets", cwd=workspace) as harness:
        await harness.call_tool(START, command="cat key")
        await until(harness)
        trial = await harness.run([calls((GET, {"job_id": "job-1"}))])
    assert "after" in trial.sent
    assert "Qx7z" not in trial.sent
