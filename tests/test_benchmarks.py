"""The benchmark suite works. Nothing here asserts a timing."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import Figure
from benchmarks.report import as_markdown
from benchmarks.suite import Run
from benchmarks.targets import Verdict, speedup

ROOT = Path(__file__).parent.parent


def test_a_tiny_run_measures_every_benchmark(tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-m", "benchmarks", "--tiny", "--output", tmp_path],
        cwd=ROOT,
        env={**os.environ, "PATH": str(tmp_path), "PYTHONUTF8": "1"},  # No Node.
        encoding="utf-8",
        timeout=150,
    )
    text = (tmp_path / "performance.json").read_text()
    results = json.loads(text)

    kinds = {figure["work"].split()[0] for figure in results["figures"] if figure["subject"] == "cline_hooks"}
    assert kinds >= {
        "Dispatch,",
        "Loop",
        "Busy",
        "Turn,",
        "Turn",
        "Redaction",
        "Streamed",
        "Import",
        "Process",
        "Session",
    }
    for target in results["targets"]:
        assert f"| {target['title']} |" in printed
        if target["value"] is None:
            assert any(peer in target["title"] for peer in [*results["skipped"], "Python peer"])
    assert "Skipped Cline: Node 22 or later is not on PATH." in printed
    assert str(ROOT) not in text


def test_a_target_is_judged_against_the_quickest_peer_and_only_if_all_were_measured():
    figures = [Figure("work", name, "seconds", [cost]) for name, cost in {"us": 1, "quick": 4, "slow": 9}.items()]
    target = speedup("work", "us", "slow", "quick", at_least=5)

    assert (target.judge(figures).value, target.judge(figures).met) == (4, False)
    assert target.judge(figures[::2]).met is None


def test_the_report_names_a_bound_only_if_it_was_missed():
    met = Verdict("Met", "at least", 2, "bytes a second", 3e6, met=True)
    unbounded = Verdict("Reported", "at least", None, value=1)
    missed = Verdict("Slow", "at least", 20e6, "bytes a second", 5e6, met=False)

    printed = as_markdown(Run(tiny=False), [], [met, unbounded])
    assert "| Met | 3 MB/s |\n" in printed
    assert "at least" not in printed and "missed" not in printed

    printed = as_markdown(Run(tiny=False), [], [met, missed])
    assert "| Slow | 5 MB/s |\n\nTargets missed:\n\n- Slow is 5 MB/s; the target is at least 20 MB/s.\n\n" in printed
