"""The `read_files` tool."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TextIO

from cline_hooks import PluginContext, ToolContext
from cline_hooks._util.marks import BOM

from .output import MARKER_ROOM, MAX_CHARS, MAX_LINE_CHARS, Outcome, clip, outcome
from .scan import encoding_of
from .workspace import Outside, Refusal, locate, root_of

MAX_LINES = 2_000

_NO_SKILLS = "A skill's files outside it cannot be read either, because workspace-tools runs in a sandbox."


@dataclass(frozen=True)
class Request:
    """A file, or a range of its lines."""

    path: Annotated[str, "Relative to the workspace root, or absolute."]
    start_line: Annotated[int | None, "The first line to read, counting from 1."] = None
    end_line: Annotated[int | None, "The last line to read."] = None


@dataclass(frozen=True)
class Reader:
    """Holds the plugin's `ctx`, which learns the folders of skills only after setup."""

    ctx: PluginContext

    def read_files(self, files: list[Request], context: ToolContext) -> list[Outcome]:
        """Read text files in the workspace or in a skill's folder.

        A long file comes in parts, and each part says where the next one starts.
        """
        root = root_of(context)
        return [_serve(request, root, self.ctx.skill_folders, context) for request in files]


def _serve(request: Request, root: Path, skills: Sequence[Path] | None, context: ToolContext) -> Outcome:
    try:
        return outcome(request.path, _read(request, root, skills or (), context))
    except Outside as refusal:
        return outcome(request.path, error=f"{refusal} {_NO_SKILLS}" if skills is None else str(refusal))
    except Refusal as refusal:
        return outcome(request.path, error=str(refusal))
    except OSError as error:
        return outcome(request.path, error=f"Cannot read {request.path}: {error.strerror}.")


def _read(request: Request, root: Path, skills: Sequence[Path], context: ToolContext) -> str:
    start, end = 1 if request.start_line is None else request.start_line, request.end_line
    if start < 1 or (end is not None and end < start):
        raise Refusal("Lines count from 1, and end_line cannot come before start_line.")
    path = locate(root, request.path, skills)
    if not (encoding := encoding_of(path)):
        raise Refusal(f"{request.path} is a binary file. Only text can be read.")

    page: list[str] = []
    room, number = MAX_CHARS - MARKER_ROOM, 0
    with path.open(encoding=encoding, errors="replace") as file:
        for number, line in enumerate(_clipped_lines(file, context), 1):
            if number < start:
                continue
            room -= len(line)
            if room < 0 or len(page) == MAX_LINES:
                page.append(f"[output truncated: continue with start_line={number}]")
                break
            page.append(line)
            if number == end:
                break
    if start > max(number, 1):
        raise Refusal(f"{request.path} ends at line {number}, before start_line.")
    return "".join(page)


def _clipped_lines(file: TextIO, context: ToolContext) -> Iterator[str]:
    """Read in pieces, as one line may be larger than memory."""
    if file.read(1) != BOM:
        file.seek(0)
    starts_line = True
    while piece := file.readline(MAX_LINE_CHARS + 1):
        if context.cancelled:
            raise Refusal("The call was cancelled.")
        if starts_line:
            yield clip(piece)
        starts_line = piece.endswith("\n")
