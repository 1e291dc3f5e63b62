"""`python -m cline_hooks`."""

from .cli import main

main(prog_name="cline-hooks")
