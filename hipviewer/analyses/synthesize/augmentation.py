"""Does it help to train with synthetic ROIs? Paired learning curves, with and without them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hipviewer.analyses.evaluate.experiments.draws import Draw, DrawScores, score_draws
from hipviewer.analyses.synthesize.settings import AugmentationSettings
from hipviewer.analyses.synthesize.stored import AUGMENTATION
from hipviewer.analyses.train.split import plan_split
from hipviewer.datasets.dataset import Dataset
from hipviewer.errors import HipviewerError
from hipviewer.figures.plot import Axis, Band, Cell, Guide, Layer, Line, Plot, Points, Table
from hipviewer.model.settings import TrainSettings
from hipviewer.model.synthesis import samples_for_training
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cite
from hipviewer.spelling import counted
from hipviewer.stats.averaged import mean_auc, mean_auc_test
from hipviewer.stats.intervals import PairedTest
from hipviewer.stats.roc import Undefined
from hipviewer.stats.unpaired import corrected_p
from hipviewer.study.commands import Commands
from hipviewer.study.result import Result
from hipviewer.study.state import Item, fingerprints

MIN_SAMPLES, MAX_SAMPLES = 100, 1000
"""A run gets as many samples of a class as it has real ROIs of it, within these limits."""


@dataclass(frozen=True, kw_only=True)
class AugmentationRequest:
    """A data set on which to try synthetic training ROIs.

    Parameters
    ----------
    dataset
        An item of a study. The table's split is followed; without one, a quarter of the patients are the test set.
    settings
        The sizes, draws and seed.
    positive
        The class that a high score stands for, where its name does not say so.

    Examples
    --------
    >>> hipviewer.AugmentationRequest(dataset=hipviewer.Study().add_dataset(dataset)).settings.sizes
    4
    """

    dataset: Item[Dataset]
    settings: AugmentationSettings = field(default_factory=AugmentationSettings)
    positive: str | None = None


def run_augmentation(request: AugmentationRequest, progress: Progress = SILENT) -> Result:
    """Train with and without synthetic ROIs at several sizes of training set, and compare on real test ROIs.

    Each run's generator sees only that run's real ROIs.

    Parameters
    ----------
    request
        The data set and the settings.

    Returns
    -------
    Result
        Its `headline` is the answer, and its `figures` are the table of paired tests and two plots.

    Examples
    --------
    >>> settings = hipviewer.AugmentationSettings(sizes=1, draws=1)
    >>> request = hipviewer.AugmentationRequest(dataset=hipviewer.Study().add_dataset(dataset), settings=settings)
    >>> hipviewer.run_augmentation(request).figures[0].header[2:4]
    ['AUC, real only', 'With synthetic']
    """
    item, settings = request.dataset, request.settings
    split = plan_split(item.value, None, settings.seed, progress.part(0, 0.02))
    if not split.test:
        raise HipviewerError(
            f"“{item.name}” has no ROIs outside its training split to test on. Hold some patients out."
        )
    training, test = (replace(item.value, rois=rois) for rois in (split.train, split.test))
    detector = TrainSettings(seed=settings.seed, positive=request.positive)
    scores = score_draws(
        training, test, detector, settings.sizes, settings.draws, progress.part(0.02, 1), _synthetic
    )
    try:
        table, plots, tests = _figures(scores)
    except Undefined as error:
        raise HipviewerError(
            f"The test set of “{item.name}” is too small for a paired test. {error}"
        ) from error
    commands = Commands(item)
    line = ["augment", commands.dataset(item), *settings.options()]
    standing = scores.cases.standing
    return Result(
        kind=AUGMENTATION,
        title=f"Does synthesis help? {item.name}",
        inputs=fingerprints(item),
        settings=settings.report_lines(),
        methods=" ".join(
            [
                f"Detectors were trained on {len(scores.sizes)} nested sizes of training set from “{item.name}”, drawn "
                f"by patient {settings.draws} times, each with and without synthetic ROIs. {split.description} For "
                f"each run, a generator {cite('Spence et al., 2001')} was fitted to that run's real ROIs alone, more "
                f"briefly than in full training, and gave as many samples of each class as there were real ROIs "
                f"({MIN_SAMPLES:,} to {MAX_SAMPLES:,}). Mean AUCs on the same test ROIs were compared with "
                f"patients and draws both taken as random {cite('Obuchowski and Rockette, 1995', 'Hillis, 2007')}, and "
                f"P values were adjusted for the number of sizes {cite('Holm, 1979')}.",
                *standing.methods,
            ]
        ),
        commands=commands.lines(line + (["--positive", request.positive] if request.positive else [])),
        figures=[table, *plots],
        simulated=standing.simulated,
        headline=_answer(item.name, scores, tests),
        main_figures=2,
    )


def _synthetic(draw: Draw, progress: Progress) -> tuple[list[np.ndarray], list[str]]:
    counts = {name: min(max(count, MIN_SAMPLES), MAX_SAMPLES) for name, count in Counter(draw.labels).items()}
    samples = samples_for_training(draw.images, draw.labels, counts, draw.seed, progress)
    return [image for own in samples.values() for image in own], [
        name for name, own in samples.items() for _ in own
    ]


def _figures(scores: DrawScores) -> tuple[Table, list[Plot], list[PairedTest]]:
    """The tests' P values are adjusted."""
    assert scores.scores_with_extra is not None
    truth, patients, standing = scores.cases.truth, scores.cases.patients, scores.cases.standing
    pairs = zip(scores.scores_with_extra, scores.scores, strict=True)
    tests = [mean_auc_test(truth, with_extra, plain, patients) for with_extra, plain in pairs]
    tests = [
        replace(test, p=p) for test, p in zip(tests, corrected_p([test.p for test in tests]), strict=True)
    ]
    layers, areas = list[Layer](), []
    for colour, (name, runs) in enumerate(
        {"Real only": scores.scores, "With synthetic": scores.scores_with_extra}.items()
    ):
        means, intervals = zip(*(mean_auc(truth, own, patients) for own in runs), strict=True)
        areas.append(means)
        layers.append(
            Band("", scores.sizes, [own.low for own in intervals], [own.high for own in intervals], colour)
        )
        layers.append(Line(name, scores.sizes, means, colour, markers=True))

    header = [
        "Patients",
        "Real ROIs",
        "AUC, real only",
        "With synthetic",
        "Difference",
        "95% CI",
        "Adjusted P",
    ]
    rows: list[list[Cell]] = [
        [size, round(float(rois.mean())), plain, with_extra, test.difference, f"{test.interval:+.3f}", test.p]
        for size, rois, plain, with_extra, test in zip(
            scores.sizes, scores.roi_counts, *areas, tests, strict=True
        )
    ]
    draws, kind = counted(scores.roi_counts.shape[1], "draw"), "simulated" if standing.simulated else "real"
    caption = f"Means of {draws}, on the same {len(truth):,} {kind} test ROIs."
    formats = {header[2]: ".3f", header[3]: ".3f", header[4]: "+.3f", header[6]: ".2g"}
    table = Table(
        standing.title("With and without synthetic ROIs"),
        header,
        rows,
        " ".join([caption, *standing.warnings]),
        formats,
    )
    x, lows, highs = (
        Axis("Training patients", log=True),
        [t.interval.low for t in tests],
        [t.interval.high for t in tests],
    )
    gains = Points("", scores.sizes, [test.difference for test in tests], 1, low=lows, high=highs)
    plots = [
        Plot(
            standing.title("Gain from synthetic ROIs"),
            x,
            Axis("Difference in AUC"),
            [Guide("", 0, "y"), gains],
            "Bars are 95% CIs.",
        ),
        Plot(standing.title("Learning curves"), x, Axis("AUC"), layers, "Bands are 95% CIs."),
    ]
    return table, plots, tests


def _answer(name: str, scores: DrawScores, tests: Sequence[PairedTest]) -> str:
    def finding(size: int, test: PairedTest) -> str:
        return f"{test.difference:+.3f} with {size:,} training patients (95% CI {test.interval:+.3f})"

    by_size = list(zip(scores.sizes, tests, strict=True))
    subject = f"On {len(scores.cases.truth):,} test ROIs of “{name}”, synthetic training ROIs"
    changes = []
    for verb, sign in (("raised", 1), ("lowered", -1)):
        if found := [
            finding(*each) for each in by_size if each[1].p < 0.05 and sign * each[1].difference > 0
        ]:
            changes.append(f"{verb} the AUC: {' and '.join(found)}")
    if not changes:
        largest = max(by_size, key=lambda each: abs(each[1].difference))
        return f"{subject} made no significant difference to the AUC at any size. The largest was {finding(*largest)}."
    rest = (
        " At the other sizes they made no significant difference." if any(t.p >= 0.05 for t in tests) else ""
    )
    return f"{subject} {'; and '.join(changes)}.{rest}"
