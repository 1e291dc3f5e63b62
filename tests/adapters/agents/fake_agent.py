"""Sends saved events to the installed hooks, and obeys the answers as each real agent was seen to."""

import json
import os
import subprocess
from pathlib import Path

from click.testing import CliRunner

from cline_hooks.cli import main

SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
_GEMINI = {
    "UserPromptSubmit": "BeforeAgent",
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "Stop": "AfterAgent",
}
SAVED = json.loads(Path(__file__).with_name("events.json").read_text(encoding="utf-8"))
"""Events as each agent wrote them, with paths and ids shortened."""


def install(agent, work, *plugins, options=()):
    words = [word for plugin in plugins for word in ("--plugin", str(plugin))]
    return CliRunner().invoke(main, ["hook", "install", agent, "--cwd", str(work), *words, *options])


class FakeAgent:
    """One session. Events go by Claude's names. `told` gathers what the user would be shown."""

    def __init__(self, agent, work, session="one"):
        self.agent, self.work, self.session, self.told = agent, work, session, ""

    def event(self, name, **fields):
        name = _GEMINI.get(name, name) if self.agent == "gemini" else name
        return SAVED[self.agent][name] | {"session_id": self.session, "cwd": str(self.work)} | fields

    def pipe(self, event, data=None):
        """Run the installed command for `event`."""
        groups = json.loads((self.work / SETTINGS[self.agent]).read_text())["hooks"][event["hook_event_name"]]
        env = os.environ | ({} if self.agent == "codex" else {"CLAUDE_PROJECT_DIR": str(self.work)})
        command, data = groups[-1]["hooks"][0]["command"], json.dumps(event) if data is None else data
        return subprocess.run(
            command, shell=True, input=data, cwd=self.work, env=env, capture_output=True, text=True, timeout=90
        )

    def send(self, name, **fields):
        """The answer, flattened. `refusal` is the reason for a block or a denial, however that was spelt."""
        done = self.pipe(self.event(name, **fields))
        answer = json.loads(done.stdout) if done.returncode == 0 else {}
        answer |= answer.pop("hookSpecificOutput", {})
        decision = answer.get("permissionDecision") or answer.get("decision")
        if done.returncode == 2 or decision in ("deny", "block"):
            answer["refusal"] = answer.get("permissionDecisionReason") or answer.get("reason") or done.stderr
        self.told += done.stderr + "".join(answer.get(key, "") for key in ("systemMessage", "stopReason", "refusal"))
        return answer | {"asks": decision == "ask", "status": done.returncode}

    def attempt(self, command, **fields):
        """Why this shell command is refused, or `None`."""
        return self.send("PreToolUse", tool_input={"command": command}, **fields).get("refusal")

    def play(self, turns):
        """The conversation at each request to the model."""
        self.send("SessionStart")
        requests, self._said = [], ["go"]
        if self._goes_on(answer := self.send("UserPromptSubmit")) and "refusal" not in answer:
            for turn in turns:
                requests.append(list(self._said))
                if not (self._call_all(turn["toolCalls"]) if "toolCalls" in turn else self._reply(turn["text"])):
                    break
        self.send("SessionEnd")
        return requests

    def _goes_on(self, answer):
        self._said += [answer["additionalContext"]] if "additionalContext" in answer else []
        return answer.get("continue", True)

    def _reply(self, text):
        answer = self.send("Stop", **{"prompt_response" if self.agent == "gemini" else "last_assistant_message": text})
        if "refusal" in answer:
            self._said.append(answer["refusal"])
            return self.agent != "gemini" or self._goes_on(self.send("UserPromptSubmit", prompt=answer["refusal"]))

    def _call_all(self, calls):
        if all(map(self._call, calls)):
            return self.agent != "claude" or "refusal" not in self.send("PostToolBatch")

    def _fits(self, input):
        self._said += [] if (fits := isinstance(input["command"], str)) else ["The input is invalid."]
        return fits

    def _call(self, call):
        id = {} if self.agent == "gemini" else {"tool_use_id": call["id"]}
        if not self._fits(call["input"]):
            return True
        answer = self.send("PreToolUse", tool_input=call["input"], **id)
        if "refusal" in answer or answer["asks"]:
            self._said.append(answer.get("refusal", "The user did not approve."))
            return self._goes_on(answer)
        self._goes_on(answer)
        input = answer.get("updatedInput") or answer.get("tool_input") or call["input"]
        if not self._fits(input):
            return True
        ran = subprocess.run(input["command"], shell=True, cwd=self.work, capture_output=True, text=True)
        text = ran.stdout + ran.stderr
        if self.agent != "claude":
            output = text if self.agent == "codex" else {"llmContent": text}
            answer = self.send("PostToolUse", tool_input=input, tool_response=output, **id)
            self._said.append(answer.get("refusal", text))
        elif ran.returncode:
            answer = self.send("PostToolUseFailure", tool_input=input, error=text, **id) | {"continue": True}
            self._said.append(text)
        else:
            output = SAVED["claude"]["PostToolUse"]["tool_response"] | {"stdout": text}
            answer = self.send("PostToolUse", tool_input=input, tool_response=output, **id)
            self._said.append(answer.get("updatedToolOutput", output)["stdout"])
        return self._goes_on(answer)
