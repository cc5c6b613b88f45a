"""A report's text and numbered figures, with no patient's identity in them, before they are set as a page."""

import os
import shlex
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hipviewer.figures.plot import Figure, FlowDiagram, Table
from hipviewer.references import cited_in
from hipviewer.spelling import joined, name_key
from hipviewer.study.report.checklist import missing_items
from hipviewer.study.report.cohorts import cohort_table, flow_diagram
from hipviewer.study.report.data_sections import data_results
from hipviewer.study.report.manuscript import Manuscript, manuscript_of
from hipviewer.study.report.methods import MethodsParagraph, methods_paragraphs
from hipviewer.study.report.redaction import Redactor
from hipviewer.study.report.scope import Scope, in_page_order
from hipviewer.study.result import Result
from hipviewer.study.state import Study

_IDENTIFYING_COLUMNS = {"patient", "patientid", "patientname"}
_MAX_ROWS = 200


@dataclass(frozen=True, eq=False)
class Exhibit:
    """A figure or table with its `label`, such as "Figure 2". `key` is the same while its content is."""

    label: str
    figure: Figure | FlowDiagram
    key: object = None


@dataclass(frozen=True)
class ReportSection:
    """One result. Its `main` exhibits go with its `lead` and headline, and the `others` into the supplement."""

    title: str
    lead: str
    headline: str
    stale: str
    simulated: bool
    notes: Sequence[str]
    settings: Sequence[tuple[str, str]]
    commands: Sequence[str]
    main: Sequence[Exhibit]
    others: Sequence[Exhibit]

    @property
    def pointer(self) -> str:
        """To its main exhibits, such as "Figures 2 and 3; Table 2"."""
        numbers = defaultdict(list)
        for each in self.main:
            series, _, number = each.label.partition(" ")
            numbers[series].append(number)
        return "; ".join(
            f"{series}{'s' if len(own) > 1 else ''} {joined(own)}" for series, own in sorted(numbers.items())
        )


@dataclass(frozen=True)
class Report:
    title: str
    warnings: Sequence[str]
    paragraphs: dict[str, str]
    methods: Sequence[MethodsParagraph]
    sections: Sequence[ReportSection]
    cohorts: Sequence[Exhibit]
    missing: Table
    references: Sequence[str]
    simulated: bool
    with_supplement: bool

    @property
    def exhibits(self) -> list[Exhibit]:
        """In the order in which they appear."""
        main = [each for section in self.sections for each in section.main]
        return [*main, *self.cohorts, *(each for section in self.sections for each in section.others)]

    @property
    def drawn_exhibits(self) -> list[Exhibit]:
        """All but the tables, which are set as text."""
        return [each for each in self.exhibits if not isinstance(each.figure, Table)]


def compose_report(
    study: Study,
    redactor: Redactor,
    title: str = "",
    warnings: Sequence[str] = (),
    manuscript: Manuscript | None = None,
) -> Report:
    """`title` serves where the manuscript has none. The manuscript is by default the study's."""
    scope, manuscript = Scope.of(study), manuscript or manuscript_of(study)
    summaries = list(data_results(scope))
    results = in_page_order([*summaries, *scope.results])
    numbering = _Numbering(redactor)
    sections = []
    for result in results:
        main_count = result.main_figures if result.headline else 0
        others = result.figures[main_count:] if manuscript.with_supplement else ()
        notes = (result.details or ()) if result in summaries else ()
        sections.append(
            ReportSection(
                title=redactor.text(result.title),
                lead=redactor.text(_lead(result, study)),
                headline=redactor.text(result.headline),
                stale=redactor.text(study.staleness(result)),
                simulated=result.simulated,
                notes=[redactor.text(note) for note in notes],
                settings=[_setting_line(*entry, redactor) for entry in result.settings.items()],
                commands=[_command_line(map(redactor.argument, map(str, each))) for each in result.commands],
                main=[numbering.exhibit(figure) for figure in result.figures[:main_count]],
                others=[numbering.exhibit(figure, "S") for figure in others],
            )
        )
    datasets = scope.of_kind("dataset")
    cohorts = [numbering.exhibit(flow_diagram(item, scope)) for item in datasets]
    if datasets:
        cohorts.append(numbering.exhibit(cohort_table(scope)))
    stale = {result.id for result, section in zip(results, sections, strict=True) if section.stale}
    methods = [
        replace(each, heading=redactor.text(each.heading), text=redactor.text(each.text))
        for each in methods_paragraphs(results, stale)
    ]
    return Report(
        title=redactor.text(manuscript.title.strip()) or redactor.name(title) or "Study report",
        warnings=[redactor.text(warning) for warning in warnings],
        paragraphs={name: redactor.text(text) for name, text in manuscript.paragraphs().items()},
        methods=methods,
        sections=sections,
        cohorts=cohorts,
        missing=missing_items(scope, manuscript),
        references=cited_in(" ".join(each.text for each in methods)),
        simulated=any(each.simulated for each in sections) or any(item.simulated for item in scope.items),
        with_supplement=manuscript.with_supplement,
    )


def _lead(result: Result[Any], study: Study) -> str:
    """Its title, without the names after the colon if the headline gives the names of its inputs anyway."""
    names = [study.items[each].name for each in result.inputs if each in study.items]
    is_named = any(name in result.headline for name in names)
    return result.title.partition(": ")[0] if is_named else result.title


class _Numbering:
    """Counts figures and tables apart, and those of the supplement apart again."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._counts: Counter[str] = Counter()

    def exhibit(self, figure: Figure | FlowDiagram, prefix: str = "") -> Exhibit:
        series = f"{'Table' if isinstance(figure, Table) else 'Figure'} {prefix}"
        self._counts[series] += 1
        shown: Any = _for_print(figure) if isinstance(figure, Table) else figure
        return Exhibit(f"{series}{self._counts[series]}", self._redactor.figure(shown), figure)


def _for_print(table: Table) -> Table:
    """Its first rows, without any column of patients."""
    kept = [index for index, name in enumerate(table.header) if name_key(name) not in _IDENTIFYING_COLUMNS]
    cut = f"The first {_MAX_ROWS} of {len(table.rows):,} rows; the window exports them all."
    return replace(
        table,
        header=[table.header[column] for column in kept],
        rows=[[row[column] for column in kept] for row in table.rows[:_MAX_ROWS]],
        caption=f"{table.caption} {cut}".strip() if len(table.rows) > _MAX_ROWS else table.caption,
    )


def _setting_line(name: str, value: object, redactor: Redactor) -> tuple[str, str]:
    return name[:1].upper() + name[1:], redactor.argument(_setting_text(value))


def _setting_text(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.6g}"
        case list() | tuple():
            return ", ".join(map(_setting_text, value))
    return "none" if value is None else str(value)


def _command_line(arguments: Iterable[str]) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(["hipviewer", *arguments])
