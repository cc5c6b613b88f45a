"""A study as one self-contained HTML file, and its figures as files for a journal."""

import base64
import datetime
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from hipviewer import resources
from hipviewer.errors import FileError
from hipviewer.figures.export import export_figure, picture_png
from hipviewer.figures.plot import Cell, Picture, Plot, Table
from hipviewer.figures.settings import FigureSettings
from hipviewer.files import check_output, check_outputs, write_bytes
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cited_in
from hipviewer.study.report.content import Exhibit, Report, ReportSection, compose_report
from hipviewer.study.report.manuscript import Manuscript
from hipviewer.study.report.redaction import PLACEHOLDER, Redactor
from hipviewer.study.state import Study
from hipviewer.system import library_versions

_PAGE_DPI = 112  # pixels per inch on the page, where a figure's text then matches the prose
_MAX_PICTURE_HEIGHT_MM = 130
_NUMBERS_AS_TEXT = re.compile(r"[-+\d.,%( ]*\d(%|%? to [-+\d.,%]+|%? \([-+\d.,% to]+\))\)?")


def write_report(
    study: Study,
    path: str | Path,
    progress: Progress = SILENT,
    *,
    title: str = "",
    notes: Sequence[str] = (),
    manuscript: Manuscript | None = None,
) -> None:
    """Write a study's main results, methods, cohorts, supplement and commands as one HTML file.

    Parameters
    ----------
    study
        Results whose `in_report` is false are left out, with the data and models that only they use.
    path
        The file to write, ending in .html.
    title
        The report's heading, where the manuscript has none.
    notes
        Warnings about the whole study, such as a missing folder.
    manuscript
        The author's own part. By default it is what was typed in the window.

    Examples
    --------
    >>> study = hipviewer.Study()
    >>> item = study.add_dataset(dataset)
    >>> hipviewer.write_report(study, "report.html", title="Masses")
    """
    report = compose_report(study, Redactor(study, progress.part(0, 0.05)), title, notes, manuscript)
    write_page(report, Path(path), study.input_files(), progress.part(0.05, 1))


def write_page(report: Report, path: Path, inputs: Collection[Path], progress: Progress) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise FileError(path, "is not the name of a web page. End it in .html.")
    check_output(path, inputs)
    write_bytes(path, report_html(report, progress).encode(errors="replace"))


def report_html(report: Report, progress: Progress = SILENT) -> str:
    drawn = progress.over(report.drawn_exhibits, "Drawing the figures")
    addresses, proportions = {}, {}
    for each in drawn:
        addresses[each], proportions[each] = _embedded(each)
    return set_as_page(report, addresses.__getitem__, proportions)


def write_exhibits(
    report: Report,
    folder: Path,
    suffix: str,
    settings: FigureSettings,
    inputs: Collection[Path],
    progress: Progress,
    *,
    overwrite: bool,
) -> int:
    """Write each figure and table under its number, and return how many there were."""
    files = [
        (folder / f"{each.label}{'.xlsx' if isinstance(each.figure, Table) else suffix}", each.figure)
        for each in report.exhibits
    ]
    check_outputs([path for path, _ in files], inputs, overwrite=overwrite)
    for path, figure in progress.over(files, "Drawing the figures"):
        export_figure(figure, path, settings=settings)
    return len(files)


def set_as_page(
    report: Report, address_of: Callable[[Exhibit], str], proportions: Mapping[Exhibit, float] | None = None
) -> str:
    """The HTML, which a browser, a word processor and Qt's own viewer all understand.

    `proportions` are the figures' heights over their widths. Without them, LibreOffice squashes a drawing.
    """
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.tests["table"] = lambda figure: isinstance(figure, Table)
    template = (resources.FOLDER / "report.html").read_text(encoding="utf-8")
    sections = report.sections
    return environment.from_string(template).render(
        report=report,
        notes=report.warnings,
        address_of=address_of,
        width_of=lambda exhibit: page_settings(exhibit).width_pixels,
        proportions=proportions or {},
        numeric_columns=_numeric_columns,
        date=datetime.date.today().isoformat(),
        checklist_references=cited_in(report.missing.caption),
        script=_script(sections),
        placeholder=PLACEHOLDER if any(PLACEHOLDER in line for s in sections for line in s.commands) else "",
        seeds=[
            (s.title, name, value) for s in sections for name, value in s.settings if "seed" in name.lower()
        ],
        versions=library_versions(),
    )


def page_settings(exhibit: Exhibit) -> FigureSettings:
    """How a figure is drawn within the report, whose captions hold the titles."""
    figure, settings = exhibit.figure, FigureSettings(width_mm=150, dpi=_PAGE_DPI, with_title=False)
    if isinstance(figure, Picture):
        rows, columns = figure.pixels.shape[:2]
        return replace(settings, width_mm=min(max(_MAX_PICTURE_HEIGHT_MM * columns / rows, 40), 150))
    return replace(settings, width_mm=105) if isinstance(figure, Plot) and figure.square else settings


def _embedded(exhibit: Exhibit) -> tuple[str, float]:
    """Its data address, and its height over its width."""
    from hipviewer.figures.render import render

    figure = exhibit.figure
    assert not isinstance(figure, Table)
    if isinstance(figure, Picture) and figure.scale is None:
        kind, content = "png", picture_png(figure)
        height, width = figure.pixels.shape[:2]
    else:
        kind, content = "svg+xml", render(figure, "svg", replace(page_settings(exhibit), dpi=2 * _PAGE_DPI))
        width, height = map(float, re.findall(rb'viewBox="0 0 ([\d.]+) ([\d.]+)"', content)[0])
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}", height / width


def _numeric_columns(table: Table) -> list[bool]:
    """Intervals and percentages count too, though they are text."""

    def is_numeric(cell: Cell) -> bool:
        return _NUMBERS_AS_TEXT.fullmatch(cell) is not None if isinstance(cell, str) else cell is not None

    return [any(is_numeric(row[column]) for row in table.rows) for column in range(len(table.header))]


def _script(sections: Sequence[ReportSection]) -> list[tuple[str, list[str]]]:
    """Each section's title and commands. The study is exported once, for all of them."""
    exports = {command for s in sections for command in s.commands if command.startswith("hipviewer export ")}
    script = [("The study's edited data sets, splits and models, as files", sorted(exports))]
    for section in sections:
        title = " ".join(section.title.split()) + (" (stale)" if section.stale else "")
        script.append((title, [command for command in section.commands if command not in exports]))
    return [(title, commands) for title, commands in script if commands]
