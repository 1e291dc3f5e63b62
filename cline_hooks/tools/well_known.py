"""The tools that guards meet on any host, and which fields of their input say what they do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

_Declaration = Mapping[str, Sequence[str]]

_COMMAND = {"commands": ("command",), "cwd": ("dir_path", "workdir", "cwd")}
_READS_PATH, _WRITES_PATH = {"reads": ("path",)}, {"writes": ("path",)}
_READS_FILE, _WRITES_FILE = {"reads": ("file_path",)}, {"writes": ("file_path",)}
_READS_FOLDER = {"reads": ("dir_path",)}
_NOTHING: _Declaration = {}

# Cline's present tools, four of which are ours too, and those of our bundled plugins.
_PRESENT: dict[str, Sequence[_Declaration]] = {
    "run_commands": [{"commands": ("commands", "command", "cmd")}, {"commands": ("",)}],
    "read_files": [{"reads": ("files.path", "files", "paths", "file_paths", "path", "file_path", "filePath", "")}],
    "editor": [_WRITES_PATH],
    "apply_patch": [{"patches": ("input", "command", "patch", "")}],
    "start_background_command": [_COMMAND],
    **dict.fromkeys(["get_background_command", "stop_background_command", "web_search"], (_NOTHING,)),
    **dict.fromkeys(["search_codebase", "fetch_web_content", "skills", "ask_question", "submit_and_exit"], (_NOTHING,)),
}
_SUCCESSORS = {
    "attempt_completion": "submit_and_exit",
    "ask_followup_question": "ask_question",
    "browser_action": "fetch_web_content",
    "use_mcp_tool": "<server>__<tool>",
}
_RETIRED: dict[str, Sequence[_Declaration]] = {
    "execute_command": [_COMMAND],
    **dict.fromkeys(["read_file", "list_files", "search_files", "list_code_definition_names"], (_READS_PATH,)),
    **dict.fromkeys(["write_to_file", "replace_in_file"], (_WRITES_PATH,)),
    **dict.fromkeys(_SUCCESSORS, ()),
}
_FOREIGN: dict[str, Sequence[_Declaration]] = {
    # Claude Code and Codex.
    **dict.fromkeys(["Bash", "Monitor"], (_COMMAND,)),
    "Read": [_READS_FILE],
    **dict.fromkeys(["Write", "Edit", "MultiEdit"], (_WRITES_FILE,)),
    "NotebookEdit": [{"writes": ("notebook_path",)}],
    **dict.fromkeys(["Grep", "Glob"], (_READS_PATH, _NOTHING)),
    "view_image": [_READS_PATH],
    # Gemini CLI.
    "run_shell_command": [_COMMAND],
    "read_file": [_READS_FILE],
    **dict.fromkeys(["write_file", "replace"], (_WRITES_FILE,)),
    **dict.fromkeys(["grep_search", "glob"], (_READS_FOLDER, _NOTHING)),
    "list_directory": [_READS_FOLDER],
}
_FILESYSTEM_SERVER: dict[str, Sequence[_Declaration]] = {
    **dict.fromkeys(
        ["read_file", "read_text_file", "read_media_file", "get_file_info", "search_files"], (_READS_PATH,)
    ),
    **dict.fromkeys(["list_directory", "list_directory_with_sizes", "directory_tree"], (_READS_PATH,)),
    "read_multiple_files": [{"reads": ("paths",)}],
    **dict.fromkeys(["write_file", "edit_file", "create_directory"], (_WRITES_PATH,)),
    "move_file": [{"reads": ("source",), "writes": ("source", "destination")}],
}

PRESENT, RETIRED, FOREIGN = frozenset(_PRESENT), frozenset(_RETIRED), frozenset(_FOREIGN)


def declarations_for(name: str) -> list[_Declaration]:
    """What tools of this name are known to do. Each host puts an MCP server's name before its tools in its own way."""
    found = [each for table in (_PRESENT, _RETIRED, _FOREIGN) for each in table.get(name, ())]
    for tool, declarations in _FILESYSTEM_SERVER.items():
        if name == tool or name.endswith(f"__{tool}") or (name.startswith("mcp_") and name.endswith(f"_{tool}")):
            found += declarations
    return found


def counterpart(name: str) -> str:
    """The present tool that does the job of a retired or foreign one."""
    if name in _SUCCESSORS:
        return _SUCCESSORS[name]
    kinds = {kind for declaration in declarations_for(name) for kind in declaration}
    if "commands" in kinds or "writes" in kinds:
        return "run_commands" if "commands" in kinds else "editor"
    return "read_files" if name.lower().startswith(("read", "view")) else "search_codebase"
