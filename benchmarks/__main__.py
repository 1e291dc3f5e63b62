"""The command: `python -m benchmarks`."""

import json
import os
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import click

from . import busy, dispatch, imports, long_runs, loop, processes, report, sandbox, sessions, stream, throughput
from .measuring import Figure, measure
from .peers import NO_TELEMETRY, ROOT, SCRATCH
from .suite import Run
from .targets import Verdict

BENCHMARKS = {
    "dispatch": dispatch.BENCHMARK,
    "loop": loop.BENCHMARK,
    "busy": busy.BENCHMARK,
    "long-runs": long_runs.BENCHMARK,
    "throughput": throughput.BENCHMARK,
    "stream": stream.BENCHMARK,
    "sandbox": sandbox.BENCHMARK,
    "import": imports.BENCHMARK,
    "processes": processes.BENCHMARK,
    "sessions": sessions.BENCHMARK,
}


@click.command()
@click.option("--tiny", is_flag=True, help="Do a little of everything, to see that it works.")
@click.option("--only", multiple=True, type=click.Choice(list(BENCHMARKS)), help="Run this benchmark. Repeats.")
@click.option("--save", is_flag=True, help="Write the results to docs/.")
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="Write them here, not to .bench/.")
def main(tiny: bool, only: tuple[str, ...], save: bool, output: Path | None) -> None:
    """Measure cline_hooks beside its peers. Print Markdown, and write performance.json and performance.svg."""
    if save and (tiny or only or output):
        raise click.UsageError("--save publishes a full run to docs/, so it takes no other option.")
    folder = ROOT / "docs" if save else output or SCRATCH
    folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(NO_TELEMETRY)

    figures: list[Figure] = []
    verdicts: list[Verdict] = []
    with closing(Run(tiny)) as run:
        for name in dict.fromkeys(only or BENCHMARKS):
            click.echo(f"Measuring {name}...", err=True)
            benchmark = BENCHMARKS[name]
            figures += measure(list(benchmark.cases(run)), rounds=run.size(15, tiny=1))
            verdicts += (target.judge(figures) for target in benchmark.targets)

    if find_spec("matplotlib"):
        from .chart import draw

        draw(figures, folder / "performance.svg")
    else:
        run.skipped["the chart"] = "matplotlib is not installed"
    data = report.as_data(run, figures, verdicts)
    (folder / "performance.json").write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
    click.echo(report.as_markdown(run, figures, verdicts))
    click.echo(f"The results are in {folder}.", err=True)


if __name__ == "__main__":
    main()
