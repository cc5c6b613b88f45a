from pathlib import Path
from typing import Annotated, Literal

import typer

from hipviewer.cli.console import note, progress_bar
from hipviewer.cli.options import OUTPUT, Force
from hipviewer.figures.settings import FigureSettings


def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY.hipstudy", help="A study saved from the window.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="REPORT.html", help="Where to write.")],
    settings: FigureSettings,
    figures: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write each figure and table as a numbered file."),
        OUTPUT,
    ] = None,
    figure_format: Annotated[
        Literal["pdf", "svg", "png", "tif"], typer.Option(help="The figures' format.")
    ] = "pdf",
    force: Force = False,
) -> None:
    """Write a study's main results, methods, cohorts, supplement and commands as one HTML file."""
    from hipviewer.analyses.saved_study import load_study
    from hipviewer.study.report.content import compose_report
    from hipviewer.study.report.document import write_exhibits, write_page
    from hipviewer.study.report.redaction import Redactor

    with progress_bar("Writing the report") as progress:
        opened = load_study(study, progress.part(0, 0.3))
        redactor = Redactor(opened.study, progress.part(0.3, 0.35))
        report = compose_report(opened.study, redactor, study.stem, opened.notes)
        inputs, rest = opened.study.input_files(), progress.part(0.35, 1)
        write_page(report, output, inputs, rest.step(0, 2) if figures else rest)
        if figures is not None:
            suffix = f".{figure_format}"
            write_exhibits(report, figures, suffix, settings, inputs, rest.step(1, 2), overwrite=force)
    note(*opened.notes)
    print(output)
