"""The tables and plots of a cohort's results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hipviewer.analyses.segment.cohort.outcome import FAILED, TEST, TRAINING, CaseOutcome, SegmentOutcome
from hipviewer.figures.plot import GREY, Axis, Cell, Figure, Guide, Layer, Line, Plot, Points, Table, marked
from hipviewer.spelling import counted

_LIMITS_OF_AGREEMENT = 1.96
_MAX_AGREEMENT_PLOTS = 8
_MAX_OVERVIEW_VOLUMES = 3
_MIN_BOX_CASES = 4
_BOX_HALF_WIDTH = 0.25
# A heading for readers, one for programs, the attribute, and the format.
_MEASURES = (
    ("Voxels", "voxels", "voxels", ",d"),
    ("Volume (mL)", "volume_ml", "millilitres", ",.3f"),
    ("Corrected (mL)", "corrected_volume_ml", "corrected_millilitres", ",.3f"),
    ("Ground truth (mL)", "truth_volume_ml", "true_millilitres", ",.3f"),
    ("Dice", "dice", "dice", ".3f"),
    ("Mean distance (mm)", "mean_distance_mm", "mean_distance", ".2f"),
    ("HD95 (mm)", "hd95_mm", "hausdorff95", ".2f"),
    ("Hausdorff (mm)", "hausdorff_mm", "hausdorff", ".2f"),
)
CSV_HEADER = (
    "case",
    "role",
    "uncertainty",
    "value",
    "name",
    "truth_value",
    *(own[1] for own in _MEASURES),
    "notes",
)

Names = Mapping[int, str]


def by_uncertainty(outcomes: Sequence[CaseOutcome]) -> list[int]:
    """The order in which to look at them: failures, and then the most doubtful."""
    return sorted(
        range(len(outcomes)), key=lambda at: (outcomes[at].role != FAILED, -(outcomes[at].uncertainty or 0))
    )


def csv_rows(case_names: Sequence[str], outcomes: Sequence[CaseOutcome], names: Names) -> list[list[Cell]]:
    """A row for each label of each case, and one for a case that failed."""
    rows: list[list[Cell]] = []
    for index in by_uncertainty(outcomes):
        case = outcomes[index]
        start: list[Cell] = [case_names[index], case.role, case.uncertainty]
        for own in case.segments:
            measures = [getattr(own, attribute) for _, _, attribute, _ in _MEASURES]
            rows.append(
                [*start, own.value, _name(names, own.value), own.true_value, *measures, " ".join(case.notes)]
            )
        if not case.segments:
            rows.append([*start, *[None] * (len(CSV_HEADER) - 4), " ".join(case.notes)])
    return rows


def cohort_figures(outcomes: Sequence[CaseOutcome], names: Names, *, simulated: bool = False) -> list[Figure]:
    """The summary, the plots, and last the table of all cases. A point's id is the index of its case."""
    roles = list(dict.fromkeys(case.role for case in outcomes if case.segments))
    figures: list[Figure] = [_summary(outcomes, names, roles)]
    # Agreement is plotted for one role only: the most telling that has a ground truth.
    compared = [
        role for role in roles if any(own.role == role and own.mean_dice is not None for own in outcomes)
    ]
    if compared:
        role = min(compared, key=lambda own: (own != TEST, own == TRAINING))
        cases = {index: case for index, case in enumerate(outcomes) if case.role == role}
        figures.append(_box_plot(f"Dice ({role})", "Dice", cases, names, lambda own: own.dice))
        if any(own.hausdorff95 is not None for case in cases.values() for own in case.segments):
            figures.append(
                _box_plot(f"HD95 ({role})", "HD95 (mm)", cases, names, lambda own: own.hausdorff95)
            )
        agreements = (_bland_altman(cases, names, value, role) for value in _values(outcomes))
        figures += [plot for plot in agreements if plot is not None][:_MAX_AGREEMENT_PLOTS]
    if any(own.millilitres is not None for case in outcomes for own in case.segments):
        everyone = dict(enumerate(outcomes))
        figures.append(_box_plot("Volumes", "Volume (mL)", everyone, names, lambda own: own.millilitres))
    figures.append(_case_table(outcomes, names))
    return [replace(figure, title=marked(figure.title, simulated)) for figure in figures]


def overview(outcomes: Sequence[CaseOutcome], names: Names) -> Table:
    """One row for each case, in the order of `by_uncertainty`."""
    values = _values(outcomes)[:_MAX_OVERVIEW_VOLUMES]
    volumes = [f"{_name(names, value)} (mL)" for value in values]
    rows: list[list[Cell]] = []
    for case in (outcomes[index] for index in by_uncertainty(outcomes)):
        sizes = {own.value: own.millilitres for own in case.segments}
        notes = " ".join(["Corrected.", *case.notes] if case.is_corrected else case.notes)
        rows.append([case.label, case.role, case.uncertainty, case.mean_dice, *map(sizes.get, values), notes])
    formats = {"Uncertainty": ".3f", "Mean Dice": ".3f"} | dict.fromkeys(volumes, ",.2f")
    header = ["Case", "Role", "Uncertainty", "Mean Dice", *volumes, "Notes"]
    return _without_empty_columns(Table("Cases", header, rows, formats=formats))


def _name(names: Names, value: int) -> str:
    return names.get(value, f"Label {value}")


def _values(outcomes: Sequence[CaseOutcome]) -> list[int]:
    return sorted({own.value for case in outcomes for own in case.segments})


def _summary(outcomes: Sequence[CaseOutcome], names: Names, roles: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for role in roles:
        for value in _values(outcomes):
            found = [
                own for case in outcomes if case.role == role for own in case.segments if own.value == value
            ]
            dices = [own.dice for own in found if own.dice is not None]
            distances = [own.hausdorff95 for own in found if own.hausdorff95 is not None]
            sizes = [own.millilitres for own in found if own.millilitres is not None]
            if found:
                row: list[Cell] = [_name(names, value), role, len(found)]
                row += [float(np.mean(sizes)) if sizes else None, len(dices) or None]
                row += [
                    float(np.mean(dices)) if dices else None,
                    float(np.std(dices, ddof=1)) if dices[1:] else None,
                ]
                rows.append([*row, float(np.median(distances)) if distances else None])
    formats = {
        "Mean volume (mL)": ",.3f",
        "Compared": "d",
        "Mean Dice": ".3f",
        "SD": ".3f",
        "Median HD95 (mm)": ".2f",
    }
    failed = sum(case.role == FAILED for case in outcomes)
    caption = f"{counted(failed, 'case')} failed, and are not counted here." if failed > 1 else ""
    caption = "One case failed, and is not counted here." if failed == 1 else caption
    return _without_empty_columns(
        Table("Summary", ["Structure", "Role", "Cases", *formats], rows, caption, formats)
    )


def _case_table(outcomes: Sequence[CaseOutcome], names: Names) -> Table:
    rows = [row[:3] + row[4:] for row in csv_rows([case.label for case in outcomes], outcomes, names)]
    if all(own.true_value in (None, own.value) for case in outcomes for own in case.segments):
        rows = [[*row[:4], None, *row[5:]] for row in rows]
    header = [
        "Case",
        "Role",
        "Uncertainty",
        "Structure",
        "True label",
        *(own[0] for own in _MEASURES),
        "Notes",
    ]
    formats = {"Uncertainty": ".3f"} | {heading: format for heading, _, _, format in _MEASURES}
    return _without_empty_columns(Table("Cases", header, rows, formats=formats))


def _without_empty_columns(table: Table) -> Table:
    used = [
        at
        for at in range(len(table.header))
        if at == 0 or any(row[at] not in (None, "") for row in table.rows)
    ]
    rows = [[row[at] for at in used] for row in table.rows]
    return replace(table, header=[table.header[at] for at in used], rows=rows)


def _box_plot(
    title: str,
    axis: str,
    cases: Mapping[int, CaseOutcome],
    names: Names,
    measure: Callable[[SegmentOutcome], float | None],
) -> Plot:
    by_value: dict[int, dict[int, float]] = {}
    for index, case in cases.items():
        for own in case.segments:
            if (number := measure(own)) is not None:
                by_value.setdefault(own.value, {})[index] = number
    layers: list[Layer] = []
    for place, value in enumerate(sorted(by_value)):
        numbers = np.array(list(by_value[value].values()))
        if len(numbers) >= _MIN_BOX_CASES:
            layers.append(Line("" if place else "median and quartiles", *_box(place, numbers), GREY))
        scatter = (np.arange(len(numbers)) * 0.618 % 1 - 0.5) * _BOX_HALF_WIDTH * (len(numbers) > 1)
        layers.append(
            Points("" if place else "a case", place + scatter, numbers, 0, ids=list(by_value[value]))
        )
    structures = tuple(_name(names, value) for value in sorted(by_value))
    caption = "Whiskers reach the farthest case within 1.5 times the interquartile range of the box."
    caption = caption if len(layers) > len(by_value) else ""
    return Plot(
        title,
        Axis("Structure", (-0.6, len(structures) - 0.4), categories=structures),
        Axis(axis),
        layers,
        caption,
    )


def _box(place: int, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of one line that draws a box, its median and its whiskers."""
    lower, median, upper = np.percentile(numbers, [25, 50, 75])
    reach = 1.5 * (upper - lower)
    within = numbers[(numbers >= lower - reach) & (numbers <= upper + reach)]
    left, right, gap = place - _BOX_HALF_WIDTH, place + _BOX_HALF_WIDTH, (np.nan, np.nan)
    box = [(left, lower), (left, upper), (right, upper), (right, lower), (left, lower)]
    whiskers = [
        (place, min(within.min(), lower)),
        (place, lower),
        gap,
        (place, upper),
        (place, max(within.max(), upper)),
    ]
    x, y = np.array([*box, gap, (left, median), (right, median), gap, *whiskers]).T
    return x, y


def _bland_altman(cases: Mapping[int, CaseOutcome], names: Names, value: int, role: str) -> Plot | None:
    pairs = {
        index: (own.millilitres, own.true_millilitres)
        for index, case in cases.items()
        for own in case.segments
        if own.value == value and own.true_millilitres is not None
    }
    if len(pairs) < 2:
        return None
    found, true = np.array(list(pairs.values())).T
    differences = found - true
    bias, reach = differences.mean(), _LIMITS_OF_AGREEMENT * differences.std(ddof=1)
    layers: list[Layer] = [
        Points("a case", (found + true) / 2, differences, 0, ids=list(pairs)),
        Guide("bias", float(bias), "y", 1, "solid"),
        Guide("95% limits of agreement", float(bias + reach), "y"),
        Guide("", float(bias - reach), "y"),
    ]
    extent = np.array([min(bias - reach, differences.min()), max(bias + reach, differences.max())])
    low, high = extent + np.array([-0.1, 0.1]) * max(np.ptp(extent), 1e-3)
    return Plot(
        f"Bland-Altman: {_name(names, value)} ({role})",
        Axis("Mean of both volumes (mL)"),
        Axis("Result − truth (mL)", (float(low), float(high))),
        layers,
        f"Bias {bias:.3g} mL, and 95% limits of agreement from {bias - reach:.3g} to {bias + reach:.3g} mL, over "
        f"{len(pairs)} cases, which are taken as independent.",
    )
