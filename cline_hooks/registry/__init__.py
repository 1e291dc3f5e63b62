"""Manifests, the setup API and context, and the plugin manager."""
