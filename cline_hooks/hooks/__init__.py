"""The hookspecs, their answers, and the compiled dispatch."""
