"""Only the commands that exported packages and installed hooks run."""
