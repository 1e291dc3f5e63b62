import base64
import hashlib
import random
import re
import time

import pytest

from cline_hooks.plugins.redact_secrets import patterns
from cline_hooks.testing import Harness, check_invariant
from tests.support import calls, image_block, plugin, tool, write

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
        *((around, KEY) for around in ["请用{}登录", "next%3D{}", "word\x1b[1m{}\x1b[0m", "\\u001b[32m{}\\u001b[0m"]),
        ("\x1b[31m{}\x1b[0m end", f"{KEY[:4]}\x1b[m\x1b[K{KEY[4:24]}\x1b[1m{KEY[24:]}"),
        *(("password: {}", value) for value in ["Summer2024", "john.smith84", "/aB3/dE6gH9x", "<aB3dE6gH9>"]),
        ("password = '{}'", "form.password1"),
        ("SMTP_PASS={}\nPORT=25", "hun,ter;22"),
        *(
            (around, "hunter22")
            for around in [
                "MAPS_KEY={}",
                "password: >-\n  {}",
                'env.API_KEY || "{}"',
                "API_TOKEN_2 = {}",
                "smtpPass: {}",
                "gpg.passphrase={}",
                "Uid=me;Pwd={};",
                "auth: password: {}",
                "\x1b[34mpassword\x1b[0m: {}",
                "secret: Optional[str] = '{}'",
                'var token string = "{}"',
                "ENV['AUTH_TOKEN'] = '{}'",
                "define('DB_PASSWORD', '{}');",
                "7 | - name: API_TOKEN\n8 |   value: '{}'",
                '<add key="ApiKey" value="{}"/>',
                '<db:Password type="text">\n  {}\n</db:Password>',
                "tool --api-key {} --verbose",
                "mysql -u me -p{} shop",
                "ENV NPM_TOKEN {}",
                "login me\npassword {}",
            ]
        ),
        *(
            (around, "plum")
            for around in [
                "curl -s \\\n  -u 'me:{}' host",
                "machine host\n\tlogin me\n\tpassword {}\n",
                "*:*:*:me:{}\n",
                ".pgpass:3:localhost:5432:shop:me:{}",
                "data:\n  a: {0}\n  b: |\n    {0}\nkind: Secret\ntype: Opaque\n---\nkind: ConfigMap\ndata:\n  c: d",
                '{{"data":{{"a":"{0}","b":"{0}"}},"kind":"Secret"}}',
            ]
        ),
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
        "secret: Float64Array,\ntoken: Promise<Uint8Array>\napi_key = user.account.api_key2\nbypass = variant12",
        "PWD=/work/app2\nprivate_key: ~/.ssh/id_ed25519\nclient_key = 'certs/site1.key'\ncredentials: sa-2024.json",
        "eos_token = '<|reserved_12|>'\ntoken: <YOUR_TOKEN_1>\nCACHE_KEY=build1234\nfields = ('password', 'password2')",
        'curl -u "$USER:$PASS" host\ntool --password-file secrets1\ntool --token --retries3',
        "2001:db8:0:1:1234:abcd:ef01:1\n00:11:22:33:44:55\nmain.c:1234:5:error:x",
        "PASS: test_login_v2",
        "kind: Secret\ndata:\n  a: {{ .Values.a }}\nmetadata:\n  name: db",
    ],
)
def test_code_hashes_and_lock_files_stay_whole(mask, text):
    assert mask(text) == text


def test_structured_output_is_masked(mask):
    plain = {"cache_key": "build1234", "next_page_token": "page12345", "count": 1}
    given = [{"password": "hunter22", KEY: [KEY], **plain}]
    assert mask(given) == [{"password": "[redacted]", "[redacted]": ["[redacted]"], **plain}]


def test_structured_pairs_and_manifests_are_masked(mask):
    def output(secret):
        return [{"name": "DB_PASS", "value": secret}, {"kind": "Secret", "data": {"login": secret}}]

    assert mask(output("hunter22")) == output("[redacted]")


@pytest.mark.parametrize(
    "unit",
    [
        *["a", " ", "eyJ", "eyJaaaaaaaa-", "sk-", "-sk-a", "token=", "token ", "://a:", "1.", "Aa1/", BEGIN],
        *["\x1b[m", "%3Dsk-", "%3DeyJ", "PASS=", "pass>", "--pass-", "curl -u ", "a:5432:", "kind: Secret\ndata:\n"],
    ],
)
def test_hostile_input_finishes(mask, unit):
    assert mask(f"{KEY} token={unit * (200_000 // len(unit))}").startswith("[redacted] token=")


def _samples():
    """Each way in which a form can begin, some as far from their triggers as they can be."""
    prefixes = "sk- rk_live_ sk_live_ rk_test_ sk_test_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- AIza pypi-Ag"
    prefixes += " npm_ hf_ gsk_ whsec_ shpat_ dop_v1_ hvs."
    owners = "api access private secret encryption signing master licence license app auth account client consumer"
    owners += " subscription hmac jwt"
    names = [f"{owner}{joint}key" for owner in owners.split() for joint in ("", "_", "-", ".")]
    names += ["secret", "token", "passwd", "passphrase", "credentials", "X_KEY", "pass", "pw", "auth", "dbPwd"]
    names += ["密码", "密钥", "パスワード"]
    places = ["{}=", "--{} ", f"--{'x' * 40}{{}} ", f"setenv {'x' * 40}{{}} "]
    leads = [place.format(name) for place in places for name in names]
    leads += ["Bearer ", "Authorization: Basic ", "authorization: token ", "curl -u me:", "*:*:*:me:", "h:٥٤٣٢:db:me:"]
    leads += [
        "mysql -p",
        "sshpass -p",
        "docker login -p",
        "identified by '",
        "x password '",
        "default login a password ",
    ]
    leads += [f"{word} {'x' * 100} password " for word in ("machine", "login", "machine h login")]
    leads += [f"\n7:{' ' * 150}{word} " for word in ("password", "requirepass")]
    return [
        *(prefix + BODY for prefix in prefixes.split()),
        *(lead + "hunter22" for lead in leads),
        *(start + "A1" * 8 for start in ("AKIA", "ASIA")),
        *(LINE + "a" * extra + end for extra in (0, 7, 8) for end in ("", "\r\n")),
        *(escape + "[1m" for escape in ("\x1b", r"\u001b", r"\x1B", r"\033", r"\e")),
        *[f"eyJ{BODY}.{BODY}.", f"SG.{BODY[:22]}.{LINE[:43]}", f"{BEGIN}\n{LINE}\n{END}"],
        *["://:x@", "kind: Secret", '"kind":"Secret"'],
    ]


def test_triggers_find_what_a_search_of_the_whole_text_finds():
    rng, samples = random.Random(0), _samples()
    # What IGNORECASE equates with a letter, what `lower` lengthens, and what is awkward to encode.
    lookalikes = {"i": "I\u0130\u0131", "k": "K\u212a", "s": "S\u017f"}
    joints = ["", " ", "\n", "\r\n", "-", "'", "\\n", "%3D", "\u0130", "\u0161", "\ud800", "😀"]

    def splice():
        sample = rng.choice(samples)
        respelled = re.sub("[iks]", lambda letter: rng.choice(lookalikes[letter[0]]), sample)
        cut = rng.randrange(len(sample))
        return rng.choice([sample, sample, respelled, sample[:cut], sample[cut:]]) + rng.choice(joints)

    splices = ["".join(splice() for _ in range(4)) for _ in range(1000)]
    matched = set()
    for text in [*samples, *splices, "".join(splices[:500])]:
        found = patterns._SCANNER.scan(text)
        for form in patterns._SCANNER.forms:
            expected = [match.regs for match in form.pattern.finditer(text)]
            assert [match.regs for match in found.get(form, ())] == expected, (form.source, text)
            matched |= {form} if expected else set()
    assert matched == set(patterns._SCANNER.forms), "Each form needs a sample."


def test_the_shortest_secret_is_masked():
    assert patterns.redact("://:x@") == "://:[redacted]@"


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


@pytest.mark.parametrize(
    ("name", "input", "is_refused"),
    [
        ("editor", {"path": "a", "new_text": "A=[redacted]"}, True),
        ("editor", {"path": "a", "old_text": "A=[redacted]", "new_text": "B=[redacted]"}, True),
        ("editor", {"path": "a", "old_text": "A=[redacted]\nB=1", "new_text": "A=[redacted]\nB=2"}, False),
        ("editor", {"path": "a", "old_text": "B=1", "new_text": "B=2"}, False),
        ("files__edit_file", {"path": "a", "edits": [{"oldText": "A=", "newText": "A=[redacted]"}]}, True),
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: a\n+A=[redacted]\n*** End Patch"}, True),
        ("apply_patch", {"input": "*** Begin Patch\n*** Update File: a\n A=[redacted]\n+B=2\n*** End Patch"}, False),
        ("save", {"file_path": "a", "body": "- [redacted]"}, True),
        ("look", {"path": ".", "pattern": "[redacted]"}, False),
        ("search_codebase", {"queries": ["[redacted]"]}, False),
        ("Bash", {"command": "echo 'A=[redacted]' > a"}, True),
        ("Bash", {"command": "grep -q A a || echo 'A=[redacted]' | tee a"}, True),
        ("Bash", {"command": r"sed -i 's/A=.*/A=\[redacted\]/' a"}, True),
        ("Bash", {"command": "cat > a <<END\ngrep [redacted] b\nEND"}, True),
        ("Bash", {"command": "python -c \"open('a', 'w').write('[redacted]')\""}, True),
        ("Bash", {"command": "cd src && grep -rF '[redacted]' . 2>/dev/null | head > hits"}, False),
        ("Bash", {"command": r"git grep 'a|\[redacted\]'; sed -n '/\[redacted\]/p' a"}, False),
    ],
)
def test_the_mask_may_be_sought_but_not_written(plugin_harness, name, input, is_refused):
    answer = plugin_harness("redact-secrets").fire("before_tool", tool=name, input=input)
    assert ("leave the masked ones out" in str(answer)) == is_refused


def test_a_file_keeps_its_secret_through_a_rewrite_and_an_edit(plugin_harness, workspace):
    write(workspace / "file", f"A={KEY}\nB=1\n")
    harness = plugin_harness("redact-secrets", "workspace-tools", cwd=workspace)
    rewrite = ("run_commands", {"commands": ["printf 'A=[redacted]\\nB=3\\n' > file"]})
    harness.run([calls(rewrite), calls(("editor", {"path": "file", "old_text": "\nB=1", "new_text": "\nB=2"}))])
    assert (workspace / "file").read_text() == f"A={KEY}\nB=2\n"


@pytest.mark.parametrize("flag", ["", "1"])
def test_it_warns_only_in_the_sandbox(plugin_harness, monkeypatch, caplog, flag):
    monkeypatch.setenv("CLINE_HOOKS_SANDBOX", flag)
    plugin_harness("redact-secrets")
    assert ("`sandbox = false` under [redact-secrets]" in caplog.text) == bool(flag)


@pytest.mark.parametrize("sandbox", ["true", "false"])
@pytest.mark.parametrize("replies", [True, False])
def test_replies_are_held_and_masked_on_request(plugin_harness, cline_dir, replies, sandbox):
    write(cline_dir / "plugins.toml", f"[redact-secrets]\nsandbox = {sandbox}\nconfig.replies = {str(replies).lower()}")
    trial = plugin_harness(discover=True).run([{"text": [KEY[:9], KEY[9:]]}])
    assert [event.text for event in trial.events if event.text] == (["[redacted]"] if replies else [KEY[:9], KEY[9:]])


AWS_KEY = "AK" + "IA" + "A1" * 8


def test_an_image_that_spells_a_key_by_chance_is_left_whole(mask):
    block = image_block(f"+{AWS_KEY}+")
    assert mask(block["data"]) != block["data"]
    assert mask({"content": [block | {"alt": KEY}]}) == {"content": [block | {"alt": "[redacted]"}]}


@pytest.mark.parametrize("data", ["{}", "iVBORw0KGgoAAAA+{}", "/9j/AAA+{}", image_block("")["data"] + "\n+{}+AA"])
def test_text_dressed_up_as_an_image_is_masked(mask, data):
    assert AWS_KEY not in str(mask(image_block() | {"data": data.format(AWS_KEY)}))


def test_a_secret_variable_is_masked_even_in_an_image(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", BODY)
    with Harness("redact-secrets") as harness:
        assert BODY not in str(harness.fire("after_tool", tool="any", output=image_block(BODY)).result.output)
