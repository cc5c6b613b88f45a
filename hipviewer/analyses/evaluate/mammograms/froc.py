"""Judging one or several detectors' marks against a data set's findings, as an analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from hipviewer.analyses.evaluate.figures.scan import sensitivity_text
from hipviewer.analyses.evaluate.mammograms.accuracy import FrocAnalysis
from hipviewer.analyses.evaluate.mammograms.curves import (
    MEAN_SENSITIVITY,
    DetectorCurves,
    detector_curves,
    differences,
)
from hipviewer.analyses.evaluate.mammograms.detector_marks import FROC, DetectorMarks, ImageMarks, image_key
from hipviewer.analyses.evaluate.mammograms.figures import accuracy_figures
from hipviewer.analyses.evaluate.mammograms.reference import (
    ReferenceImage,
    counted_labels,
    finding_groups,
    reference_images,
    reference_rows,
)
from hipviewer.analyses.evaluate.mammograms.settings import FrocSettings
from hipviewer.analyses.evaluate.marks import Scans
from hipviewer.analyses.evaluate.methods import p_text
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.errors import HipviewerError
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cite
from hipviewer.spelling import counted, joined
from hipviewer.stats.froc import FALSE_POSITIVE_RATES, MEAN_RATES, Froc
from hipviewer.stats.standing import UNEDITED, Edits, Standing
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item

_FEW_HITS = 0.1


@dataclass(frozen=True, kw_only=True)
class FrocRequest:
    """What `run_froc` is to do.

    Parameters
    ----------
    sources
        Results of `run_scan` or `load_marks`. The first is tested against each of the others.
    dataset
        The mammograms. Their findings, as they now are, are the reference standard.
    split
        The only split to judge.
    models
        Those that made the scans, by which the result names them.
    """

    sources: Sequence[Result[Any]]
    dataset: Item[Dataset]
    settings: FrocSettings = field(default_factory=FrocSettings)
    split: str | None = None
    models: Sequence[Item[Any]] = ()


def run_froc(request: FrocRequest, progress: Progress = SILENT) -> Result[FrocAnalysis]:
    """Give the FROC, wAFROC and ROC curves of each detector's marks, and paired tests by patient.

    Every detector is judged on the same mammograms: those that all were run on, and none was trained on.

    Parameters
    ----------
    request
        The marks, the findings, and the rule for a hit.

    Returns
    -------
    Result
        With a `FrocAnalysis` as its details.

    Examples
    --------
    >>> _ = open("theirs.csv", "w").write("file,x,y,score\\nsimulated_00000.png,30,30,0.9")
    >>> rois = hipviewer.Study().add_dataset(dataset)
    >>> request = hipviewer.FrocRequest(sources=[hipviewer.load_marks("theirs.csv", rois)], dataset=rois)
    >>> round(hipviewer.run_froc(request).details.detectors[0].auc["image"].value, 2)
    0.51
    """
    settings, detectors = request.settings, _named_apart(request)
    dataset = request.dataset.value.only_split(request.split) if request.split else request.dataset.value
    rows = reference_rows(dataset, with_accepted=settings.with_accepted)
    labels, notes = counted_labels(rows, detectors[0].positive or "mass", settings.positive)
    if not labels:
        raise HipviewerError(
            f"“{request.dataset.name}” has no findings to judge marks by. Open a table of them."
        )
    images, marks = _shared_images(detectors, rows, labels, notes, progress.part(0, 0.3))
    located = [image for image in images if image.is_located]
    has_boxes = any(image.findings for image in located)
    groups = {column: finding_groups(located, column) for column in settings.by if has_boxes}
    judging = progress.part(0.3, 1)
    curves = [
        detector_curves(detector.name, marks[at], images, groups, settings, judging.step(at, len(detectors)))
        for at, detector in enumerate(detectors)
    ]
    standing = _standing(request, detectors, marks)
    notes += _notes_on(detectors, curves, images, settings)
    tests = [each for other in curves[1:] for each in differences(curves[0], other, notes)]
    accuracies = [each.accuracy() for each in curves]
    rule = f"A finding counts as marked when {settings.hit_rule}."
    figures = accuracy_figures(curves, accuracies, tests, groups, standing, rule)
    absent = {name: why for each in curves for name, why in each.absent.items() if name not in figures}
    if not figures:
        raise HipviewerError(" ".join(dict.fromkeys(absent.values())))
    analysis = FrocAnalysis(
        tuple(accuracies),
        tuple(tests),
        settings,
        tuple(source.id for source in request.sources),
        curves[0].afroc.name if curves[0].afroc else "wAFROC",
        standing.is_test,
        tuple(dict.fromkeys([*standing.warnings, *notes])),
        tuple(figures),
        absent,
    )
    item = request.dataset
    inputs = {key: value for source in request.sources for key, value in source.inputs.items()}
    inputs[item.id] = item.fingerprint if settings.with_accepted else item.reference_fingerprint
    return Result(
        FROC,
        f"FROC: {joined([detector.name for detector in detectors])} on {item.name}",
        inputs,
        settings.report_lines(),
        " ".join([*_methods(analysis, item.name, images, rule), *standing.methods, *dict.fromkeys(notes)]),
        _commands(request),
        list(figures.values()),
        analysis,
        simulated=standing.simulated,
        files=[file for source in request.sources for file in source.files],
        headline=_headline(analysis, curves[0].by_lesion, item.name, standing),
        main_figures=2 + bool(tests and has_boxes),
    )


def _named_apart(request: FrocRequest) -> list[DetectorMarks]:
    sources = request.sources
    if not sources or not all(isinstance(source.details, Scans | DetectorMarks) for source in sources):
        raise HipviewerError("There are no marks to judge. Scan the mammograms, or load a detector's marks.")
    detectors = [DetectorMarks.of(source.details) for source in sources]
    names = [
        next((model.name for model in request.models if model.id in source.inputs), detector.name)
        for source, detector in zip(sources, detectors, strict=True)
    ]
    return [
        replace(detector, name=f"{name} {number}" if names.count(name) > 1 else name)
        for number, (detector, name) in enumerate(zip(detectors, names, strict=True), 1)
    ]


def _shared_images(
    detectors: Sequence[DetectorMarks],
    rows: Sequence[Roi],
    labels: set[str],
    notes: list[str],
    progress: Progress,
) -> tuple[list[ReferenceImage], list[list[ImageMarks]]]:
    """The mammograms to judge, and each detector's marks on them. What is left out goes to `notes`."""
    marks = [detector.by_image for detector in detectors]
    listed = set(map(image_key, rows))
    shared = listed.intersection(*marks)
    if not shared:
        raise HipviewerError("No mammogram of the data set has been marked by every one of the detectors.")
    images = reference_images([roi for roi in rows if image_key(roi) in shared], labels, progress)
    seen = {i.patient for i in images if any(each[image_key(i.row)].trained_on for each in marks)}
    unseen = [image for image in images if image.patient not in seen]
    judged = unseen if any(image.is_positive for image in unseen) else images
    left_out = {
        "Left out because not every detector was run on them": len(listed) - len(shared),
        "Left out because a detector was trained on them or on their patients": len(images) - len(judged),
        "In the ROC alone, for having a finding with no box or mask": sum(not i.is_located for i in judged),
    }
    notes += [f"{why}: {counted(count, 'mammogram')}." for why, count in left_out.items() if count]
    return judged, [[each[image_key(image.row)] for image in judged] for each in marks]


def _standing(
    request: FrocRequest, detectors: Sequence[DetectorMarks], marks: Sequence[Sequence[ImageMarks]]
) -> Standing:
    return Standing(
        len(marks[0]),
        sum(any(each.trained_on for each in of_image) for of_image in zip(*marks, strict=True)),
        tuple(dict.fromkeys(image.unverified for each in marks for image in each if image.unverified)),
        "mammogram",
        simulated=request.dataset.simulated or any(detector.simulated for detector in detectors),
        synthetic_training=any(detector.synthetic_training for detector in detectors),
        edits=_edits(request),
    )


def _edits(request: FrocRequest) -> Edits:
    """What has changed in the reference standard since the first scan of it."""
    scans = next((source.details for source in request.sources if isinstance(source.details, Scans)), None)
    if scans is None or not scans.has_findings:
        return UNEDITED
    rows = reference_rows(request.dataset.value, with_accepted=request.settings.with_accepted)
    labels = counted_labels(rows, scans.positive or "mass")[0]
    first = [image for image in (scans.first or scans).judged if not image.trained_on]
    then = {image_key(image): frozenset(image.findings) for image in first}
    images = reference_images([roi for roi in rows if image_key(roi) in then], labels)
    now = {image_key(image.row): frozenset(image.boxes) for image in images}
    return Edits.between(*({repr(key): boxes for key, boxes in each.items()} for each in (then, now)))


def _notes_on(
    detectors: Sequence[DetectorMarks],
    curves: Sequence[DetectorCurves],
    images: Sequence[ReferenceImage],
    settings: FrocSettings,
) -> list[str]:
    notes = [f"“{detector.name}”: {note}" for detector in detectors for note in detector.notes]
    if unlabelled := sum(
        not (image.is_positive or image.row.label or image.row.is_finding) for image in images
    ):
        notes.append(f"Counted as normal, though they have no label: {counted(unlabelled, 'mammogram')}.")
    if settings.with_accepted:
        notes.append("Findings from a review of marks count, which favours the detector that was reviewed.")
    for each in curves:
        if each.by_lesion and each.by_lesion.sensitivity[-1] < _FEW_HITS:
            notes.append(
                f"“{each.name}” marks hardly any finding. Check that its places are in the mammograms' own pixels, "
                "with x across and y down."
            )
        elif (
            each.by_lesion
            and (last := each.by_lesion.false_positives[-1]) < FALSE_POSITIVE_RATES[MEAN_RATES.stop - 1]
        ):
            notes.append(
                f"The marks of “{each.name}” end at {last:.2g} false positives per image, and its sensitivity is "
                "held level from there."
            )
    return notes


def _methods(analysis: FrocAnalysis, dataset: str, images: Sequence[ReferenceImage], rule: str) -> list[str]:
    first, names = analysis.detectors[0], joined([f"“{each.name}”" for each in analysis.detectors])
    patients = len({image.patient for image in images})
    whose = f"of {counted(patients, 'patient')} " if any(image.row.patient for image in images) else ""
    sentences = [
        f"The marks of {names} were judged on {counted(len(images), 'mammogram')} {whose}in “{dataset}”, of "
        f"which {sum(not image.is_positive for image in images):,} had no finding."
    ]
    if first.by_lesion:
        sentences += [
            rule,
            "Further marks on a finding counted neither way, and every other mark was false.",
            f"FROC curves {cite('Bunch et al., 1978')} were drawn by lesion, with each view of a lesion counted "
            "apart, and by case. Mean sensitivity is over 0.25, 0.5, 1, 2 and 4 false positives per image, and its "
            f"95% CI is from a bootstrap by patient {cite('Efron and Tibshirani, 1993')}.",
            f"The {analysis.wafroc_name} area {cite('Chakraborty and Zhai, 2016')} gave each mammogram's findings "
            "equal weights.",
        ]
    if first.auc:
        sentences.append(
            "For ROC curves, a mammogram's score was its calibrated probability where the detector gave one, and "
            "else its best mark's; a breast or patient took the highest of its mammograms."
        )
    sentences.append(
        f"Areas have DeLong's variance, clustered by patient {cite('DeLong et al., 1988', 'Obuchowski, 1997')}."
    )
    if analysis.differences:
        sentences.append(
            "Detectors were compared on the same patients: areas by that variance, and sensitivities by a t test "
            "with the standard error of a paired bootstrap."
        )
    return sentences


def _headline(analysis: FrocAnalysis, by_lesion: Froc | None, dataset: str, standing: Standing) -> str:
    first = analysis.detectors[0]
    start = f"On “{dataset}” ({standing}), “{first.name}”"
    if by_lesion is None:
        unit = next(iter(first.auc), None)
        return f"{start} had an AUC by {unit} of {first.auc[unit].with_ci('.3f')}." if unit else ""
    sentences = [f"{start} {sensitivity_text(by_lesion)}."]
    for test in analysis.differences:
        if test.measure == MEAN_SENSITIVITY:
            sentences.append(
                f"Its mean differs from that of “{test.second}” by {test.difference.with_ci('+.2f')}, {p_text(test.p)}."
            )
    return " ".join(sentences)


def _commands(request: FrocRequest) -> list[Sequence[str]]:
    names, arguments = Commands(request.dataset, *request.models), list[str]()
    for source in request.sources:
        model = next((model for model in request.models if model.id in source.inputs), None)
        if isinstance(source.details, DetectorMarks):
            arguments += source.commands[0]
        else:
            arguments.append(names.model(model) if model else "MODEL.hip")
    splits = (source.details.split for source in request.sources if isinstance(source.details, Scans))
    if split := request.split or next(filter(None, splits), None):
        arguments += ["--split", split]
    arguments += [part for column in request.settings.by for part in ("--by", column)]
    options = [*request.settings.options(), "--figures", output_name("froc")]
    return names.lines(["froc", names.dataset(request.dataset), *arguments, *options])
