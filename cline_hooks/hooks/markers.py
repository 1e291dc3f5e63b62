"""pluggy's markers, under this project's name."""

import pluggy

PROJECT = "cline_hooks"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a function or method as a plugin's implementation of the hook of the same name."""
