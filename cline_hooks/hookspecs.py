"""The seven hookspecs, for `pluggy.PluginManager("cline_hooks").add_hookspecs(hookspecs)` and for reading.

Do not guard anything with a stock pluggy manager. There, the first answer of any kind ends the chain, so one plugin's
note hides a later plugin's stop. It also awaits no hook, and passes no rewrite on. Use `open_gate` to run plugins.
"""

from .hooks.specs import after_model, after_run, after_tool, before_model, before_run, before_tool, on_event

__all__ = ["after_model", "after_run", "after_tool", "before_model", "before_run", "before_tool", "on_event"]
