"""The commands `compare` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from pgtoll.cli.common import Json, print_json, print_table, say, workspace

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


@app.command()
def compare(
    experiments: Experiments,
    baseline: Baseline = None,
    figure: FigureName = None,
    own_baselines: OwnBaselines = False,
    json: Json = False,
) -> None:
    """Compare an experiment's variants, or experiments with the first of them."""
    from pgtoll.analysis import wording
    from pgtoll.services import comparisons

    space = workspace()
    choice = comparisons.Choice(baseline, figure, own_baselines)
    opened = comparisons.compare(space, comparisons.find(space, experiments), choice)
    comparison = opened.comparison
    if json:
        print_json(comparisons.document(comparison, opened.conditions))
        return
    print(opened.answer)
    if rows := (*comparison.summaries, *comparison.rows):
        print()
        print_table(wording.HEADINGS, (wording.cells(comparison, row) for row in rows))
    if changes := opened.conditions.changes:
        print()
        print_table(wording.CHANGE_HEADINGS, (change.cells for change in changes))
    for heading, texts in (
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
            help="The chart to draw, also in place of a .pdf report: relative, means, heat-map, "
            "absolute, scaling, time, latency or cpu.",
        ),
    ] = None,
    baseline: Baseline = None,
    figure: FigureName = None,
    own_baselines: OwnBaselines = False,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Replace host and user names.")
    ] = False,
    json: Json = False,
) -> None:
    """Write a chart, a report, the data or a bundle, by the file's extension."""
    from pgtoll.services import comparisons, exports

    space = workspace()
    written = exports.export(
        space,
        comparisons.find(space, experiments),
        file,
        comparisons.Choice(baseline, figure, own_baselines),
        exports.Options(chart=chart, hide_names=hide_names),
    )
    if json:
        print_json({"files": [str(path) for path in written]})
    else:
        say("\n".join(f"Wrote {path}" for path in written))
