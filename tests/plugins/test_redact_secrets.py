import base64
import hashlib
import time

import pytest

from cline_hooks.testing import Harness, check_invariant
from tests.support import calls, plugin, tool, write

# Made up, and put together here so that no secret scanner trips on this file.
BODY = "aB3dE6gH9" * 4
KEY = "gh" + "p_" + BODY
LINE = base64.b64encode(hashlib.sha384(b"made up").digest()).decode()
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))


@pytest.fixture(scope="module")
def mask():
    def mask(output):
        answer = harness.fire("after_tool", tool="any", output=output)
        return answer.result.output if answer else output

    with Harness("redact-secrets", config={"patterns": [r"ACME-\d+"]}) as harness:
        yield mask


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        *(("a {} b", start + BODY) for start in ["sk-ant-", "sk_live_", "glpat-", "xoxb-", "AIza", "npm_", "hf_"]),
        *((around, KEY) for around in ["-{}", "one\\n{}", "${{A:-{}}}"]),
        *((around, LINE) for around in ["id_rsa:2: {}", "{}\r\n"]),
        *((around, "hunter22") for around in ["password = {}", '"apiKey": "{}"', "DB_PASSWORD={}", "Bearer {}"]),
        *((around, "hunter22") for around in ["token      := {}", "token = login(password={})", "db://me:{}@host"]),
        ("password = '{}'", "hun(ter,22"),
        ("Authorization: Basic {}", "bWU6aHVudGVy"),
        ("{}", "AK" + "IA" + "A1" * 8),
        ("{}", f"eyJ{BODY}.{BODY}.{BODY}"),
        ("a\n{}\nb", f"{BEGIN}\n{LINE}\nabc=\n{END}"),
        ("a\n{}", f"{BEGIN}\n{LINE}\nabc"),
        ("a {} b", "ACME-7"),
    ],
)
def test_a_secret_is_masked_and_nothing_else(mask, around, secret):
    masked = around.format("[redacted]")
    assert mask(around.format(secret)) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "token = base64.b64encode(raw)\npassword = os.environ['PASSWORD_2']\nmax_tokens = 10000000",
        "login(token=oauth2_token, password=args.password1)\nprivate_key: Ed25519PrivateKey",
        "npm_config_registry_url hf_hub_download_to_folder pypi-publish-release-notes sk-learn-is-a-library",
        f'if line == "{BEGIN}":\n    return True',
        'url = f"postgres://{user}:{password}@localhost:5432/db"\npassword: "${DB_PASSWORD_2}"',
        '"jsonwebtoken": "^10.0.12",\n"registry-auth-token": "3.0.0-beta.1"',
        f"integrity sha384-{LINE}\nintegrity sha512-{base64.b64encode(hashlib.sha512().digest()).decode()}",
        f"{hashlib.sha256().hexdigest()}\n{hashlib.sha256().hexdigest().upper()}\ncommit {'a1' * 20}",
        "/srv/Projects/app2/".ljust(64, "x"),
    ],
)
def test_code_hashes_and_lock_files_stay_whole(mask, text):
    assert mask(text) == text


def test_structured_output_is_masked(mask):
    plain = {"cache_key": "build1234", "next_page_token": "page12345", "count": 1}
    given = [{"password": "hunter22", KEY: [KEY], **plain}]
    assert mask(given) == [{"password": "[redacted]", "[redacted]": ["[redacted]"], **plain}]


@pytest.mark.parametrize(
    "unit", ["a", " ", "eyJ", "eyJaaaaaaaa-", "sk-", "-sk-a", "token=", "token ", "://a:", "1.", "Aa1/", BEGIN]
)
def test_hostile_input_finishes(mask, unit):
    assert mask(f"{KEY} token={unit * (200_000 // len(unit))}").startswith("[redacted] token=")


def test_errors_prompts_and_the_hosts_variables_are_masked(plugin_harness, monkeypatch):
    def fail(input, context):
        raise RuntimeError(f"Rejected {KEY} and correct-horse.")

    monkeypatch.setenv("SHOP_API_KEY", "correct-horse")
    harness = plugin_harness("redact-secrets", tools=[tool("fail", fail)])
    trial = harness.run([calls(("fail", {"with": KEY}))], f"Use {KEY}")
    assert "Rejected [redacted] and [redacted]." in trial.sent
    assert KEY not in trial.sent
    assert trial.result.messages[0].text == f"Use {KEY}"


def test_every_bundled_tool_is_masked(plugin_harness, workspace):
    write(workspace / "file", f"found {KEY}\n")
    harness = plugin_harness("redact-secrets", "workspace-tools", "background-terminal", cwd=workspace)
    harness.call_tool("start_background_command", command="cat file")
    deadline = time.monotonic() + 30
    while harness.call_tool("get_background_command", job_id="job-1").output["status"] == "running":
        assert time.monotonic() < deadline
        time.sleep(0.01)
    turn = calls(
        ("read_files", {"files": [{"path": "file"}]}),
        ("search_codebase", {"queries": ["found"]}),
        ("run_commands", {"commands": ["cat file >&2; exit 1"]}),
        ("get_background_command", {"job_id": "job-1"}),
        ("stop_background_command", {"job_id": "job-1"}),
    )
    trial = harness.run([turn])
    assert str(trial.result.messages).count("found [redacted]") == 5
    assert KEY not in trial.sent + str(trial.events)


def test_no_order_shows_a_key_to_a_plugin_or_the_model():
    seen = []

    def logger():
        return plugin("logger", after_tool=lambda result: seen.append(result.output))

    def adder():
        return plugin("adder", before_tool=lambda: {"append_context": f"Try {KEY}"})

    script = [{"toolCalls": [{"name": "any", "input": {}, "output": KEY}]}]
    check_invariant([logger, adder, "redact-secrets"], lambda trial: "Try [redacted]" in trial.sent, script)
    assert set(seen) == {"[redacted]"}
