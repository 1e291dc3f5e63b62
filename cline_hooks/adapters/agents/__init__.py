"""Coding agents, which run a command for each event: a quick client, and one warm server for each session."""
