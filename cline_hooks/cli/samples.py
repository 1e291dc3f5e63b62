"""The sample call that `fire` and `bench` take from their options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._util.spelling import suggest
from ..data.errors import WireError
from ..data.files import parse_json
from ..host.session import Session
from .terminal import say


def read_arguments(options: Mapping[str, str | None]) -> dict[str, Any]:
    """The options that were given, as `Harness.fire` takes them."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if "input" in given:
        given["input"] = parse_json(given["input"], "--input")
    if given.get("output", "").lstrip().startswith(("{", "[", '"')):
        try:
            given["output"] = parse_json(given["output"], "--output")
        except WireError as error:
            error.add_note("""For text that only starts like JSON, give a JSON string: --output '"[INFO] ok"'.""")
            raise
    return given


def warn_of_stand_in(session: Session, tool: str | None) -> None:
    """Say so if no plugin provides `tool`, since the name may be misspelt."""
    if tool and tool not in (tools := [each.name for each in session.gate.tools]):
        say(f'No plugin provides "{tool}", so a stand-in is used. {suggest(tool, tools)}', "yellow", err=True)
