"""Hangs, crashes and endings. `SANDBOX_FULL=1` runs them at full size."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from cline_hooks import ClineCore, PluginError, ScriptedModel, SessionConfig, TextDelta
from cline_hooks.sandbox import remote
from tests.support import both_loops, calls, run_script, tool, write

FULL = bool(os.environ.get("SANDBOX_FULL"))
DONE = {"text": "Done."}

# `act` does what its argument says, after noting the worker's pid beside the file.
FAULTY = """
    import os, pathlib, subprocess, time, anyio
    from cline_hooks import *

    name = pathlib.Path(__file__).stem
    manifest = Manifest(capabilities=["hooks", "tools", "commands"], hook_timeout={seconds})
    count = 0

    def act(what):
        global count
        count += 1
        pids = [os.getpid(), *([subprocess.Popen(["sleep", "60"]).pid] if what in ("child", "spin") else [])]
        with open(__file__ + ".pids", "a") as file:
            print(*pids, file=file)
        match what:
            case "sleep": time.sleep(60)
            case "await": return anyio.sleep_forever()
            case "spin": sum(range(10**15))  # Never lets go of the GIL.
            case "exit": os._exit(3)
            case "kill": os.kill(os.getpid(), 9)

    async def act_async(input, context):
        return await (act(input["tool"]) or anyio.sleep(0))

    def setup(api, ctx):
        schema = dict(type="object")
        api.register_tool(Tool(name, "Acts.", schema, lambda input, context: act(input["tool"]), timeout=0.25))
        api.register_tool(Tool(name + "_async", "Acts.", schema, act_async, timeout=0.25))
        api.register_command(Command(name, "Acts, and counts.", lambda text: act(text) or str(count)))

    @hookimpl
    def before_tool(input):
        return act(input["hook"]) if "hook" in input else None

    @hookimpl
    def after_run(result):
        return act("sleep") if result.output_text == name else None
"""


def faulty(folder, name="faulty", seconds=30):
    return write(folder / f"{name}.py", FAULTY.format(seconds=seconds))


def config(paths, turns=(), **rest):
    return SessionConfig(model=ScriptedModel(turns), plugin_paths=paths, sandbox=True, tools=[tool()], **rest)


def pids(path):
    notes = Path(f"{path}.pids")
    return [int(pid) for pid in notes.read_text().split()] if notes.exists() else []


def running(path):
    """The plugin's processes that are still there. An orphan may stay a zombie until something reaps it."""
    command = ["ps", "-o", "stat=", "-p", ",".join(map(str, pids(path)))]
    states = subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
    return [state for state in states if not state.startswith("Z")]


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.01)


def notices(events):
    return [event.text for event in events if event.type == "status-notice"]


def outputs(result):
    return [part.output for message in result.messages if message.role == "tool" for part in message.content]


@both_loops
async def test_a_hook_that_hangs_or_crashes_fails_closed_and_gets_a_new_worker(tmp_path):
    faults = {"sleep": "timed out", "await": "timed out", "exit": "exited with status 3", "kill": "signal 9"}
    turns = [*(calls(("echo", {"hook": fault})) for fault in faults), calls(("echo", {"hook": "fine"})), DONE]
    path, events = faulty(tmp_path, seconds=0.4), []
    async with ClineCore() as host:
        session = await host.start(config([path], turns, on_event=events.append))
        for fault, words in faults.items():
            result = await session.run("go")
            assert (result.status, result.error.plugin) == ("failed", "faulty")
            assert words in str(result.error)
            assert {"hook": fault} not in outputs(result)
        assert outputs(await session.run("go"))[-1] == {"hook": "fine"}
    assert len(set(pids(path))) == 5
    assert ["its state was lost" in text for text in notices(events)] == [True] * 4
    assert not running(path)


@both_loops
async def test_a_tool_that_hangs_or_crashes_fails_alone(tmp_path):
    """The tools' timeout is shorter than a worker takes to start, which must not count against them."""
    steps = [("faulty", "sleep"), ("faulty_async", "sleep"), ("faulty", "exit"), ("faulty", "fine")]
    # With no hook to go first, it is the tool's call that waits for the new worker.
    path = write(tmp_path / "faulty.py", FAULTY.format(seconds=30).partition("@hookimpl")[0].replace('"hooks", ', ""))
    turns = [*(calls((name, {"tool": what})) for name, what in steps), DONE]
    result, _ = await run_script(turns, plugin_paths=[path], sandbox=True)
    plain, blocked, crashed, fine = outputs(result)
    assert "timed out after 0.25 s" in plain["error"] and "timed out after 0.25 s" in blocked["error"]
    assert "exited with status 3. The call may have partly run." in crashed["error"]
    assert (result.status, fine, len(set(pids(path)))) == ("completed", None, 4)


@both_loops
async def test_an_abort_costs_the_worker_only_if_it_is_stuck(tmp_path):
    path = faulty(tmp_path)
    turns = [calls(("echo", {"hook": "await"})), calls(("echo", {"hook": "sleep"})), calls(("echo", {})), DONE]
    async with ClineCore() as host:
        session = await host.start(config([path], turns))

        async def abort(seen):
            await until(lambda: len(pids(path)) > seen)
            session.abort()

        for count in ("2", "1"):
            async with anyio.create_task_group() as group:
                group.start_soon(abort, len(pids(path)))
                assert (await session.run("go")).status == "aborted"
            assert (await session.run_command("faulty")).reply == count
        assert (await session.run("go")).status == "completed"


async def test_the_call_after_a_cancelled_one_is_not_lost_with_the_stuck_worker(tmp_path):
    path = faulty(tmp_path)
    async with ClineCore() as host:
        session = await host.start(config([path]))
        async with anyio.create_task_group() as group:
            group.start_soon(session.run_command, "faulty", "sleep")
            await until(lambda: pids(path))
            group.cancel_scope.cancel()
        assert (await session.run_command("faulty")).reply == "1"


@both_loops
async def test_an_overrun_in_after_run_hits_that_plugin_alone(tmp_path, caplog):
    paths = [faulty(tmp_path, "slow", seconds=0.4), faulty(tmp_path, "sound")]
    async with ClineCore() as host:
        session = await host.start(config(paths, [{"text": "slow"}, DONE]))
        await session.run_command("sound")
        assert (await session.run("go")).status == "completed"
        [report] = caplog.messages
        assert '"slow"' in report and "after_run timed out" in report
        assert (await session.run("go")).status == "completed"
        assert [(await session.run_command(name)).reply for name in ("slow", "sound")] == ["1", "2"]
    assert '"sound"' not in caplog.text


async def test_a_changed_file_is_not_loaded_into_a_new_worker(tmp_path):
    path = faulty(tmp_path)
    async with ClineCore() as host:
        session = await host.start(config([path]))
        path.write_text(path.read_text() + "# changed\n")
        for text, words in (("exit", "exited with status 3"), ("", "its file has changed")):
            with pytest.raises(PluginError, match=words):
                await session.run_command("faulty", text)


OBSERVER = """
    import os, time, anyio
    from cline_hooks import *
    name, manifest = "observer", Manifest(capabilities=["hooks", "commands"], hook_timeout={seconds})
    texts = []

    def setup(api, ctx):
        api.register_command(Command("texts", "What it saw.", lambda text: " ".join(texts)))

    @hookimpl
    {kind} on_event(event):
        if event.type == "assistant-text-delta":
            {body}
            texts.append(event.text)
"""


@pytest.mark.parametrize(
    ("anyio_backend", "kind", "pause"),
    [("trio", "def", "time.sleep"), ("asyncio", "async def", "await anyio.sleep")],
    indirect=["anyio_backend"],
)
async def test_deltas_stream_past_a_slow_observer_in_order_and_within_a_window(tmp_path, kind, pause):
    gate, total, window, sent = tmp_path / "gate", 10_000 if FULL else 2_500, remote._EVENT_WINDOW, []
    body = f"while not os.path.exists({str(gate)!r}): {pause}(0.01)"
    path = write(tmp_path / "observer.py", OBSERVER.format(seconds=30, kind=kind, body=body))

    class Counting(ScriptedModel):
        async def stream(self, request):
            async for chunk in super().stream(request):
                if isinstance(chunk, TextDelta):
                    sent.append(chunk.text)
                yield chunk

    model = Counting([{"text": [str(number) for number in range(total)]}])
    async with ClineCore() as host:
        session = await host.start(SessionConfig(model=model, plugin_paths=[path], sandbox=True))
        async with anyio.create_task_group() as group:
            group.start_soon(session.run, "go")
            await until(lambda: len(sent) >= window)  # The observer has not got past the first.
            await anyio.sleep(0.1)
            assert len(sent) <= window + 1
            gate.touch()
        assert len(sent) == total
        assert (await session.run_command("texts")).reply.split() == sent


@pytest.mark.parametrize(
    ("body", "words"),
    [("1 / 0", "raised ZeroDivisionError"), ("os._exit(3)", "status 3"), ("time.sleep(60)", "no answer within 0.4 s")],
)
async def test_an_observers_failure_is_logged_and_fails_no_run(tmp_path, caplog, body, words):
    path = write(tmp_path / "observer.py", OBSERVER.format(seconds=0.4, kind="def", body=body))
    result, _ = await run_script([DONE], plugin_paths=[path], sandbox=True)
    assert result.status == "completed"
    assert '"observer"' in caplog.text and words in caplog.text


@both_loops
async def test_closed_sessions_leave_no_process_or_descriptor(tmp_path):
    path, descriptors = faulty(tmp_path), []
    async with ClineCore() as host:
        for _ in range(50 if FULL else 3):
            async with await host.start(config([path])) as session:
                await session.run_command("faulty", "child")
                assert len(running(path)) >= 2
            await until(lambda: not running(path))
            descriptors.append(len(list(Path("/dev/fd").iterdir())))
    assert descriptors[-1] <= descriptors[0]


@both_loops
async def test_closing_a_session_ends_a_worker_that_is_still_starting(tmp_path):
    path = write(
        tmp_path / "faulty.py", FAULTY.format(seconds=30) + "\n    if os.path.exists(__file__ + '.pids'): act('sleep')"
    )
    async with ClineCore() as host, anyio.create_task_group() as group:
        session = await host.start(config([path]))

        async def call(text, words):
            with pytest.raises(PluginError, match=words):
                await session.run_command("faulty", text)

        await call("exit", "status 3")
        group.start_soon(call, "", "the session ended")
        await until(lambda: len(pids(path)) == 2)
        await session.close()
        assert not running(path)


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere a worker needs the GIL to notice that its host is gone.")
async def test_a_spinning_worker_and_its_child_die_with_a_killed_host(tmp_path):
    path = faulty(tmp_path)
    program = f"""if True:
        import anyio
        from cline_hooks import ClineCore, ScriptedModel, SessionConfig
        async def main():
            async with ClineCore() as host:
                config = SessionConfig(model=ScriptedModel([]), plugin_paths=[{str(path)!r}], sandbox=True)
                await (await host.start(config)).run_command("faulty", "spin")
        anyio.run(main)
    """
    async with await anyio.open_process([sys.executable, "-c", program], stdout=None, stderr=None) as host:
        try:
            await until(lambda: len(pids(path)) == 2)
            assert len(running(path)) == 2
        finally:
            host.kill()
    try:
        await until(lambda: not running(path))
    except TimeoutError:
        os.killpg(pids(path)[0], signal.SIGKILL)
        raise


@both_loops
async def test_a_slow_import_loads_unless_it_passes_the_limit(tmp_path):
    path = write(tmp_path / "heavy.py", FAULTY.format(seconds=0.2) + f"\n    time.sleep({5 if FULL else 0.4})")
    async with ClineCore() as host:
        assert [plugin.name for plugin in (await host.start(config([path]))).plugins] == ["heavy"]
        with pytest.raises(PluginError, match=r'"heavy".*import timed out.*sandbox_import_timeout'):
            await host.start(config([path], sandbox_import_timeout=0.3))
