"""Only the command that exported packages run."""
