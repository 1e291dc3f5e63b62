"""Runs many regular expressions over a text in about one pass.

`re` tries a pattern at every character, which is slow. Here each pattern names its triggers: literals, one of which
every match needs. One pass finds all the triggers, and each pattern is tried only where its own are. No place is tried
twice, so a pattern that is linear under `finditer` is linear here.
"""

from __future__ import annotations

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

import attrs
from ahocorasick_rs import BytesAhoCorasick, Implementation

BASE64_LINE = "<base64 line>"
"""The one trigger that is not a literal. It stands for 64 base64 characters that end a line."""

# The only characters outside ASCII that IGNORECASE takes for ASCII letters.
_LOOKALIKES = {"\u0130": "i", "\u0131": "i", "\u017f": "s", "\u212a": "k"}
# With every base64 character as "a", and "\r" as "\n", a base64 line is a literal too.
_SHAPES = bytes.maketrans(f"{string.ascii_lowercase}{string.digits}+/\r".encode(), b"a" * 38 + b"\n")
_LINE_SHAPE = b"a" * 64 + b"\n"
_PIECE = 16_384

# The first and the last place where a match may begin.
_Window = tuple[int, int]


@attrs.frozen(eq=False)
class Form:
    """A pattern that matches no empty text, and its triggers. These are parted by `|`, and their case is ignored.

    Every match must begin with one of `starts`, or close to one of `near`: at it, up to `lead` (at least 1) characters
    before it, or at the start of its line. Any other match is missed. A form with no triggers is tried everywhere.
    """

    source: str
    flags: int = 0
    starts: str = ""
    near: str = ""
    lead: int = 0

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Compiled on first use, since that is slow and most forms are seldom triggered."""
        return re.compile(self.source, self.flags)


Matches = dict[Form, Iterable[re.Match[str]]]
"""What `finditer` gives for each form. A form that is left out has no match."""


class Scanner:
    """Finds the matches of several forms at once."""

    def __init__(self, *forms: Form) -> None:
        self.forms = forms
        self._untriggered = [form for form in forms if not form.starts and not form.near]
        # For each trigger, the forms that name it, each with how far before it a match may begin.
        self._uses: dict[str, list[tuple[Form, int]]] = defaultdict(list)
        for form in forms:
            for triggers, lead in (form.starts, 0), (form.near, form.lead):
                for trigger in filter(None, triggers.split("|")):
                    self._uses[trigger].append((form, lead))
        self._literals = [trigger for trigger in self._uses if trigger != BASE64_LINE]
        self._automaton = BytesAhoCorasick([_fold(each) for each in self._literals], implementation=Implementation.DFA)

    def scan(self, text: str) -> Matches:
        """The matches in `text`. Each form's can be read once, and are not sought until then."""
        windows: dict[Form, list[_Window]] = {}
        searched = line_start = 0
        for at, trigger in sorted(self._find_triggers(text)):
            # Only the text since the last trigger is searched, or one long line would take quadratic time.
            line_start = text.rfind("\n", searched, at) + 1 or line_start
            searched = at
            for form, lead in self._uses[trigger]:
                windows.setdefault(form, []).append((at - lead, at))
                if lead:
                    windows[form].append((line_start, line_start))
        matches: Matches = {}
        for form in self._untriggered:
            matches[form] = form.pattern.finditer(text)
        for form in windows:
            matches[form] = _match_within(form.pattern, text, windows[form])
        return matches

    def _find_triggers(self, text: str) -> Iterator[tuple[int, str]]:
        folded = _fold(text)
        for index, at, _ in self._automaton.find_matches_as_indexes(folded, overlapping=True):
            yield at, self._literals[index]
        shapes = folded.translate(_SHAPES) + b"\n"
        at = -1
        while (at := shapes.find(_LINE_SHAPE, at + 1)) >= 0:
            yield at, BASE64_LINE


def _fold(text: str) -> bytes:
    """One byte for each character, so that places stay as they are, with ASCII letters in lower case.

    Other characters keep only their low byte. That can make a false trigger, which costs no more than a failed match.
    """
    if text.isascii():
        return text.encode().lower()
    if len(text) > _PIECE:  # Most pieces are ASCII, and the rest need only a small copy.
        return b"".join(_fold(text[at : at + _PIECE]) for at in range(0, len(text), _PIECE))
    for lookalike, letter in _LOOKALIKES.items():
        text = text.replace(lookalike, letter)
    return text.encode("utf-32-le", "surrogatepass")[::4].lower()


def _match_within(pattern: re.Pattern[str], text: str, windows: list[_Window]) -> Iterator[re.Match[str]]:
    """As `finditer`, for matches that begin in a window. They still see the whole text, before and after it."""
    at = 0
    for first, last in sorted(windows):
        at = max(at, first)
        while at <= last:
            if match := pattern.match(text, at):
                yield match
                at = match.end()
            else:
                at += 1
