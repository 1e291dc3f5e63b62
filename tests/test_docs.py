"""Every Python example in the manual runs as its own program, and every link in it leads somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import cline_hooks

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / ".github").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# (\S+\.py)\n")

EXAMPLES = [
    pytest.param(page, code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(BLOCK.findall(page.read_text(encoding="utf-8")), 1)
]


@pytest.mark.parametrize(("page", "code"), EXAMPLES)
def test_example(page, code, tmp_path):
    """A block that opens with `# name.py` is a file that the page's other blocks can use."""
    for block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := FILE_NAME.match(block):
            (tmp_path / named[1]).write_text(block, encoding="utf-8")
    (tmp_path / "example.py").write_text(code, encoding="utf-8")
    if re.search(r"^(async )?def test_", code, re.MULTILINE):
        command = ["-m", "pytest", "-q", "example.py"]
    elif re.search(r"^(manifest|plugin) = ", code, re.MULTILINE) and ".run(" not in code:
        command = ["-m", "cline_hooks", "plugin", "list", "--plugin", "example.py"]
    else:
        command = ["example.py"]
    done = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not re.search(r"\[(dead_\w+|defined_twice|passed_over)\]", done.stdout + done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_api_reference_has_every_public_name():
    listed = re.findall(
        r"^\.\. [\w:]+:: (?!cline_hooks)(\w+)", (ROOT / "docs/api.md").read_text(encoding="utf-8"), re.MULTILINE
    )
    assert sorted(listed) == sorted(set(cline_hooks.__all__))
