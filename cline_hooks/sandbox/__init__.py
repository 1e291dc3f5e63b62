"""A plugin in a worker process."""
