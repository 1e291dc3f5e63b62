"""The rules of a run, for whichever loop drives it."""
