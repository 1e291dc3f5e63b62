"""Messages, tools, events, errors and their wire format."""
