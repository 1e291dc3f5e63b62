"""Plumbing that knows nothing of plugins: processes, files, shell words and the like."""
