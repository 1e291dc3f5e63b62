"""Tools: their definitions, their schemas and their execution."""
