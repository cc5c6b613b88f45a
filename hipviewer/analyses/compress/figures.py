"""The plots and tables of a comparison of codecs, for one image or for many."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

import numpy as np
from scipy.interpolate import PchipInterpolator

from hipviewer.analyses.compress.comparison import CodecComparison, ImageComparison
from hipviewer.analyses.compress.image import CodecTestImage
from hipviewer.codec.benchmark import CODECS, DecodedFile, FileMeasure
from hipviewer.codec.standards import LOSSLESS, STANDARDS
from hipviewer.figures.plot import Axis, Cell, Layer, Line, Picture, Plot, Style, Table
from hipviewer.io.window import auto_window
from hipviewer.references import cite

_PICTURE_SIDE, _PICTURE_GAP = 256, 4
_FILE_COLUMNS = (
    "file label codec target_bpp bytes header_bytes bpp rmse max_error psnr ssim score original_score "
    "encode_seconds decode_seconds trained_on lossy_source simulated unverified"
)


def marks(images: Sequence[ImageComparison]) -> str:
    """What a reader must know before believing the figures."""
    found = []
    for text, count in [
        ("Simulated", sum(image.simulated for image in images)),
        ("Trained on (the image or its patient)", sum(image.trained_on for image in images)),
        ("Already lossy", sum(image.was_lossy for image in images)),
    ]:
        if count:
            found.append(text if len(images) == 1 else f"{text}: {count:,} of {len(images):,}")
    return "".join(f"{text}. " for text in found)


def error_plots(images: Sequence[ImageComparison]) -> list[Plot]:
    """RMSE and largest error, as in the paper's figure 6; then PSNR and SSIM."""
    is_one_range = len({image.peak for image in images}) == 1
    peak = f"Against a range of {images[0].peak:,}." if is_one_range else "Against each file's own range."
    return [
        size_plot(images, "RMSE", "RMSE (grey levels)", lambda files: _mean(f.rmse**2 for f in files) ** 0.5),
        size_plot(images, "Largest error", "Largest error (grey levels)", _mean_of("max_error")),
        size_plot(images, "PSNR", "PSNR (dB)", _mean_of("psnr"), peak),
        size_plot(images, "SSIM", "SSIM", _mean_of("ssim"), peak),
    ]


def lossless_table(comparison: CodecComparison) -> Table:
    images = comparison.images
    by_codec = list(zip(*(image.lossless for image in images), strict=True))
    pixels, rows = sum(image.pixels for image in images), list[list[Cell]]()
    for measures in by_codec:
        size, packed = sum(m.size for m in measures), sum(m.packed for m in measures)
        saving = 100 * (1 - sum(m.size for m in by_codec[0]) / size) if rows else None
        encoding, decoding = 1000 * np.mean([(m.encode_seconds, m.decode_seconds) for m in measures], axis=0)
        name = f"{measures[0].codec} (packed)" if packed else measures[0].codec
        rows.append([name, size, 8 * size / pixels, saving, float(encoding), float(decoding)])
    header = ["Codec", "Bytes", "Bits per pixel", "HIP saves (%)", "Encode (ms)", "Decode (ms)"]
    caption = (
        f"{marks(images)}HIP's sizes leave out its model, which is {comparison.model_size:,} bytes "
        "once for all files. Times are for one image."
    )
    if any(measure.packed for measures in by_codec for measure in measures):
        caption += " Packed codecs were given the image's table of grey levels, which is counted."
    return Table(
        "Lossless", header, rows, caption, dict(zip(header[2:], (".3f", ".1f", ",.1f", ",.1f"), strict=True))
    )


def savings_table(comparison: CodecComparison) -> Table:
    images, rows = comparison.images, list[list[Cell]]()
    own, *others = images[0].lossy
    for name in others:
        for label, with_headers in ((name, True), (f"{name}, without headers", False)):
            savings = savings_at_equal_rmse(images, own, name, with_headers)
            if with_headers or not np.isnan(savings).all():
                rows.append([label, *savings, *[None] * (len(comparison.rates) - len(savings))])
    header = ["Against", *(f"{rate:g} bpp" for rate in comparison.rates)]
    caption = f"{marks(images)}Interpolated between real files. A dash is beyond them, or lossless."
    formats = dict.fromkeys(header[1:], ".1f")
    return Table("Bytes that HIP saves at equal RMSE (%)", header, rows, caption, formats)


def savings_at_equal_rmse(
    images: Sequence[ImageComparison], own: str, other: str, with_headers: bool
) -> list[float]:
    """In per cent, for each of `own`'s rates, over the images for which `other`'s files span that RMSE.

    It is NaN where they are no more than half of the images.
    """

    def size(measure: FileMeasure) -> float:
        return measure.size - (0 if with_headers else math.nan if measure.header is None else measure.header)

    mine = np.array([[size(measure) for measure in image.lossy[own]] for image in images])
    theirs = np.full(mine.shape, math.nan)
    for row, image in zip(theirs, images, strict=True):
        curve = {math.log(m.rmse): size(m) for m in image.lossy[other] if m.rmse > 0 and size(m) >= 0}
        errors = [math.log(m.rmse) if m.rmse else -math.inf for m in image.lossy[own]]
        if len(curve) > 1:
            row[:] = PchipInterpolator(*zip(*sorted(curve.items()), strict=True), extrapolate=False)(errors)
    spanned = np.isfinite(theirs)
    ratios = mine.sum(axis=0, where=spanned) / np.maximum(theirs.sum(axis=0, where=spanned), 1)
    return np.where(2 * spanned.sum(axis=0) > len(images), 100 * (1 - ratios), math.nan).tolist()


def files_table(comparison: CodecComparison) -> Table:
    """A row for every file that was made."""
    rows: list[list[Cell]] = []
    for image in [*comparison.images, *comparison.beyond_sample]:
        flags = int(image.trained_on), int(image.was_lossy), int(image.simulated), image.unverified
        for file in chain(*image.lossy.values()):
            sizes = file.codec, file.rate, file.size, file.header, 8 * file.size / image.pixels
            quality = file.rmse, file.max_error, file.psnr, file.ssim, file.score, image.score
            rows.append([image.name, image.label, *sizes, *quality, None, None, *flags])
        for exact in image.lossless:
            exact_sizes = exact.codec, "lossless", exact.size, None, 8 * exact.size / image.pixels
            unchanged = 0, 0, math.nan, 1, image.score, image.score
            seconds = exact.encode_seconds, exact.decode_seconds
            rows.append([image.name, image.label, *exact_sizes, *unchanged, *seconds, *flags])
    return Table("Every file", _FILE_COLUMNS.split(), rows, marks(comparison.images).strip())


class ArtefactPicture:
    """The original and its copies in a row, as in the paper's figure 7. Of a large image, a part is shown."""

    def __init__(self, image: CodecTestImage, rate: float) -> None:
        self._image, self._rate, pixels = image, rate, image.image.pixels
        x, y = image.place or (pixels.shape[1] / 2, pixels.shape[0] / 2)
        top, left = (max(int(centre) - _PICTURE_SIDE // 2, 0) for centre in (y, x))
        self._area = np.s_[top : top + _PICTURE_SIDE, left : left + _PICTURE_SIDE]
        self.tiles = {"": ("Original", pixels[self._area])}

    def add(self, file: DecodedFile) -> None:
        name, pixels = file.measure.codec, self._image.image_of(file).pixels
        self.tiles[name] = f"{name} ({file.measure.size:,} bytes)", pixels[self._area].copy()

    def finished(self, caption: str) -> Picture:
        names, tiles = zip(*self.tiles.values(), strict=True)
        window, gap = auto_window(tiles[0]), ((0, 0), (0, _PICTURE_GAP))
        row = np.hstack([np.pad(window.to_bytes(tile), gap, constant_values=255) for tile in tiles])
        title = f"Artefacts at {self._rate:g} bits per pixel"
        return Picture(title, row[:, :-_PICTURE_GAP], f"{caption}From left to right: {'; '.join(names)}.")


def headline(comparison: CodecComparison, subject: str, model_name: str) -> str:
    sizes: dict[str, int] = {}
    for file in chain.from_iterable(image.lossless for image in comparison.images):
        sizes[file.codec] = sizes.get(file.codec, 0) + file.size
    peers = {name: size for name, size in sizes.items() if name in LOSSLESS}
    if not peers:
        return ""
    own, best = next(iter(sizes.values())), min(peers, key=peers.__getitem__)
    pixels, saving = sum(image.pixels for image in comparison.images), 1 - own / peers[best]
    return (
        f"Without loss, “{model_name}” compressed {subject} to {8 * own / pixels:.3f} bits per pixel: "
        f"{abs(saving):.1%} {'less' if saving >= 0 else 'more'} than the best standard codec, {best}."
    )


def methods(comparison: CodecComparison, subject: str, model_name: str) -> str:
    images = comparison.images
    rates = ", ".join(f"{rate:g}" for rate in comparison.rates)
    return (
        f"{marks(images)}We compressed {subject} at rates of at most {rates} bits per pixel, and without loss. "
        f"The codecs were: {'; '.join(images[0].lossy)}. Sizes were those of whole files, and errors those of "
        "their decoded pixels, in stored grey levels. The standard codecs wrote no optional headers, and ran on "
        f"packed or rescaled grey levels where their depth or the data called for it. HIP's model "
        f"{cite('Spence et al., 2001')}, “{model_name}”, whose decoder has {comparison.model_size:,} bytes, was not "
        f"counted. SSIM {cite('Wang et al., 2004')} used uniform windows of 7 × 7 pixels."
    )


def by_rate(images: Sequence[ImageComparison], codec: str) -> list[tuple[FileMeasure, ...]]:
    """For each rate, the file of each image."""
    return list(zip(*(image.lossy[codec] for image in images), strict=True))


def mean_size(files: Sequence[FileMeasure]) -> float:
    return _mean(file.size for file in files)


def size_plot(
    images: Sequence[ImageComparison],
    title: str,
    axis: str,
    summary: Callable[[Sequence[FileMeasure]], float],
    note: str = "",
    guides: Sequence[Layer] = (),
) -> Plot:
    """A line for each codec: a summary of its files at each rate, against their size."""
    lines = []
    for name in images[0].lossy:
        rounds = by_rate(images, name)
        sizes, values = list(map(mean_size, rounds)), list(map(summary, rounds))
        style: Style = "dashed" if name in STANDARDS else "solid"
        lines.append(Line(name, sizes, values, CODECS[name].colour, style, markers=True))
    size_axis = Axis("File size (bytes)" if len(images) == 1 else "Mean file size (bytes)", log=True)
    return Plot(
        title,
        size_axis,
        Axis(axis),
        [*lines, *guides],
        (marks(images) + note).strip(),
        simulated=any(image.simulated for image in images),
    )


def _mean(values: Iterable[float]) -> float:
    return float(np.mean(list(values)))


def _mean_of(name: str) -> Callable[[Sequence[FileMeasure]], float]:
    return lambda files: _mean(getattr(file, name) for file in files)
