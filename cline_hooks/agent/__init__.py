"""The agent loop, tool execution and the safety builder."""
