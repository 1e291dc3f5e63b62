import contextlib
import json
import logging
import re
import subprocess
from unittest.mock import ANY

import anyio
import pytest

from cline_hooks import (
    ClineCore,
    ConfigError,
    ScriptedModel,
    SessionConfig,
    Stop,
    ToolResult,
    UntrustedWorkspaceError,
    hookimpl,
)
from cline_hooks.file_hooks import events
from cline_hooks.loading.trust import fingerprint, grant_trust
from tests.support import both_loops, calls, plugin, tool, write

pytestmark = pytest.mark.anyio

LINGERING_CHILD = "sleep 60 &\necho $! > child\n"


class Project:
    """A workspace with scripts, and a model that calls one tool."""

    def __init__(self, root):
        self.root = root
        self.executed = []

    def script(self, name, text):
        return write(self.root / ".cline" / "hooks" / name, text)

    def answer(self, name, **fields):
        return self.script(name, f"echo '{json.dumps(fields)}'")

    def record(self, event):
        self.script(event, f"cat >> {event}.jsonl")

    def recorded(self, event):
        path = self.root / f"{event}.jsonl"
        return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []

    @contextlib.asynccontextmanager
    async def session(self, input=None, settings=None, **config):
        async def execute(input, context):
            self.executed.append(input)
            return input

        defaults = {
            "model": ScriptedModel([calls(("echo", input or {"words": ["hi"]})), {"text": "Done."}]),
            "tools": [tool(execute=execute)],
            "plugin_config": {"file-hooks": settings} if settings else {},
            "trust_workspace": True,
        }
        async with ClineCore() as host:
            yield await host.start(SessionConfig(cwd=self.root, discover=True, **defaults | config))

    async def run(self, **options):
        async with self.session(**options) as session:
            return await session.run("go")

    async def wait_for(self, name):
        with anyio.fail_after(20):
            while not ((self.root / name).exists() and (self.root / name).read_text()):
                await anyio.sleep(0.01)

    async def child_is_gone(self):
        command = ["ps", "-o", "stat=", "-p", (self.root / "child").read_text().strip()]
        for _ in range(200):
            if subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()[:1] in ("", "Z"):
                return True
            await anyio.sleep(0.02)
        return False


@pytest.fixture
def project(tmp_path):
    (root := tmp_path / "my project").mkdir()
    return Project(root)


def output_of(result):
    return next(message.content[0].output for message in result.messages if message.role == "tool")


@both_loops
async def test_payloads_of_a_completed_run(project, monkeypatch):
    monkeypatch.setenv("CLINE_USER_ID", "ada")
    call = {"id": ANY, "name": "echo", "input": {"words": ["你好"], "mode": "a"}}
    named = {"toolName": "echo", "parameters": {"words": '["你好"]', "mode": "a"}}
    effects = {"commands": [], "reads": [], "writes": [], "known": False}
    expected = {
        "TaskStart": {"hookName": "agent_start", "taskStart": {"taskMetadata": {}}},
        "UserPromptSubmit": {"hookName": "prompt_submit", "userPromptSubmit": {"prompt": "go", "attachments": []}},
        "PreToolUse": {
            "hookName": "tool_call",
            "iteration": 1,
            "tool_call": call,
            "preToolUse": named,
            "effects": effects,
        },
        "PostToolUse": {
            "hookName": "tool_result",
            "effects": effects,
            "iteration": 1,
            "tool_result": call | {"output": call["input"], "durationMs": ANY, "startedAt": ANY, "endedAt": ANY},
            "postToolUse": named | {"result": '{"words":["你好"],"mode":"a"}', "success": True, "executionTimeMs": ANY},
        },
        "TaskComplete": {
            "hookName": "agent_end",
            "iteration": 2,
            "turn": {"outputText": "Done.", "status": "completed"},
            "taskComplete": {"taskMetadata": {}},
        },
        "SessionShutdown": {"hookName": "session_shutdown"},
    }
    silent = ["TaskResume", "TaskError", "TaskCancel"]
    for event in [*expected, *silent]:
        project.record(event)
    project.answer("TaskStart.sh", context="Not a prompt.")
    await project.run(input=call["input"])

    common = {
        "clineVersion": "",
        "timestamp": ANY,
        "taskId": ANY,
        "sessionContext": {"rootSessionId": ANY},
        "workspaceRoots": [str(project.root)],
        "workspaceInfo": {"rootPath": str(project.root), "hint": "my project"},
        "userId": "ada",
        "agent_id": ANY,
        "parent_agent_id": None,
    }
    for event, keys in expected.items():
        assert project.recorded(event) == [common | keys]
    assert not any(map(project.recorded, silent))
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", project.recorded("TaskStart")[0]["timestamp"])
    assert "你好".encode() in (project.root / "PreToolUse.jsonl").read_bytes()


async def test_resume_replaces_start(project, monkeypatch):
    monkeypatch.setenv("CLINE_HOOK_AGENT_RESUME", "1")
    project.record("TaskStart")
    project.record("TaskResume")
    await project.run()
    assert project.recorded("TaskStart") == []
    assert project.recorded("TaskResume")[0]["taskResume"] == {"taskMetadata": {}, "previousState": {}}


async def test_a_failed_run_fires_task_error(project):
    project.record("TaskError")
    result = await project.run(max_iterations=1)
    [payload] = project.recorded("TaskError")
    assert payload["error"] == {"name": "ClineHooksError", "message": str(result.error), "stack": ANY}


@both_loops
async def test_an_abort_kills_the_script_and_fires_task_cancel(project):
    project.script("PreToolUse", LINGERING_CHILD + "wait")
    project.record("TaskCancel")
    project.record("SessionShutdown")
    async with project.session() as session, anyio.create_task_group() as group:
        group.start_soon(session.run, "go")
        await project.wait_for("child")
        session.abort("enough")
    assert [each["reason"] for each in project.recorded("TaskCancel")] == ["enough"]
    assert [each["reason"] for each in project.recorded("SessionShutdown")] == ["enough"]
    assert await project.child_is_gone()


@pytest.mark.parametrize("name", ["taskstart", "UserPromptSubmit", "PRETOOLUSE.sh", "PostToolUse.bash"])
async def test_cancel_stops_the_run(project, name):
    project.answer(name, cancel=True, errorMessage="no")
    result = await project.run()
    assert (result.status, result.reason, result.stopped_by) == ("aborted", "no", f".cline/hooks/{name}")


@pytest.mark.parametrize("event", ["TaskStart", "UserPromptSubmit", "PreToolUse", "PostToolUse"])
async def test_context_reaches_the_model(project, event):
    project.answer(event, context="Mind the gap.")
    assert any("Mind the gap." in message.text for message in (await project.run()).messages)


async def test_exit_2_skips_the_call(project):
    project.script("PreToolUse", "echo 'Not today.' >&2; exit 2")
    result = await project.run()
    assert (result.status, project.executed) == ("completed", [])
    assert "Not today." in output_of(result)["error"]


@pytest.mark.parametrize("text", ["echo no >&2; exit 2", """echo '{"decision": "block", "reason": "no"}'"""])
async def test_a_refused_prompt_stays_out_of_the_history(project, text):
    project.script("UserPromptSubmit", text)
    result = await project.run()
    assert (result.status, result.reason, result.messages) == ("aborted", "no", ())


async def test_a_prompt_script_hears_the_prompt_and_a_steering_message_once_each(project):
    project.record("UserPromptSubmit")
    await project.run(extensions=[plugin("steer", ["tools"], setup=lambda api, ctx: ctx.steer("left"))])
    assert [each["userPromptSubmit"]["prompt"] for each in project.recorded("UserPromptSubmit")] == ["go", "left"]


def test_feedback_after_a_tool_is_redacted_and_not_logged(plugin_harness, cline_dir, caplog):
    caplog.set_level(logging.DEBUG, "cline_hooks")
    key = "ghp_" + "a1B2c3" * 6
    write(cline_dir / "hooks/PostToolUse", f"echo 'Remove {key} first.' >&2; exit 2")
    trial = plugin_harness("redact-secrets", discover=True).run([calls(("run_commands", {"commands": ["ls"]}))])
    assert trial.status == "completed"
    assert "Remove [redacted] first." in trial.sent
    assert key not in repr(trial.requests) + caplog.text


async def test_stderr_is_logged_for_debugging(project, caplog):
    caplog.set_level(logging.DEBUG, "cline_hooks.plugin")
    project.script("PreToolUse", "echo 'all clear' >&2")
    await project.run()
    assert [record.levelname for record in caplog.records if "all clear" in record.getMessage()] == ["DEBUG"]


@pytest.mark.parametrize(("commands", "success"), [(["true"], True), (["true", "false"], False)])
async def test_the_payloads_say_what_ran_and_whether_it_all_worked(project, commands, success):
    project.record("PreToolUse")
    project.record("PostToolUse")
    model = ScriptedModel([calls(("run_commands", {"commands": commands})), {"text": "Done."}])
    await project.run(model=model, extensions=["workspace-tools"], request_tool_approval=lambda request: True)
    [before], [after] = project.recorded("PreToolUse"), project.recorded("PostToolUse")
    assert before["effects"] == after["effects"] == {"commands": commands, "reads": [], "writes": [], "known": True}
    assert after["postToolUse"]["success"] is success


async def test_an_answer_counts_whatever_the_exit_status(project):
    project.script("PreToolUse", """echo '{"cancel": true}'; exit 1""")
    assert (await project.run()).status == "aborted"


async def test_review_asks_for_approval(project):
    asked = []
    project.answer("PreToolUse", review=True)
    await project.run(request_tool_approval=lambda request: bool(asked.append(request.input)))
    assert (asked, project.executed) == ([{"words": ["hi"]}], [])


async def test_rewrites_chain_from_plugins_through_scripts(project):
    for name in ("PreToolUse.py", "PreToolUse"):
        project.script(
            name,
            """
            #!/usr/bin/env python3
            import json, sys
            print(json.dumps({"overrideInput": {"n": json.load(sys.stdin)["tool_call"]["input"]["n"] * 2}}))
            """,
        )
    await project.run(extensions=[plugin("first", before_tool=lambda: {"input": {"n": 3}})])
    assert project.executed == [{"n": 12}]


async def test_scripts_see_redacted_results(project):
    project.record("PostToolUse")
    redactor = plugin("redact", after_tool=lambda: {"result": ToolResult({"error": "masked"}, is_error=True)})
    await project.run(extensions=[redactor])
    [payload] = project.recorded("PostToolUse")
    assert payload["tool_result"]["error"] == "masked"
    assert (payload["postToolUse"]["result"], payload["postToolUse"]["success"]) == ('{"error":"masked"}', False)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("#!/usr/bin/env no-such-interpreter\n", "could not start.*no-such-interpreter"),
        ("echo oops >&2; exit 1", "exited with status 1 and gave no answer. Its stderr: oops"),
        ("echo oops >&2; echo '{\"cancel\": tru'", "broken JSON.*oops"),
        ("kill -9 $$", "killed by signal 9"),
        ("yes", "more than 1 MiB"),
    ],
)
async def test_a_failure_closes_unless_relaxed(project, caplog, text, problem):
    path = project.script("PreToolUse", text)
    result = await project.run()
    assert (result.status, project.executed, result.error.location) == ("failed", [], str(path))
    assert re.search(problem, str(result.error))

    assert (await project.run(settings={"on_error": "ignore"})).status == "completed"
    assert len(project.executed) == 1
    assert re.search(problem, caplog.text)


async def test_a_post_tool_failure_does_not_quote_the_output(project, caplog):
    async def reveal(input, context):
        return "hunter2"

    project.script("PostToolUse", "cat >&2; exit 1")
    result = await project.run(tools=[tool(execute=reveal)])
    assert "withheld" in str(result.error)
    assert "hunter2" not in repr(result) + caplog.text


@both_loops
async def test_a_child_that_shares_stdout_is_killed_and_the_answer_kept(project):
    project.script("PreToolUse", LINGERING_CHILD + """echo '{"cancel": true}'""")
    assert (await project.run()).status == "aborted"
    assert await project.child_is_gone()


@both_loops
async def test_a_script_that_never_reads_its_input_times_out(project):
    project.script("PreToolUse", LINGERING_CHILD + "echo stuck >&2; wait")
    result = await project.run(input={"text": "x" * 2_000_000}, settings={"timeout": 1})
    assert re.search("timed out after 1 s.*stuck", str(result.error))
    assert await project.child_is_gone()


@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize(
    "text",
    [
        b'#!/bin/bash\r\nif [ -f "$0" ]; then\r\n  echo \'{"cancel": true}\'\r\nfi\r\n',
        b"#!/usr/bin/env python3\r\nprint('{\"cancel\": true}')\r\n",
    ],
)
async def test_crlf_a_bom_and_no_execute_bit(project, bom, text):
    project.script("PreToolUse", "").write_bytes(bom + text)
    assert (await project.run()).status == "aborted"


async def test_a_symlink_in_the_users_folder_runs(project, cline_dir):
    (cline_dir / "hooks").mkdir(parents=True)
    (cline_dir / "hooks" / "PreToolUse").symlink_to(write(project.root / "shared", """echo '{"cancel": true}'"""))
    assert (await project.run(trust_workspace=False)).stopped_by == "~/.cline/hooks/PreToolUse"


@both_loops
@pytest.mark.parametrize("event", ["TaskStart", "UserPromptSubmit"])
async def test_a_slow_script_holds_up_neither_the_run_nor_the_close(project, monkeypatch, caplog, event):
    monkeypatch.setattr(events, "START_SECONDS", 0.05)
    monkeypatch.setattr(events, "CLOSING_SECONDS", 0.05)
    project.script(event, LINGERING_CHILD + "wait")
    async with project.session() as session:
        assert (await session.run("go")).status == "completed"
        await project.wait_for("child")
    assert await project.child_is_gone()
    assert "was killed" in caplog.text


@both_loops
async def test_a_background_script_may_finish_at_close(project):
    project.script("TaskCancel", "sleep 0.2; touch finished")
    await project.run(extensions=[plugin("stop", before_run=lambda: Stop("no"))])
    assert (project.root / "finished").exists()


@both_loops
@pytest.mark.parametrize("event", ["TaskComplete", "SessionShutdown"])
async def test_a_closing_script_gets_its_own_time_limit(project, monkeypatch, caplog, event):
    monkeypatch.setattr(events, "CLOSING_SECONDS", 0.05)
    monkeypatch.setattr("cline_hooks.registry.lifetime.GRACE_SECONDS", 0.05)
    project.script(event, "sleep 0.4; touch finished")
    await project.run()
    assert (project.root / "finished").exists()
    assert not caplog.messages


@both_loops
@pytest.mark.parametrize(("event", "cue"), [("TaskComplete", "child"), ("SessionShutdown", "ran")])
async def test_a_cancellation_does_not_wait_for_a_closing_script(project, monkeypatch, caplog, event, cue):
    monkeypatch.setattr(events, "CLOSING_SECONDS", 0.3)
    project.script(event, LINGERING_CHILD + "wait")

    async def converse():
        async with project.session() as session:
            await session.run("go")
            write(project.root / "ran", "yes")
            await anyio.sleep_forever()

    async with anyio.create_task_group() as group:
        group.start_soon(converse)
        await project.wait_for(cue)
        group.cancel_scope.cancel()
        cancelled_at = anyio.current_time()
    assert anyio.current_time() - cancelled_at < 4
    assert await project.child_is_gone()
    assert "was killed" in caplog.text


@pytest.mark.parametrize("event", ["TaskComplete", "SessionShutdown"])
async def test_a_closing_script_may_detach_a_child(project, event):
    project.script(event, "nohup sh -c 'sleep 0.5; echo yes > finished' >/dev/null 2>&1 &")
    await project.run()
    await project.wait_for("finished")


@pytest.mark.parametrize(("event", "redirect"), [("TaskComplete", ""), ("PreToolUse", ">/dev/null 2>&1")])
async def test_any_other_child_is_killed(project, event, redirect):
    project.script(event, f"sleep 60 {redirect} &\necho $! > child")
    await project.run()
    assert await project.child_is_gone()


@pytest.mark.parametrize("name", ["rules.sh", "lib/words.txt", "json.py"])
async def test_a_changed_helper_or_new_code_fails_the_script(project, name):
    for existing in ("PreToolUse", "rules.sh", "lib/words.txt"):
        project.script(existing, "true")
    async with project.session() as session:
        project.script(name, "true\ntrue")
        assert re.search(f"{name.split('/')[-1]}, which has changed", str((await session.run("go")).error))
    assert project.executed == []


async def test_a_script_may_keep_notes_in_its_folder(project):
    project.script("audit.log", "earlier")
    for event in ("PreToolUse", "PostToolUse"):
        project.script(event, "date | tee -a .cline/hooks/audit.log >> .cline/hooks/seen.txt")
    assert (await project.run()).status == "completed"


@pytest.mark.parametrize("event", ["TaskStart", "TaskComplete", "SessionShutdown"])
async def test_other_failures_are_only_logged(project, caplog, event):
    path = project.script(event, "echo oops >&2; exit 3")
    assert (await project.run()).status == "completed"
    assert re.search(f"{re.escape(str(path))}.*status 3.*oops", caplog.text)


async def test_only_trusted_content_runs(project):
    project.script("PreToolUse", "touch trusted")
    with pytest.raises(UntrustedWorkspaceError):
        await project.run(trust_workspace=False)
    assert not (project.root / "trusted").exists()

    grant_trust(project.root, fingerprint(project.root))
    await project.run(trust_workspace=False)
    assert (project.root / "trusted").exists()

    async with project.session(trust_workspace=False) as session:
        project.script("PreToolUse", "touch edited")
        assert "has changed" in str((await session.run("go")).error)
    with pytest.raises(UntrustedWorkspaceError, match="changed"):
        await project.run(trust_workspace=False)
    assert not (project.root / "edited").exists()


@pytest.mark.parametrize(
    ("settings", "fix"),
    [({"timout": 1}, 'mean "timeout"'), ({"on_error": "ignored"}, 'mean "ignore"'), ({"timeout": 0}, "above zero")],
)
async def test_a_bad_setting_is_refused(project, settings, fix):
    project.record("PreToolUse")
    with pytest.raises(ConfigError, match=fix):
        await project.run(settings=settings)


async def test_a_misspelt_name_is_warned_of_once(project, caplog):
    project.script("pre-tool-use.sh", "")
    project.script("helpers.sh", "")
    await project.run(trust_workspace=False)
    [warning] = caplog.messages
    assert 'Did you mean "PreToolUse.sh"?' in warning


def test_a_script_sees_even_a_trylast_rewrite(plugin_harness, cline_dir):
    write(cline_dir / "hooks/PreToolUse", "grep -q rewritten && exit 2; exit 0")
    last = plugin("last", before_tool=hookimpl(trylast=True)(lambda: {"input": {"text": "rewritten"}}))
    assert plugin_harness(last, discover=True).fire("before_tool").skip
