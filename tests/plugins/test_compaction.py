import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cline_hooks import ClineHooksError, Message, ToolCall, ToolResultPart
from cline_hooks.testing import Harness, strategies
from tests.support import image_block

SMALL = {"max_tokens": 3000, "keep_tokens": 900}
READS = [
    {"toolCalls": [{"name": "read", "input": {"path": f"f{n}.py"}, "output": f"output {n} " + "x" * 400}]}
    for n in range(40)
]


@given(strategies.transcripts(), st.integers(1, 40), st.integers(1, 40))
def test_a_call_is_never_parted_from_its_result(messages, keep, slack):
    with Harness("compaction", config={"max_tokens": keep + slack, "keep_tokens": keep}) as harness:
        built = harness.contributions.message_builders[0].build(messages)
    parts = [part for message in built for part in message.content]
    called, answered = ([p.tool_call_id for p in parts if isinstance(p, kind)] for kind in (ToolCall, ToolResultPart))
    assert called == answered
    assert (built[0], built[-1]) == (messages[0], messages[-1])
    assert built[2:] == messages[len(messages) - len(built[2:]) :]


@pytest.mark.parametrize(("prompt", "most"), [("Go.", 4), ("Go on. " * 900, 12)], ids=["short", "long"])
def test_the_prefix_holds_between_compactions(plugin_harness, prompt, most):
    trial = plugin_harness("compaction", config=SMALL).run(READS, prompt)
    sent = [request.messages for request in trial.requests]
    compactions = [(old, new) for old, new in itertools.pairwise(sent) if new[: len(old)] != old]
    assert 2 <= len(compactions) <= most
    assert all(len(new) < len(old) for old, new in compactions)
    assert len(trial.result.messages) == 82
    summary = sent[-1][1].text
    assert "Tool calls: read" in summary
    assert "f0.py" in summary
    assert "output" not in summary
    resumed = plugin_harness("compaction", config=SMALL).contributions.message_builders[0]
    assert resumed.build(trial.result.messages[:-1]) == sent[-1]


def summarised(plugin_harness, prompt, *others):
    opening = [Message("user", "Hello."), Message("assistant", "Hi.")]
    harness = plugin_harness("compaction", *others, plugin_config={"compaction": SMALL}, initial_messages=opening)
    return harness.run(READS[:20], prompt).requests[-1].messages[1].text


def test_the_task_under_way_survives(plugin_harness):
    task = "Fix the parser. " * 60 + "Never touch the lexer."
    assert task in summarised(plugin_harness, task)


@pytest.mark.parametrize("before", ["The key:\n", "a " * 245, "a " * 995], ids=["newline", "early cut", "late cut"])
def test_an_excerpt_hides_no_secret_from_the_redactor(plugin_harness, before):
    summary = summarised(plugin_harness, before + "AKIA" + "Q7" * 8, "redact-secrets")
    assert "The user said" in summary
    assert "Q7" not in summary


def test_a_history_that_fits_is_untouched_in_any_alphabet(plugin_harness):
    messages = tuple(Message(role, "я" * 500) for role in ["user", "assistant"] * 3)
    assert plugin_harness("compaction", config=SMALL).contributions.message_builders[0].build(messages) == messages


def test_settings_that_cannot_work_are_refused(plugin_harness):
    with pytest.raises(ClineHooksError, match="keep_tokens"):
        plugin_harness("compaction", config={"max_tokens": 100})


@pytest.mark.parametrize(("shots", "is_compacted"), [(3, False), (8, True)])
def test_an_image_in_a_result_has_a_fixed_size(plugin_harness, shots, is_compacted):
    turns = [{"toolCalls": [{"name": "shoot", "output": {"content": [image_block()]}}]}] * shots
    trial = plugin_harness("compaction", config={"max_tokens": 9000, "keep_tokens": 3000}).run(turns)
    assert (len(trial.requests[-1].messages) < 1 + 2 * shots) == is_compacted
