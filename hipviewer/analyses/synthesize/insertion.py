"""Lesions of known size and contrast, put into many real images: a test set, and how often they are detected."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import cycle, product
from pathlib import Path

import numpy as np
from scipy.special import bdtr

from hipviewer.analyses.held_out import dataset_arguments
from hipviewer.analyses.synthesize.alteration import METHODS, write_altered
from hipviewer.analyses.synthesize.places import HostImage, choose_place, host_images
from hipviewer.analyses.synthesize.settings import InsertionSettings
from hipviewer.analyses.synthesize.stored import INSERTION
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.labels import write_labels
from hipviewer.datasets.rois import locate, read_source
from hipviewer.errors import FileError, HipviewerError, SettingNeeded, reason_of
from hipviewer.figures.plot import Axis, Cell, Layer, Line, Plot, Points, Table
from hipviewer.files import atomic_folder, check_output_folder
from hipviewer.hip.inpainting import USUAL_FILL
from hipviewer.model.inpainting import BadPlace, Inpainter
from hipviewer.model.model import Model
from hipviewer.model.orders import given_by, order_choices, planned_density
from hipviewer.model.sample_settings import SampleSettings
from hipviewer.parallel import map_chunks
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cite
from hipviewer.spelling import counted
from hipviewer.stats.intervals import Interval, proportion_interval
from hipviewer.stats.splits import patient_codes
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item, fingerprints

SPECIFICITY = 0.9
_MIN_CONTROLS = 10
_LARGEST_SHARE = 0.6
"""Of a ROI's side: the largest diameter that is chosen automatically."""


@dataclass(frozen=True, kw_only=True)
class InsertionRequest:
    """Real images to put lesions into.

    Parameters
    ----------
    model, dataset
        Items of a study. Images of patients whom the model has not seen are preferred.
    settings
        How many, and their diameters and contrasts.
    drawing
        The seed, and any columns that are ordered.
    label
        The lesions' class: by default the positive one.
    folder
        A new folder for the altered images and their table. Without it, none is kept.

    Examples
    --------
    >>> study = hipviewer.Study()
    >>> items = {"model": study.add_model(model), "dataset": study.add_dataset(dataset)}
    >>> hipviewer.InsertionRequest(**items).settings.count
    240
    """

    model: Item[Model]
    dataset: Item[Dataset]
    settings: InsertionSettings = field(default_factory=InsertionSettings)
    drawing: SampleSettings = field(default_factory=SampleSettings)
    label: str | None = None
    folder: Path | None = None


@dataclass(frozen=True)
class _Insertion:
    """One image to make. A control has no `contrast`, and a place as wide as a lesion of `diameter` has."""

    number: int
    host: HostImage
    label: str
    diameter: float
    contrast: float | None


@dataclass(frozen=True)
class _Made:
    job: _Insertion
    score: float | None
    rows: tuple[Roi, ...]


def run_insertion(request: InsertionRequest, progress: Progress = SILENT) -> Result:
    """Put lesions into real images, redraw as many controls as normal tissue, and score them all.

    Parameters
    ----------
    request
        The images, and the lesions' sizes and contrasts.

    Returns
    -------
    Result
        Its `figures` are the share detected, against size and contrast, as a plot and a table.

    Examples
    --------
    >>> study = hipviewer.Study()
    >>> items = {"model": study.add_model(model), "dataset": study.add_dataset(dataset)}
    >>> request = hipviewer.InsertionRequest(**items, settings=hipviewer.InsertionSettings(count=2))
    >>> hipviewer.run_insertion(request).figures[-1].header[2]
    'Lesions'
    """
    model, random = request.model.value, np.random.default_rng([request.drawing.seed, 2])
    if request.folder is not None:
        check_output_folder(request.folder)
        if request.folder.is_dir() and any(request.folder.iterdir()):
            raise FileError(request.folder, "is not empty. Choose a new folder for the altered images.")
    label, control = _classes(model, request.label)
    diameters, contrasts = _grid(model, label, request)
    hosts, cells = host_images(request.model, request.dataset, random), list(product(contrasts, diameters))
    turns = random.permutation(len(cells))  # so that a few lesions are not all of the faintest
    wanted: list[tuple[str, float, float | None]] = []
    for number in range(request.settings.count):
        contrast, diameter = cells[turns[number % len(cells)]]
        wanted += [(label, diameter, contrast), *([(control, diameter, None)] if control else [])]
    # Shuffled, so that a file's number gives a reader no hint.
    jobs = [
        _Insertion(at, hosts[at % len(hosts)], *wanted[index])
        for at, index in enumerate(random.permutation(len(wanted)))
    ]

    with ExitStack() as stack:
        draft = request.folder and stack.enter_context(atomic_folder(request.folder))
        outcomes = list(map_chunks(lambda job: _attempt(request, job, draft), jobs, progress))
        made = [outcome for outcome in outcomes if isinstance(outcome, _Made)]
        reasons = [outcome for outcome in outcomes if isinstance(outcome, str)]
        if not any(each.job.contrast is not None for each in made):
            raise HipviewerError(f"No lesion could be put in. For the first image: {reasons[0]}")
        if draft:
            rows = _table_rows(made)
            write_labels(draft / "labels.csv", Dataset(draft.name, draft, rows, simulated=True))

    notes = []
    if reasons:
        notes.append(f"Left out: {counted(len(reasons), 'image')}. For the first: {reasons[0]}")
    if len(jobs) > len(hosts):
        notes.append(
            f"There were only {counted(len(hosts), 'image')} to alter, so some were used more than once."
        )
    if model.training_set.has_patients([each.job.host.roi.patient for each in made]).any():
        notes.append("The model was trained on some of these patients, which flatters it.")
    return _result(request, label, (diameters, contrasts), made, notes)


def _classes(model: Model, asked: str | None) -> tuple[str, str | None]:
    """That of the lesions, and the one without any that controls are drawn as."""
    planned_density(model, model.classes[0], "put lesions in")
    with_lesions = [name for name in model.classes if order_choices(model, name).diameter]
    label = model.class_named(asked) if asked else model.positive or (with_lesions or model.classes)[0]
    if label not in with_lesions:
        raise SettingNeeded(
            "label",
            f"The training ROIs of '{label}' had no lesion at their centre, so it has none to put in.",
        )
    return label, next((name for name in model.classes if name not in with_lesions), None)


def _grid(model: Model, label: str, request: InsertionRequest) -> tuple[Sequence[float], Sequence[float]]:
    """The diameters and the contrasts. Refuses any that the model does not cover."""
    choices = order_choices(model, label)
    assert choices.diameter and choices.contrast
    largest = min(
        choices.diameter[1], _LARGEST_SHARE * min(model.inputs.shape) * (model.inputs.pixel_size or 1)
    )
    faintest = 1.05 * max(choices.contrast[0], choices.contrast[1] / 24)  # still covered once rounded
    usual = (
        np.linspace(choices.diameter[0], largest, 5)[1:4],
        np.geomspace(faintest, choices.contrast[1], 5)[:4],
    )
    rounded = (
        sorted({float(np.clip(float(f"{value:.2g}"), *ends)) for value in values})
        for values, ends in zip(usual, (choices.diameter, choices.contrast), strict=True)
    )
    asked = request.settings.diameters, request.settings.contrasts
    diameters, contrasts = (own or automatic for own, automatic in zip(asked, rounded, strict=True))
    for diameter, contrast in product(diameters, contrasts):
        given_by(model, label, replace(request.drawing, diameter=diameter, contrast=contrast))
    return diameters, contrasts


def _attempt(request: InsertionRequest, job: _Insertion, folder: Path | None) -> _Made | str:
    """What was made, or why it could not be."""
    settings, host = SampleSettings(request.drawing.seed), job.host
    if job.contrast is not None:
        settings = replace(request.drawing, diameter=job.diameter, contrast=job.contrast)
    try:
        inpainter = Inpainter(request.model.value, read_source(host.roi))
        random = np.random.default_rng([settings.seed, 3, job.number])
        region = choose_place(inpainter, host, job.diameter / USUAL_FILL, random)
        alteration = inpainter.alter(region, job.label, settings, job.number)
    except (BadPlace, FileError) as refusal:
        return reason_of(refusal)
    score, file = inpainter.score(alteration.image, alteration.box), f"altered-{job.number:06d}.png"
    if folder is None:
        return _Made(job, score, ())
    write_altered(folder / file, alteration, job.label, settings)
    columns = {"altered": "yes", **host.roi.mammogram_columns}
    lesion = (
        {"lesion_size": f"{job.diameter:g}", "lesion_contrast": f"{job.contrast:g}"} if job.contrast else {}
    )
    row = Roi(file, folder / file, job.label, host.roi.patient, columns=columns | lesion)
    if not inpainter.is_mammogram and not host.findings:
        return _Made(job, score, (row,))
    shape = inpainter.image.pixels.shape
    own = (replace(row, label=each.label, box=locate(each, shape), columns=columns) for each in host.findings)
    return _Made(job, score, (replace(row, box=alteration.lesion_box or alteration.box), *own))


def _table_rows(made: Sequence[_Made]) -> tuple[Roi, ...]:
    """A control's box takes the size of a lesion's, or its size would tell a reader or a model which it is."""
    boxes: dict[float, list[Box]] = defaultdict(list)
    for each in made:
        if each.job.contrast is not None and each.rows[0].box:
            boxes[each.job.diameter].append(each.rows[0].box)
    turns, rows = {diameter: cycle(own) for diameter, own in boxes.items()}, []
    for each in made:
        place, *findings = each.rows
        if each.job.contrast is None and place.box and each.job.diameter in turns:
            like = next(turns[each.job.diameter])
            place = replace(place, box=Box.around(*place.box.centre, like.width, like.height))
        rows += [place, *findings]
    return tuple(rows)


def _detected(lesions: Sequence[_Made], controls: Sequence[float]) -> tuple[float, Interval]:
    patients = patient_codes([each.job.host.roi.patient or each.job.host.roi.file for each in lesions])
    return detected_share(np.array([each.score for each in lesions]), patients, controls)


def detected_share(
    scores: np.ndarray, patients: np.ndarray, controls: Sequence[float]
) -> tuple[float, Interval]:
    """The share of `scores` above the threshold that `controls` set, with its 95% CI.

    The threshold is uncertain too. What its own CI does to the share is added in quadrature.
    """
    found = scores > np.quantile(controls, SPECIFICITY, method="higher")
    share, own = float(found.mean()), proportion_interval(found, patients)
    ordered = [-np.inf, *sorted(controls), np.inf]
    at_most = bdtr(np.arange(len(controls) + 1), len(controls), SPECIFICITY)  # controls under the true one
    first, last = np.searchsorted(at_most, [0.025, 0.975])
    most, least = (np.mean(scores > ordered[rank]) for rank in (first, last + 1))
    low, high = (
        share - math.hypot(share - own.low, share - least),
        share + math.hypot(own.high - share, most - share),
    )
    return share, Interval(max(low, 0.0), min(high, 1.0))


def _result(
    request: InsertionRequest,
    label: str,
    grid: tuple[Sequence[float], Sequence[float]],
    made: Sequence[_Made],
    notes: list[str],
) -> Result:
    model, dataset, unit = request.model, request.dataset, order_choices(request.model.value, label).unit
    controls = [each.score for each in made if each.job.contrast is None and each.score is not None]
    can_detect = len(controls) >= _MIN_CONTROLS and label == model.value.positive
    lesions = [each for each in made if each.job.contrast is not None]
    rows, layers, total = list[list[Cell]](), list[Layer](), len(lesions)
    for colour, diameter in enumerate(grid[0]):
        for contrast in grid[1]:
            own = [each for each in lesions if (each.job.diameter, each.job.contrast) == (diameter, contrast)]
            row: list[Cell] = [diameter, contrast, len(own), None, None, None, None]
            if own and can_detect:
                share, interval = _detected(own, controls)
                median = float(np.median(np.array([each.score for each in own])))
                row[3:] = 100 * share, 100 * interval.low, 100 * interval.high, median
            rows.append(row)
        _, x, _, shares, low, high, _ = np.array(rows[-len(grid[1]) :], float).T
        layers.append(Line(f"{diameter:g} {unit}", x, shares, colour))
        layers.append(Points("", x, shares, colour, low=low, high=high))

    rule = f"A lesion is detected if it scores above {SPECIFICITY:.0%} of the {len(controls):,} controls."
    if not can_detect:
        rule = f"Detection needs a model that scores '{label}' against normal tissue, and {_MIN_CONTROLS} controls."
    header = [
        f"Diameter ({unit})",
        "Contrast",
        "Lesions",
        "Detected (%)",
        "95% CI from",
        "to",
        "Median score",
    ]
    rows = [row for row in rows if row[2]]
    formats = dict.fromkeys(header[3:6], ".0f") | {header[6]: "+.2f"}
    table = Table(
        "Inserted lesions (altered images, not real cases)", header, rows, " ".join([rule, *notes]), formats
    )
    axes = Axis("Contrast (grey levels)"), Axis("Detected (%)", (-3, 103))
    plot = Plot("Detection of inserted lesions (altered images)", *axes, layers, f"{rule} Bars are 95% CIs.")
    headline = ""
    if can_detect:
        share, interval = _detected(lesions, controls)
        headline = (
            f"“{model.name}” detected {share:.0%} (95% CI {interval.low:.0%} to {interval.high:.0%}) of "
            f"{total:,} synthetic lesions put into images of “{dataset.name}”, at {SPECIFICITY:.0%} specificity. "
            "These are altered images, and no test on real cases."
        )
    commands, drawing = (
        Commands(model, dataset),
        replace(request.drawing, diameter=None, contrast=None, temperature=1),
    )
    line = ["insert", commands.model(model), *dataset_arguments(commands, model, dataset), "--label", label]
    line += [
        *request.settings.options(),
        *drawing.options(),
        *(["-o", output_name("altered")] if request.folder else []),
    ]
    return Result(
        kind=INSERTION,
        title=f"Inserted lesions: {model.name} on {dataset.name}",
        inputs=fingerprints(model, dataset),
        settings=drawing.report_lines() | request.settings.report_lines(),
        methods=(
            f"With the model “{model.name}”, {total:,} lesions were put into images of “{dataset.name}”, one to an "
            f"image, and {len(made) - total:,} control places of the same widths were drawn as normal tissue. "
            f"{METHODS} {rule} CIs are Wilson's {cite('Wilson, 1927')}, widened for the "
            f"uncertainty of that threshold. {' '.join(notes)}"
        ).strip(),
        commands=commands.lines(line),
        figures=[plot, table] if can_detect else [table],
        simulated=model.simulated or dataset.simulated,
        headline=headline,
    )
