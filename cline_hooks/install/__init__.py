"""Installing, updating and removing plugins."""
