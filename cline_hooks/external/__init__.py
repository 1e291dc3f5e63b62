"""Plugins in other processes: the sandbox, file hooks, and the export to Cline."""
