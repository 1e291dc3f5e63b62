"""The host, its sessions and their services."""
