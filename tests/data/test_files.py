import json

import pytest

from cline_hooks import ConfigError, WireError
from cline_hooks.data.files import json_values, parse_json, read_text, write_text

LIMIT = 64 * 1024 * 1024


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_text_is_read_as_editors_save_it(tmp_path, encoding):
    path = tmp_path / "naïve 文.json"
    path.write_bytes("中\r\n\r\nb\r".encode(encoding))
    assert read_text(path) == "中\n\nb\n"


@pytest.mark.parametrize(
    ("data", "phrase"),
    [(b"a\n\xe9", "f:2: this is not UTF-8"), ("a".encode("utf-16-le"), "NUL"), (None, "Cannot read")],
)
def test_an_unreadable_file_is_named(tmp_path, data, phrase):
    if data is not None:
        (tmp_path / "f").write_bytes(data)
    with pytest.raises(ConfigError, match=phrase) as caught:
        read_text(tmp_path / "f")
    assert str(tmp_path / "f") in str(caught.value)


def test_the_size_limit_is_64_mib(tmp_path):
    path = tmp_path / "big.json"
    path.write_bytes(b"1".rjust(LIMIT))
    text = read_text(path)
    assert len(text) == LIMIT
    with pytest.raises(WireError, match="larger than 64 MiB"):
        parse_json(text + " ", "big")
    with path.open("ab") as file:
        file.write(b" ")
    with pytest.raises(WireError, match="larger than 64 MiB"):
        read_text(path)
    path.unlink()


@pytest.mark.parametrize(
    "text",
    ["[" * 200 + "]" * 200, json.dumps([[]] * 300), json.dumps(['\\"' + "[" * 300])],
    ids=["deep", "wide", "brackets in a string"],
)
def test_nesting_within_the_limit_is_read(text):
    assert parse_json(text, "f") == json.loads(text)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        pytest.param("[" * 201 + "]" * 201, "deeper than 200", id="just too deep"),
        pytest.param('{"a":' * 100_000, "deeper than 200", id="far too deep"),
        ('{\n"a" 1}', "f:2:5: invalid JSON"),
        ("[NaN]", "JSON has no NaN"),
        ('{"a": 1, "a": 2}', "appears twice"),
        ("1 2", "found several"),
        (" \n", "found none"),
    ],
)
def test_bad_json_is_refused(text, phrase):
    with pytest.raises(WireError, match=phrase):
        parse_json(text, "f")


def test_json_lines_come_with_their_line_numbers():
    assert list(json_values('1\n\n{\n"a": 2}\n[3]\n', "f")) == [(1, 1), (3, {"a": 2}), (5, [3])]


def test_a_write_replaces_the_file_or_leaves_nothing_behind(tmp_path):
    path = tmp_path / "new" / "f"
    write_text(path, "old")
    write_text(path, "né")
    with pytest.raises(ConfigError, match="Cannot write"):
        write_text(path.parent, "a folder is in the way")
    assert read_text(path) == "né"
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]
