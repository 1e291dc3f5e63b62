"""The plugin files that `cline-hooks demo` loads."""
