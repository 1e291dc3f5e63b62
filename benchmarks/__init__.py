"""Measures cline_hooks beside its peers, on the same work in the same run.

To add a benchmark, write a module with a `BENCHMARK`, as `imports` does, and list it in `__main__`.
"""
