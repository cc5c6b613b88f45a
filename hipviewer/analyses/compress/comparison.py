"""Comparing a model's codec with the standard ones, over rates and over images."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from hipviewer.analyses.compress.image import CodecTestImage
from hipviewer.analyses.compress.settings import RATES, CompareSettings
from hipviewer.codec.benchmark import CODECS, DecodedFile, FileMeasure, LosslessMeasure
from hipviewer.codec.decoder_file import decoder_bytes
from hipviewer.codec.standards import LOSSLESS
from hipviewer.datasets.dataset import Roi
from hipviewer.errors import FileError, HipviewerError, reason_of
from hipviewer.io.read import read_header
from hipviewer.io.skipped import Skipped
from hipviewer.model.compression import codec_of, codecs_of
from hipviewer.model.inputs import ImageFacts
from hipviewer.model.model import Model
from hipviewer.model.training_set import ImageHashes
from hipviewer.parallel import map_chunks
from hipviewer.progress import SILENT, Progress
from hipviewer.spelling import name_key

T = TypeVar("T")

_SMALL_PIXELS = 1 << 18


@dataclass(frozen=True, kw_only=True)
class ImageComparison:
    """One image under every codec.

    Attributes
    ----------
    lossy
        A measure for each rate, by codec.
    score
        The original's detection score; or its novelty, where the model cannot tell classes apart.
    trained_on, unverified
        Whether the image or its patient was trained on; and if that cannot be ruled out, why not.
    """

    name: str
    pixels: int
    peak: int
    lossy: dict[str, tuple[FileMeasure, ...]] = field(default_factory=dict)
    lossless: tuple[LosslessMeasure, ...] = ()
    score: float = math.nan
    label: str = ""
    patient: str = ""
    trained_on: bool = False
    unverified: str = ""
    was_lossy: bool = False
    simulated: bool = False
    is_mammogram: bool = False


@dataclass(frozen=True, kw_only=True)
class CodecComparison:
    """Images under every codec.

    Attributes
    ----------
    model_size
        The decoder's bytes, which no file's size includes.
    positive
        The class that scores stand for. Without one they are novelty.
    beyond_sample
        Further images, which went only through the model's own codec, for the AUC.
    unscored
        Why there are no scores, if there are none.
    """

    images: tuple[ImageComparison, ...]
    rates: tuple[float, ...]
    model_size: int
    positive: str | None
    skipped: tuple[Skipped, ...] = ()
    beyond_sample: tuple[ImageComparison, ...] = ()
    unscored: str = ""


class Measured(NamedTuple):
    """An image's figures, with what is needed to judge its scores once its pixels are let go."""

    image: ImageComparison
    facts: ImageFacts
    hashes: ImageHashes
    in_sample: bool = True


def compare_codecs(
    model: Model,
    rois: Sequence[Roi],
    *,
    codecs: Sequence[str] | None = None,
    rates: Sequence[float] = RATES,
    sample_size: int | None = None,
    progress: Progress = SILENT,
) -> CodecComparison:
    """Put each ROI through the model's own codec and others, at several rates and without loss.

    Parameters
    ----------
    model
        A trained model.
    rois
        Of a data set. One that cannot be read costs only itself.
    codecs
        The others, by name; by default all.
    rates
        Target bits per pixel.
    sample_size
        As in `CompareSettings`. The sample comes first, and is published.

    Returns
    -------
    CodecComparison
        Each file's size, errors and score. `run_compare` makes plots and tables of them.

    Examples
    --------
    >>> comparison = hipviewer.compare_codecs(model, dataset.rois[:1], codecs=["jpeg2000"], rates=[1])
    >>> comparison.images[0].lossy["HIP"][0].size <= 64 * 64 / 8
    True
    """
    if not rois:
        raise HipviewerError("There are no ROIs to compare.")
    rates, names = CompareSettings(tuple(rates)).rates, codec_names(model, codecs)
    sample = dict.fromkeys(evenly(range(len(rois)), sample_size))
    rest = [roi for index, roi in enumerate(rois) if index not in sample and roi.label and model.positive]
    share = len(sample) * len(names) / (len(sample) * len(names) + len(rest))

    def in_full(image: CodecTestImage, part: Progress) -> Measured:
        return measure_image(image, names, rates, part)

    def for_the_auc(image: CodecTestImage, part: Progress) -> Measured:
        return measure_image(image, names[:1], rates, part, in_sample=False)

    measured, skipped = each_image(model, [rois[index] for index in sample], in_full, progress.part(0, share))
    if rest:
        progress.publish(comparison_of(model, measured, rates, skipped))
        others, unusable = each_image(model, rest, for_the_auc, progress.part(share, 1), allow_none=True)
        measured, skipped = measured + others, skipped + unusable
    return comparison_of(model, measured, rates, skipped)


def each_image(
    model: Model,
    rois: Sequence[Roi],
    work: Callable[[CodecTestImage, Progress], T],
    progress: Progress,
    *,
    allow_none: bool = False,
) -> tuple[list[T], list[Skipped]]:
    """What `work` gives for each ROI, and those that could not be used. Small ones are done side by side."""
    side_by_side = len(rois) > 1 and all(map(_is_small, progress.quiet().over(rois)))

    def measure(roi: Roi, part: Progress) -> T | Skipped:
        try:
            return work(CodecTestImage(model, roi, threads=1 if side_by_side else None), part)
        except HipviewerError as refusal:
            return Skipped(roi.file, reason_of(refusal), roi.path)

    if side_by_side:
        outcomes = map_chunks(lambda roi: measure(roi, progress.quiet()), rois, progress)
    else:
        unpublished = replace(progress, on_publish=None)
        outcomes = (measure(roi, unpublished.step(step, len(rois))) for step, roi in enumerate(rois))
    measured, skipped = list[T](), list[Skipped]()
    for outcome in outcomes:
        if isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            measured.append(outcome)
    if not measured and not allow_none:
        raise FileError(rois[0].path, skipped[0].reason)
    return measured, skipped


def measure_image(
    image: CodecTestImage,
    names: Sequence[str],
    rates: Sequence[float],
    progress: Progress,
    inspect: Callable[[DecodedFile], object] = lambda file: None,
    *,
    in_sample: bool = True,
) -> Measured:
    """The first of `names` is the model's own. It publishes after each rate, since a mammogram takes minutes."""
    benchmark = image.benchmark
    found = replace(unmeasured(image), lossy=dict.fromkeys(names, ()))
    rounds = [(rate, names) for rate in rates]
    if len(names) > 1:  # the others get one rate more, so that their curves reach the model's least error
        rounds.append((2 * rates[-1], names[1:]))
    lossless_names = [*(name for name in benchmark.codecs if name in names), *LOSSLESS] if in_sample else []
    step_count = sum(len(codecs) for _, codecs in rounds) + len(lossless_names)
    steps = (progress.step(step, step_count) for step in range(step_count))
    for rate, codecs in rounds:
        measures, parts = [], []
        for name in codecs:
            step = next(steps)
            step.report(0, f"{name} at {rate:g} bits per pixel")
            file = benchmark.at_rate(name, rate, step)
            inspect(file)
            measures.append(file.measure)
            parts.append(image.scored_part(image.image_of(file)))
        lossy = dict(found.lossy)
        for measure, score in zip(measures, image.scores(parts), strict=True):
            lossy[measure.codec] += (replace(measure, score=score),)
        found = replace(found, lossy=lossy)
        progress.publish(Measured(found, image.facts, image.hashes))
    for name, step in zip(lossless_names, steps, strict=True):
        step.report(0, f"{name}, lossless")
        found = replace(found, lossless=(*found.lossless, benchmark.lossless(name, step)))
    return Measured(found, image.facts, image.hashes, in_sample)


def unmeasured(image: CodecTestImage) -> ImageComparison:
    """What is known of an image before any codec has run."""
    original = image.image
    return ImageComparison(
        name=image.roi.file,
        pixels=original.pixels.size,
        peak=image.benchmark.peak,
        score=image.scores([image.scored_part(original)])[0],
        label=image.roi.label,
        patient=image.roi.patient,
        was_lossy=original.lossy,
        simulated=original.simulated,
        is_mammogram=image.is_mammogram,
    )


def with_standing(
    model: Model, images: Sequence[ImageComparison], hashes: Sequence[ImageHashes]
) -> tuple[ImageComparison, ...]:
    """Each with its standing to the model's training data."""
    overlap = model.training_set.overlap([image.patient for image in images], hashes)
    standings = zip(images, overlap.trained_on.tolist(), overlap.unverified, strict=True)
    return tuple(replace(image, trained_on=seen, unverified=doubt) for image, seen, doubt in standings)


def comparison_of(
    model: Model, measured: Sequence[Measured], rates: Sequence[float], skipped: Iterable[Skipped] = ()
) -> CodecComparison:
    """With each image's standing to the training data, and with no scores where `score` would refuse."""
    images, facts, hashes, in_sample = zip(*measured, strict=True)
    images, unscored = with_standing(model, images, hashes), ""
    try:
        model.inputs.check(facts)
    except HipviewerError as refusal:
        images, unscored = tuple(map(_without_scores, images)), str(refusal)
    return CodecComparison(
        images=images[: sum(in_sample)],
        beyond_sample=images[sum(in_sample) :],
        rates=tuple(rates),
        model_size=len(decoder_bytes(codec_of(model))),
        positive=model.positive,
        skipped=tuple(skipped),
        unscored=unscored,
    )


def codec_names(model: Model, asked: Iterable[str] | None) -> list[str]:
    """The model's own codec, and then those of `asked` that it can be compared with; by default all."""
    known = {name_key(spelling): name for name, codec in CODECS.items() for spelling in (name, codec.option)}
    chosen = set()
    for name in CODECS if asked is None else asked:
        if name_key(name) not in known:
            options = ", ".join(codec.option for codec in CODECS.values())
            raise HipviewerError(f"There is no codec '{name}'. Choose among {options}.")
        chosen.add(known[name_key(name)])
    own = next(iter(codecs_of(model)))
    others = list(CODECS)[list(CODECS).index(own) + 1 :]
    return [own, *(name for name in others if name in chosen)]


def evenly(items: Sequence[T], limit: int | None) -> list[T]:
    """At most `limit` of them, spread from the first to the last."""
    count = min(limit or len(items), len(items))
    return [items[step * len(items) // count] for step in range(count)]


def _without_scores(image: ImageComparison) -> ImageComparison:
    lossy = {
        name: tuple(replace(each, score=math.nan) for each in files) for name, files in image.lossy.items()
    }
    return replace(image, lossy=lossy, score=math.nan)


def _is_small(roi: Roi) -> bool:
    try:
        return math.prod(read_header(roi.path).shape) <= _SMALL_PIXELS
    except FileError:
        return True
