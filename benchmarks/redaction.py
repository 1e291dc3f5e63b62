"""What `redact-secrets` finds and what it masks in error. Run it as `python -m benchmarks.redaction`.

A model wrote the corpus alongside the patterns, so the recall is optimistic. Every secret in it is made up.
"""

import base64
import hashlib
import platform
import sysconfig
import time
from pathlib import Path

from cline_hooks.plugins.redact_secrets.patterns import MASK, redact

NOISE = base64.b64encode(hashlib.sha512(b"made up").digest(), b"aZ").decode().rstrip("=")
HEX = hashlib.sha256(b"made up").hexdigest()

# Each of these goes into each of the forms.
PASSWORDS = {
    "random": NOISE[:24],
    "hexadecimal": HEX[:32],
    "word and digits": "Marmalade" + "42",
    "with punctuation": "t7!rW#" + "p2,x&Lq",
    "letters only": "plum" + "orchard" + "gate",
    "short": "ab" + "12x",
}
FORMS = [
    "DB_PASSWORD=@@",
    "export SMTP_PASS='@@'",
    "SECRET_KEY_BASE=@@",
    "MAPS_KEY=@@",
    "COOKIE_SALT=@@",
    "spring.datasource.password=@@",
    "database:\n  password: @@",
    "password: >-\n  @@",
    '{"clientSecret": "@@"}',
    '{"auths": {"example.org": {"auth": "@@"}}}',
    'api_key: str = "@@"',
    'const token: string = "@@";',
    'os.environ["API_KEY"] = "@@"',
    'token = os.getenv("TOKEN", "@@")',
    "define('DB_PASSWORD', '@@');",
    'connect(user="ada", passwd="@@")',
    'smtp.login("ada", "@@")',
    'requests.get(url, auth=("ada", "@@"))',
    "- name: DB_PASSWORD\n  value: @@",
    "kind: Secret\nstringData:\n  login: @@",
    'variable "db_password" {\n  default = "@@"\n}',
    "<password>@@</password>",
    '<add key="ApiKey" value="@@"/>',
    "Server=db;Uid=ada;Pwd=@@;",
    "postgres://ada:@@@db.example.org/shop",
    "https://example.org/feed?access_token=@@",
    "Authorization: Bearer @@",
    "X-Api-Key: @@",
    "Cookie: sessionid=@@",
    "deploy --password '@@'",
    "curl -s -u ada:@@ https://example.org",
    "mysql -u ada -p'@@' shop",
    "echo '@@' | docker login --password-stdin",
    "ENV API_TOKEN @@",
    "CREATE USER ada IDENTIFIED BY '@@';",
    "machine example.org\n  login ada\n  password @@",
    "db.example.org:5432:shop:ada:@@",
    "\x1b[01;31mpassword\x1b[m=@@",
    "The password is @@",
    "user,password\nada,@@",
]

# Keys that their format gives away. Each goes into each of the surroundings.
KEYS = {
    "Anthropic": "sk" + "-ant-" + NOISE,
    "AWS": "AK" + "IA" + HEX[:16].upper(),
    "DigitalOcean": "dop" + "_v1_" + HEX,
    "GitHub": "gh" + "p_" + NOISE[:36],
    "GitLab": "gl" + "pat-" + NOISE[:20],
    "Google": "AI" + "za" + NOISE[:35],
    "Hugging Face": "hf" + "_" + NOISE[:34],
    "JWT": "ey" + f"J{NOISE[:20]}.{NOISE[20:50]}.{NOISE[50:]}",
    "Mailgun": "key" + "-" + HEX[:32],
    "npm": "np" + "m_" + NOISE[:36],
    "SendGrid": "S" + f"G.{NOISE[:22]}.{NOISE[22:65]}",
    "Slack": "xo" + "xb-" + NOISE[:40],
    "Stripe": "sk" + "_live_" + NOISE[:24],
    "Telegram": "123456789" + ":AA" + NOISE[:33],
    "Vault": "hv" + "s." + NOISE[:24],
}
SURROUNDINGS = ["Rejected @@.", '["@@"]', "-@@", "请使用@@登录", "\x1b[1m@@\x1b[0m", "next=a%3D@@"]


def _report_recall(title: str, secrets: dict[str, str], forms: list[str]) -> None:
    """A secret counts as found only if no five characters of it are left in a row."""
    print(title)
    total = 0
    for name, secret in secrets.items():
        parts = [secret[at : at + 5] for at in range(len(secret) - 4)]
        missed = [form for form in forms if any(part in redact(form.replace("@@", secret)) for part in parts)]
        total += (found := len(forms) - len(missed))
        print(f"  {name}: {found} of {len(forms)}", *([f"misses {missed}"] if len(missed) < found < len(forms) else []))
    print(f"  In all: {total} of {len(secrets) * len(forms)}")


def _report_false_alarms() -> None:
    """The library holds no live secret, so every mask counts. Its own tests, which hold made-up ones, are left out."""
    root = Path(sysconfig.get_path("stdlib"))
    left_out = {"site-packages", "dist-packages", "test", "tests", "idle_test"}
    paths = [path for path in sorted(root.rglob("*.py")) if left_out.isdisjoint(path.relative_to(root).parts)]
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in paths]
    start = time.process_time()
    results = [redact(text) for text in texts]
    seconds = time.process_time() - start
    alarms = [
        (path, line) for path, text in zip(paths, results, strict=True) for line in text.split("\n") if MASK in line
    ]
    lines, size = sum(text.count("\n") for text in texts), sum(map(len, texts))
    print(f"False alarms in Python {platform.python_version()}: {len(alarms)} of {lines} lines in {len(paths)} files")
    for path, line in alarms:
        print(f"  {path.relative_to(root)}: {line.strip()[:100]}")
    print(f"Speed: {size / seconds / 1e6:.1f} million characters a second")


if __name__ == "__main__":
    _report_recall("Passwords", PASSWORDS, FORMS)
    _report_recall("Keys", KEYS, SURROUNDINGS)
    _report_false_alarms()
