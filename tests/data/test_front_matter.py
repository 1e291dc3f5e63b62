import pytest

from cline_hooks.data.errors import WireError
from cline_hooks.data.front_matter import read_document

TEXT = "---\nname: café\nmore:\n  name: [1]\n---\nOne\n---\nTwo\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.md").write_bytes(text.encode(encoding))
        return read_document(tmp_path / "a.md")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [TEXT, TEXT.replace("\n", "\r\n"), f"\n  {TEXT}", TEXT.replace("\n", " \t\n", 5), TEXT.replace(" ", "\xa0")],
)
def test_it_reads_files_as_people_save_them(read, text, encoding):
    document = read(text, encoding)
    assert (document.fields, document.body) == ({"name": "café", "more": {"name": [1]}}, "One\n---\nTwo")


@pytest.mark.parametrize("text", ["Body\n", "---\n---\nBody", "---\n# A comment.\n...\nBody"])
def test_front_matter_is_optional(read, text):
    assert (read(text).fields, read(text).body) == ({}, "Body")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: 1\nb: use when: asked", ":3: invalid YAML.*quote a value"),
        ("a: 1\na: 2", ":3: the key 'a' appears twice"),
        ("a: &x [1]\nb: *x", ":3: YAML aliases"),
        ("a: !!bool maybe", ":2: YAML tags"),
        ("a: 1\nb: \x1b", ":3: YAML allows no control"),
        ("a: 2024-13-01", ":2: .*Put it in quotes"),
        ("name:x", ":2: .*a space after the colon"),
        pytest.param("a: " + "[" * 2000, ":2: .*nested deeper", id="deep"),
        pytest.param("a: " + "x" * 20_000, ":2: .*longer than", id="long"),
    ],
)
def test_a_fault_has_its_line_and_fix(read, source, message):
    with pytest.raises(WireError, match=f"a.md{message}"):
        read(f"---\n{source}\n---\nBody")


def test_front_matter_must_end(read):
    with pytest.raises(WireError, match=":1: the front matter never ends"):
        read("---\nname: x\nBody")
