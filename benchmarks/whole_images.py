"""Training on whole mammograms: accuracy, what each part adds, speed and memory.

It trains on the train split of cbis-films and scores its test split, in about seven minutes. With `validation`, it
leaves the test split alone, and holds out a third of the train split's patients: choose settings by that.
HIPVIEWER_FILMS names a folder of unpacked films; without it they are unpacked into a temporary one.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import ndimage, special

import hipviewer
from benchmarks.harness import DATA, median_seconds, print_table, timed
from hipviewer.datasets.rois import read_source
from hipviewer.datasets.views import View, exam_of, view_of
from hipviewer.detection import features
from hipviewer.detection.whole import context as context_module
from hipviewer.detection.whole import fit
from hipviewer.detection.whole.context import EVIDENCE, JudgedCandidates, fit_context
from hipviewer.detection.whole.detector import evidence_for
from hipviewer.detection.whole.landmarks import geometry
from hipviewer.detection.whole.proposer import candidates_in, map_breast
from hipviewer.model.detection import log_odds, patches_of
from hipviewer.model.whole import training
from hipviewer.model.whole.prepared import PreparedMammogram
from hipviewer.parallel import map_chunks
from hipviewer.stats.froc import FALSE_POSITIVE_RATES, froc, hits, match
from hipviewer.stats.roc import auc

RATES = FALSE_POSITIVE_RATES[:5]
TREE_GROUPS = ("zones", "zone shapes", "state frequencies")


def open_films(scratch):
    folder = os.environ.get("HIPVIEWER_FILMS")
    if not folder:
        subprocess.run([sys.executable, DATA / "cbis-films" / "unpack.py", scratch], check=True)
    return hipviewer.open_dataset(Path(folder or scratch) / "boxes.csv")


def split(films, validation):
    train = films.only_split("train")
    if not validation:
        return train, films.only_split("test")
    held = set(np.random.default_rng(0).permutation(sorted({roi.patient for roi in train.rois}))[::3])
    return (
        replace(train, rois=tuple(roi for roi in train.rois if (roi.patient in held) == side))
        for side in (False, True)
    )


def train(dataset):
    """The model, the exams that calibrated it, and a model whose ROI detector makes no use of the HIP tree."""
    with (
        patch.object(fit, "fit_context", wraps=fit_context) as calibration,
        patch.object(training, "with_detector", wraps=training.with_detector) as detector,
    ):
        started = time.process_time()
        model, seconds = timed(lambda: hipviewer.train_whole_images(dataset))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    counts = model.whole_image.counts
    print_table(
        ["mammograms", "seconds", "CPU seconds", "peak MB"],
        [[counts.mammograms, f"{seconds:.0f}", f"{time.process_time() - started:.0f}", f"{peak:.0f}"]],
    )
    with patch.dict(features.SHARES, dict.fromkeys(TREE_GROUPS, 0.0)):
        treeless = training.with_detector(*detector.call_args.args)
    return model, calibration.call_args.args[0], treeless


class Film:
    """One test mammogram's candidates and evidence, from which any choice of parts can be scored."""

    def __init__(self, rows, model, treeless, change=None):
        image, view, whole = read_source(rows[0]), view_of(rows[0]), model.whole_image
        prepared = PreparedMammogram.of(change(image) if change else image)
        found = candidates_in(map_breast(whole.proposer, prepared.breast), prepared.breast)
        self.exam, self.boxes = exam_of(rows[0]), [row.box for row in rows]
        self.places = prepared.breast.pose.to_image(found.places)
        patches = patches_of([each.pixels for each in prepared.windows(self.places)], model.inputs)
        by_roi = log_odds(model.detector.evidence(patches), 0)
        self.treeless = log_odds(treeless.detector.evidence(patches), 0) if treeless else None
        evidence, hit = (
            evidence_for(whole.polar, prepared.breast, view, found, by_roi),
            hits(self.places, self.boxes).any(1),
        )
        self.judged = JudgedCandidates(
            evidence, geometry(prepared.breast, view, found), hit, ~hit, True, view
        )


def scores_of(context, films, change=lambda film: film.judged):
    exams, scores = defaultdict(list), {}
    for film in films:
        exams[film.exam].append(film)
    for exam in exams.values():
        judged = list(map(change, exam))
        layouts = [np.column_stack([context.scores(each.evidence), each.geometry]) for each in judged]
        scores |= zip(exam, context.scores_among_views(layouts, [each.view for each in judged]), strict=True)
    return [scores[film] for film in films]


def sensitivities(curve):
    found = curve.at_rates[: len(RATES)]
    return [*(f"{each:.0%}" for each in found), f"{np.mean(found):.3f}"]


def row_for(name, films, scores):
    return [
        name,
        *sensitivities(froc([match(f.places, own, f.boxes) for f, own in zip(films, scores, strict=True)])),
    ]


def accuracy(model, test):
    scans = hipviewer.scan_dataset(model, test)
    assert scans.is_test and not scans.skipped
    curve = scans.curves()[0]
    intervals = [f"{each.low:.0%} to {each.high:.0%}" for each in curve.intervals[: len(RATES)]]
    print(f"{curve.findings} masses in {curve.images} mammograms")
    print_table(
        ["false positives per image", *RATES, "mean"],
        [["sensitivity", *sensitivities(curve)], ["95% CI", *intervals, ""]],
    )


def parts(model, exams, films):
    """Where evidence is taken away, the last stage is fitted again on the mammograms that calibrated it."""
    context = model.whole_image.context

    def only(*names):
        kept = np.isin(EVIDENCE, names)
        refitted = fit_context(
            [[replace(each, evidence=each.evidence * kept) for each in exam] for exam in exams]
        )
        return scores_of(
            refitted, films, lambda film: replace(film.judged, evidence=film.judged.evidence * kept)
        )

    def without_tree(film):
        evidence = film.judged.evidence.copy()
        evidence[:, EVIDENCE.index("HIP")] = film.treeless
        return replace(film.judged, evidence=evidence)

    variants = {
        "everything": scores_of(context, films),
        "without the HIP tree's features": scores_of(context, films, without_tree),
        "without the whole ROI detector": only(*set(EVIDENCE) - {"HIP"}),
        "without the polar network": only(*set(EVIDENCE) - {"polar"}),
        "the ROI detector and context, on the same candidates": only(*EVIDENCE[2:]),
        "without the place in the breast": only(*EVIDENCE[:3]),
        "without side and view": scores_of(context, films, lambda film: replace(film.judged, view=View())),
        "without those or the other candidates": [own_scores(context, film.judged) for film in films],
        "the proposer alone": [film.judged.evidence[:, 0] for film in films],
    }
    print_table(["", *RATES, "mean"], [row_for(name, films, scores) for name, scores in variants.items()])


def own_scores(context, judged):
    return context_module._linear(judged.evidence, context.own)


def normal_tissue(model, films):
    """Every film has a mass. So each is scored again without the candidates on its masses, in all its views."""
    context = model.whole_image.context
    with_mass, without = (
        scores_of(context, films),
        scores_of(context, films, lambda film: film.judged.as_normal(1)),
    )
    false = np.sort(
        np.concatenate([own[~film.judged.hit] for film, own in zip(films, with_mass, strict=True)])
    )[::-1]
    rates = [np.sum(np.concatenate(without) > false[round(rate * len(films))]) / len(films) for rate in RATES]
    matched = [match(film.places, own, film.boxes) for film, own in zip(films, with_mass, strict=True)]
    matched += [match(np.zeros((len(own), 2)), own, []) for own in without]
    print_table(
        ["", *RATES, "mean"],
        [
            [
                "false positives per image without the mass, at the same threshold",
                *(f"{r:.2f}" for r in rates),
                "",
            ],
            ["sensitivity where half of the images are those", *sensitivities(froc(matched))],
        ],
    )
    by_image = np.array([context.image_probability(own) for own in with_mass + without])
    has_mass = np.arange(len(by_image)) < len(films)
    print(f"AUC by image: {auc(has_mass, by_image):.3f}")
    by_mark = special.expit(np.concatenate(with_mass + without))
    on_mass = np.concatenate(
        [film.judged.hit for film in films] + [np.zeros(len(own), bool) for own in without]
    )
    rows = []
    for name, chances, truths in (("marks", by_mark, on_mass), ("images", by_image, has_mass)):
        bins = np.digitize(chances, (0.1, 0.3, 0.5, 0.7, 0.9))
        cells = (
            f"{chances[bins == at].mean():.2f}, {truths[bins == at].mean():.2f}" if at in bins else ""
            for at in range(6)
        )
        rows.append([name, *cells])
    print_table(
        ["stated and true probability", "under 0.1", "to 0.3", "to 0.5", "to 0.7", "to 0.9", "above"], rows
    )


def as_if_digital(image):
    """An imitation of a vendor's processing: thickness is evened out, detail sharpened, and contrast raised."""
    pixels = image.pixels.astype(np.float32)
    inside = pixels > 12
    level = ndimage.uniform_filter(pixels * inside, 101) / (
        ndimage.uniform_filter(inside.astype(np.float32), 101) + 1e-3
    )
    detail = pixels - 0.7 * level + 1.2 * (pixels - ndimage.uniform_filter(pixels, 7))
    toned = special.expit((detail - np.median(detail[inside])) / (1.2 * detail[inside].std()) - 0.7)
    return replace(image, pixels=np.rint(255 * toned * inside).astype(np.uint8))


def speed(model, test):
    seconds = timed(lambda: hipviewer.scan_dataset(model, test.subset(range(60))))[1]
    count = len({roi.path for roi in test.rois[:60]})
    one = median_seconds(lambda: hipviewer.scan_image(model, hipviewer.read_image(test.rois[0].path)))
    print_table(
        ["seconds a mammogram, with reading", ""],
        [["in a data set", f"{seconds / count:.3f}"], ["alone", f"{one:.3f}"]],
    )


def rois(model, treeless, test):
    dataset, patients = hipviewer.open_dataset(DATA / "cbis-rois"), {roi.patient for roi in test.rois}
    dataset = replace(dataset, rois=tuple(roi for roi in dataset.rois if roi.patient in patients))
    is_mass, is_easy = (
        np.array([roi.columns["kind"] == kind for roi in dataset.rois]) for kind in ("mass", "easy")
    )
    rows = []
    for name, each in (("the model of whole images", model), ("without the HIP tree's features", treeless)):
        scores = hipviewer.score(each, dataset, evidence_only=True).score
        rows.append([name, f"{auc(is_mass, scores):.3f}", f"{auc(is_mass[~is_easy], scores[~is_easy]):.3f}"])
    print_table(["AUC on cbis-rois", "all negatives", "hard negatives"], rows)


def report(model, exams, treeless, test):
    by_film = defaultdict(list)
    for roi in test.rois:
        by_film[roi.path].append(roi)
    accuracy(model, test)
    films = list(map_chunks(lambda rows: Film(rows, model, treeless), by_film.values()))
    parts(model, exams, films)
    normal_tissue(model, films)
    processed = list(map_chunks(lambda rows: Film(rows, model, None, as_if_digital), by_film.values()))
    scores = scores_of(model.whole_image.context, processed)
    print_table(["", *RATES, "mean"], [row_for("with imitated digital processing", processed, scores)])
    rois(model, treeless, test)
    speed(model, test)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        train_set, test_set = split(open_films(scratch), "validation" in sys.argv[1:])
        report(*train(train_set), test_set)
