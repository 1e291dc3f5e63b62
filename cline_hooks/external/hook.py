"""Coding agents' settings hold `python -m cline_hooks.external.hook`, so this module can never move."""

import sys

from ..adapters.agents.client import relay

sys.exit(relay(sys.argv[1], sys.argv[2:]))
