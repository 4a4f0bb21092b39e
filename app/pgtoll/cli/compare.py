"""The commands `compare` and `export`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pgtoll.cli.common import Json, print_json, print_table, say, workspace
from pgtoll.model.errors import InputError

if TYPE_CHECKING:
    from pgtoll.analysis.capacity import Demand

app = typer.Typer()

Baseline = Annotated[
    str | None, typer.Option(metavar="VARIANT", help="Compare with this variant, not the first.")
]
FigureName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Compare this figure, such as latency_p99_ms."),
]
OwnBaselines = Annotated[
    bool,
    typer.Option("--own-baselines", help="Compare each experiment with its own baseline."),
]
Experiments = Annotated[
    list[str],
    typer.Argument(metavar="EXPERIMENT...", help="Ids, or names (the newest of that name)."),
]
Cases = Annotated[
    str, typer.Option("--case", metavar="WORDS", help="Only cases whose names hold these words.")
]
Margin = Annotated[
    float | None, typer.Option(metavar="PERCENT", help="A smaller change counts as equivalent.")
]
PeakCpu = Annotated[
    float | None,
    typer.Option(metavar="PERCENT", help="Today's peak CPU use. Adds the headroom left."),
]
Growth = Annotated[
    float | None, typer.Option(metavar="PERCENT", help="Growth in load to allow for (0).")
]
Ceiling = Annotated[
    float | None, typer.Option(metavar="PERCENT", help="The highest CPU use you accept (80).")
]


def _demand(peak: float | None, growth: float | None, ceiling: float | None) -> "Demand | None":
    from pgtoll.analysis.capacity import Demand

    if peak is not None:
        return Demand(peak, growth or 0, Demand.ceiling_percent if ceiling is None else ceiling)
    if growth is not None or ceiling is not None:
        raise InputError("--growth and --ceiling need today's peak CPU use. Add --peak-cpu.")
    return None


def _size_px(text: str) -> tuple[int, int | None]:
    if not (found := re.fullmatch(r"\s*([0-9]{1,9})(?:\s*[xX×]\s*([0-9]{1,9}))?\s*", text)):
        raise InputError(f"“{text}” is not a size. Write pixels, as 1600 or 1600x900.")
    return int(found[1]), int(found[2]) if found[2] else None


@app.command()
def compare(
    experiments: Experiments,
    baseline: Baseline = None,
    figure: FigureName = None,
    own_baselines: OwnBaselines = False,
    case: Cases = "",
    margin: Margin = None,
    peak_cpu: PeakCpu = None,
    growth: Growth = None,
    ceiling: Ceiling = None,
    json: Json = False,
) -> None:
    """Compare an experiment's variants, or experiments with the first of them."""
    from pgtoll.analysis import capacity, cpu_time, wording
    from pgtoll.services import comparisons

    space, demand = workspace(), _demand(peak_cpu, growth, ceiling)
    choice = comparisons.Choice(baseline, figure, own_baselines, margin, case)
    opened = comparisons.compare(space, comparisons.find(space, experiments), choice)
    comparison = opened.comparison
    if json:
        print_json(comparisons.document(comparison, opened.conditions, demand))
        return
    print(opened.answer)
    rows = (*comparison.summaries, *comparison.rows)
    headrooms = capacity.headrooms(comparison, demand) if demand else []
    for headings, cells in (
        (wording.HEADINGS, [wording.cells(comparison, row) for row in rows]),
        (wording.CHANGE_HEADINGS, [change.cells for change in opened.conditions.changes]),
        (cpu_time.HEADINGS, [split.cells for split in cpu_time.splits(comparison)]),
        (capacity.HEADINGS, [each.cells for each in headrooms]),
    ):
        if cells:
            print()
            print_table(headings, cells)
    for heading, texts in (
        ("Hardware", [f"{each.text} {capacity.ASSUMPTION}" for each in headrooms[:1]]),
        ("Warning", wording.all_warnings(comparison)),
        ("Note", opened.conditions.notices),
    ):
        if texts:
            print()
            print("\n".join(f"{heading}: {text}" for text in texts))


@app.command()
def export(
    experiments: Experiments,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A chart (.png .svg), a report (.pdf .html .md), data (.csv .json) "
            "or a bundle (.pgtoll).",
        ),
    ],
    chart: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="The chart to draw, also in place of a .pdf report: relative, by-size, "
            "by-workload, whole-system, means, heat-map, absolute, scaling, scaling-latency, "
            "time, time-latency, latency or cpu.",
        ),
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="Of the chart or report.")] = "",
    size: Annotated[str, typer.Option(metavar="WIDTH[xHEIGHT]", help="In pixels.")] = "1600",
    for_print: Annotated[
        bool, typer.Option("--print", help="Greys and hatching in place of colour.")
    ] = False,
    zoom: Annotated[
        bool, typer.Option("--zoom", help="Fit a line chart's axis to its data, not to zero.")
    ] = False,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Replace host and user names.")
    ] = False,
    baseline: Baseline = None,
    figure: FigureName = None,
    own_baselines: OwnBaselines = False,
    case: Cases = "",
    margin: Margin = None,
    peak_cpu: PeakCpu = None,
    growth: Growth = None,
    ceiling: Ceiling = None,
    json: Json = False,
) -> None:
    """Write a chart, a report, the data or a bundle, by the file's extension."""
    from pgtoll.reports.look import Look
    from pgtoll.services import comparisons, exports

    look = Look(title, *_size_px(size), for_print)
    options = exports.Options(chart, 0, zoom, look, _demand(peak_cpu, growth, ceiling))
    choice = comparisons.Choice(baseline, figure, own_baselines, margin, case, hide_names)
    space = workspace()
    exports.export(space, comparisons.find(space, experiments), file, choice, options)
    if json:
        print_json({"file": str(file)})
    else:
        say(f"Wrote {file}")
