import subprocess

from hypothesis import given
from hypothesis import strategies as st

from cline_hooks._util.shell_syntax import UNKNOWN, Command, parse

PIECES = st.sampled_from(["a", "b.c", " ", "\\ ", "'x y'", '"x \'y"', "''", "\\\n", "-", "=", "'$(x)'", '";"'])


@given(st.lists(PIECES, max_size=8).map("".join))
def test_words_are_those_that_a_real_shell_finds(arguments):
    line = f"printf '%s:' start {arguments}"
    [command] = parse(line)
    assert "".join(f"{word}:" for word in command.words[2:]) == subprocess.check_output(["sh", "-c", line], text=True)


def test_redirections_heredocs_and_subshells_are_kept_apart():
    first, second = parse("cat <in $(pwd) <<EOF | sh >out\n`id`\nEOF")
    assert first == Command(["cat", UNKNOWN], [("<", "in")], ["`id`\n"], [[Command(["pwd"])], [Command(["id"])]], "|")
    assert second == Command(["sh"], [(">", "out")])
