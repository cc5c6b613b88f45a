"""Setting up a reader study: choosing its cases, making their images, and writing its folder."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hipviewer.analyses.evaluate.readers import design, wording
from hipviewer.analyses.evaluate.readers.design import Conditions
from hipviewer.analyses.evaluate.readers.folder import (
    ReaderStudy,
    ReadingPlan,
    Trial,
    write_plan,
)
from hipviewer.analyses.evaluate.readers.settings import (
    COMPRESSED,
    CONDITION,
    FINDING,
    MARKS,
    MIN_CASES,
    PAIR,
    SYNTHETIC,
    ReaderStudySettings,
    check_readers,
)
from hipviewer.analyses.evaluate.readers.stored import READER_STUDY, ReaderStudyDetails
from hipviewer.analyses.evaluate.readers.study_images import StudyImages
from hipviewer.analyses.held_out import unseen_indices
from hipviewer.datasets.dataset import Dataset, Roi
from hipviewer.datasets.decisions import reference_rois
from hipviewer.errors import FileError, HipviewerError
from hipviewer.files import atomic_folder, check_output_folder
from hipviewer.model.model import UNLABELLED, Model
from hipviewer.progress import SILENT, Progress
from hipviewer.settings import MAX_SEED
from hipviewer.spelling import counted, means_normal
from hipviewer.stats.classes import class_key, guess_positive, positive_class
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item


@dataclass(frozen=True, kw_only=True)
class ReaderStudyRequest:
    """What `prepare_reader_study` is to do.

    `folder` must be new or empty. The `model` makes synthetic ROIs and marks, and its training cases are avoided.
    """

    dataset: Item[Dataset]
    folder: str | Path
    model: Item[Model] | None = None
    settings: ReaderStudySettings = field(default_factory=ReaderStudySettings)


@dataclass(frozen=True)
class _Candidate:
    """A whole image. It is positive if any of its findings is, and has no truth if none has a label."""

    roi: Roi
    truth: int | None


def prepare_reader_study(
    request: ReaderStudyRequest, progress: Progress = SILENT
) -> Result[ReaderStudyDetails]:
    """Write a folder in which several readers can rate the same cases, blinded, as `hipviewer blind` does.

    Parameters
    ----------
    request
        The ROIs or mammograms, the folder, and the design.

    Returns
    -------
    Result
        Its `details.folder` is what the window and `open_reader_study` open.

    Examples
    --------
    >>> settings = hipviewer.ReaderStudySettings(cases=8, conditions="compressed", bpp=1)
    >>> rois = hipviewer.Study().add_dataset(dataset)
    >>> request = hipviewer.ReaderStudyRequest(dataset=rois, folder="lossy", settings=settings)
    >>> len(hipviewer.open_reader_study(hipviewer.prepare_reader_study(request).details.folder).plan.trials)
    16
    """
    folder, settings = Path(request.folder).absolute(), request.settings
    check_new_folder(folder)
    seed = secrets.randbelow(MAX_SEED // 2) if settings.seed is None else settings.seed
    candidates, positive = _candidates(request)
    settings = replace(settings, seed=seed, task=_task(settings, candidates))
    with atomic_folder(folder) as draft:
        plan = _plan(
            replace(request, folder=folder, settings=settings), candidates, positive, draft, progress
        )
        write_plan(draft, plan)
    return reader_study_result(ReaderStudy(folder, plan))


def reader_study_result(study: ReaderStudy) -> Result[ReaderStudyDetails]:
    """What a study keeps of it. Its images are its own, so no later edit of a data set makes it stale."""
    plan = study.plan
    return Result(
        kind=READER_STUDY,
        title=f"Reader study: {plan.name}",
        settings=plan.settings.report_lines(),
        methods=plan.methods,
        commands=plan.command,
        details=ReaderStudyDetails(study.folder),
        simulated=plan.simulated,
        in_report=False,
    )


def with_reader(study: ReaderStudy, name: str) -> ReaderStudy:
    """Let another reader join, with an order of their own."""
    plan, name = study.plan, " ".join(name.split())
    check_readers((*plan.orders, name))
    order = design.reading_order(plan.trials, plan.second_pass > 0, plan.settings.seed or 0, len(plan.orders))
    plan = replace(plan, orders={**plan.orders, name: order})
    write_plan(study.folder, plan)
    return replace(study, plan=plan)


def check_new_folder(folder: Path) -> None:
    """A folder with anything in it is never replaced, since it may hold hours of answers."""
    check_output_folder(folder)
    if folder.exists() and any(folder.iterdir()):
        raise FileError(folder, "is not empty. Give a reader study a new folder.")


def _candidates(request: ReaderStudyRequest) -> tuple[list[_Candidate], str]:
    """Each image that may be read, and the positive class if there is one."""
    settings, dataset, model = request.settings, request.dataset.value, request.model
    rois: Sequence[Roi] = dataset.included
    if settings.split is not None:
        rois = dataset.only_split(settings.split).included
    elif model is not None:
        rois = [dataset.rois[index] for index in unseen_indices(model, request.dataset)]
    rois = reference_rois(replace(dataset, rois=tuple(rois))).rois
    if settings.conditions == SYNTHETIC and model and model.value.classes != (UNLABELLED,):
        known = set(map(class_key, model.value.classes))
        rois = [roi for roi in rois if class_key(roi.label) in known]
    labels = {roi.label for roi in rois} - {""}
    abnormal = [label for label in labels if not means_normal(label)]
    positive = abnormal[0] if len(abnormal) == 1 else guess_positive(labels) or ""
    needs_positive = settings.task == FINDING or (settings.task is None and settings.conditions != SYNTHETIC)
    if settings.positive or (abnormal and not positive and needs_positive):
        positive = positive_class(labels, settings.positive)
    by_image = defaultdict(list)
    for roi in rois:
        by_image[roi.path, roi.frame].append(roi)
    # An excluded finding is still in its image, which is then no sure negative.
    doubtful = {(roi.path, roi.frame) for roi in dataset.rois if roi.excluded and roi.label == positive}
    candidates = []
    for image, rows in by_image.items():
        own = {roi.label for roi in rows} - {""}
        if positive in own or image not in doubtful:
            whole = replace(rows[0], box=None, mask=None)
            candidates.append(_Candidate(whole, int(positive in own) if own else None))
    labelled = [each for each in candidates if each.truth is not None]
    return (labelled if {each.truth for each in labelled} == {0, 1} else candidates), positive


def _task(settings: ReaderStudySettings, candidates: Sequence[_Candidate]) -> str:
    has_both_classes = {0, 1} <= {each.truth for each in candidates}
    tells_apart = settings.conditions == SYNTHETIC or (
        settings.conditions == COMPRESSED and not has_both_classes
    )
    return settings.task or (CONDITION if tells_apart else FINDING)


def _plan(
    request: ReaderStudyRequest,
    candidates: Sequence[_Candidate],
    positive: str,
    draft: Path,
    progress: Progress,
) -> ReadingPlan:
    settings, seed = request.settings, request.settings.seed or 0
    random = np.random.default_rng([seed, 0])
    images = StudyImages(
        settings,
        request.model.value if request.model else None,
        positive,
        draft,
        int(random.integers(MAX_SEED)),
    )
    classes = [(each.truth, each.roi.label if settings.task == CONDITION else "") for each in candidates]
    wanted = min(settings.cases, len(candidates))
    for index in design.taking_turns(classes, [each.roi.patient for each in candidates], random):
        if images.count == wanted:
            break
        part = progress.step(images.count, wanted)
        part.report(0, "Preparing the cases")
        images.add(candidates[index].roi, candidates[index].truth, part)
    if images.count < MIN_CASES:
        cause = f" {images.failures[0]}" if images.failures else " Choose other data."
        raise HipviewerError(
            f"“{request.dataset.name}” gives {counted(images.count, 'case')}, and a reader study needs "
            f"{MIN_CASES}.{cause}"
        )
    conditions = {name: design.with_distinct_names(cases) for name, cases in images.conditions.items()}
    trials = _trials(conditions, settings, random)
    in_two_passes = settings.conditions in (COMPRESSED, MARKS) and not (
        settings.task == CONDITION and settings.answer == PAIR
    )
    orders = {
        name: design.reading_order(trials, in_two_passes, seed, number)
        for number, name in enumerate(settings.readers)
    }
    question = wording.question_of(settings, positive)
    model_name = request.model.name if request.model else ""
    sentences = [
        images.sentence(request.dataset.name),
        wording.condition_sentence(settings, model_name, images.rates, are_rois=images.are_rois),
        wording.reading_sentences(settings, question, in_two_passes),
    ]
    return ReadingPlan(
        name=Path(request.folder).name,
        question=question,
        points=wording.points_of(settings),
        positive=positive if settings.task == FINDING else "",
        settings=settings,
        images=images.records(),
        trials=tuple(trials),
        orders=orders,
        second_pass=len(trials) // 2 if in_two_passes else 0,
        methods=" ".join(filter(None, sentences)),
        command=_command(request),
        notes=images.notes(trials),
        simulated=request.dataset.simulated or images.simulated,
    )


def _trials(
    conditions: Conditions, settings: ReaderStudySettings, random: np.random.Generator
) -> list[Trial]:
    if settings.answer == PAIR:
        return (design.condition_pairs if settings.task == CONDITION else design.finding_pairs)(
            conditions, random
        )
    return (design.condition_ratings if settings.task == CONDITION else design.finding_ratings)(conditions)


def _command(request: ReaderStudyRequest) -> tuple[tuple[str, ...], ...]:
    commands = Commands(request.dataset, request.model)
    line = [
        "blind",
        commands.dataset(request.dataset),
        "-o",
        output_name("reading"),
        *request.settings.options(),
    ]
    if request.model is not None:
        line += ["--model", commands.model(request.model)]
    return tuple(map(tuple, commands.lines(line)))
