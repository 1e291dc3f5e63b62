"""Every exported package runs `python -m cline_hooks.external.export.guest`, so this module can never move."""

from ...adapters.cline.guest import main

main()
