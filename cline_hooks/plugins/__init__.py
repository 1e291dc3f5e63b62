"""Bundled plugins, written against the public names alone."""
