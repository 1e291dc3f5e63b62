"""How often `bench --compare` is wrong. Run it as `python -m benchmarks.compare [RUNS]`."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

PLUGIN = """
from cline_hooks import Manifest, hookimpl

name, manifest = "busy", Manifest(["hooks"])

@hookimpl
def before_tool():
    sum(range({steps}))
"""


def bench(folder, steps, *options):
    """Run `bench` on a hook that adds up so many numbers."""
    (folder / "busy.py").write_text(PLUGIN.format(steps=steps))
    command = [sys.executable, "-m", "cline_hooks", "bench", "--no-discover", "--plugin", "busy.py", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def main(runs):
    """Save a new result for every fourth run, so that no one lucky or unlucky result decides."""
    steps = round(50e-6 / min(timeit.repeat("sum(range(1000))", number=20, repeat=500)) * 20 * 1000)
    alarms = caught = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for run in range(runs):
            if run % 4 == 0:
                (folder / "saved.json").write_text(bench(folder, steps, "--json").stdout)
                caught += "Slower: before_tool busy" in bench(folder, 2 * steps, "--compare", "saved.json").stdout
            alarms += bench(folder, steps, "--compare", "saved.json").returncode != 0
    print(f"With nothing changed: {alarms} false alarms in {runs} runs")
    print(f"A hook that goes from 50 to 100 µs: caught in {caught} of {len(range(0, runs, 4))} runs")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
