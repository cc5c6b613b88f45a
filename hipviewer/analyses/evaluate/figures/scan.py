"""The FROC curve, and a mammogram with its marks and score map."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from hipviewer.analyses.evaluate.figures.roc import AS_FIRST, FIRST_COLOUR
from hipviewer.analyses.evaluate.marks import ScannedImage, Scans
from hipviewer.datasets.dataset import Box
from hipviewer.figures.colour_scale import ColourScale
from hipviewer.figures.plot import GREY, PALETTE, Axis, Cell, Line, Picture, Plot, Points, Style, Table
from hipviewer.figures.roc import TPR_AXIS, interval_text
from hipviewer.io.image import Image
from hipviewer.spelling import counted
from hipviewer.stats.froc import AT_ONE, FALSE_POSITIVE_RATES, Froc

MARK_COLOUR, FINDING_COLOUR = PALETTE[1], PALETTE[2]
_PICTURE_SIDE = 900
_MAP_SIDE = 320
FALSE_POSITIVE_AXIS = Axis(
    "False positives per image", (FALSE_POSITIVE_RATES[0] / 2, 2 * FALSE_POSITIVE_RATES[-1]), log=True
)


def froc_figures(scans: Scans, name: str) -> tuple[Plot, Table]:
    rates, (model, candidates) = FALSE_POSITIVE_RATES, scans.curves()
    layers: list[Line | Points] = [
        froc_line("Candidates alone", candidates, GREY),
        froc_line(name, model, 0),
    ]
    first = scans.first.curves()[0] if scans.first else None
    if first is not None:
        layers.append(froc_line(AS_FIRST, first, FIRST_COLOUR, "dashed"))
    layers += froc_intervals(model, 0, "95% CI")
    counts = f"{counted(model.findings, 'finding')} in {counted(model.images, 'mammogram')}."
    intervals = [interval_text(interval, ".0%") for interval in model.intervals] or [None] * len(rates)
    columns = {
        "False positives per image": rates,
        "Model": model.at_rates,
        "95% CI": intervals,
        "Candidates": candidates.at_rates,
    }
    if first is not None:
        columns[AS_FIRST] = first.at_rates
    rows: list[tuple[Cell, ...]] = list(zip(*columns.values(), strict=True))
    standing, formats = scans.standing, dict.fromkeys(["Model", "Candidates", AS_FIRST], ".0%")
    caption = " ".join(["The share of findings with a mark's centre in their box.", *scans.left_out])
    return (
        Plot(
            standing.title("FROC curve"),
            FALSE_POSITIVE_AXIS,
            TPR_AXIS,
            layers,
            counts,
            simulated=standing.simulated,
        ),
        Table(standing.title("FROC"), list(columns), rows, caption, formats),
    )


def marks_table(image: ScannedImage, count: int) -> Table:
    header, rows = ["Rank", "Score", "x", "y"], list[list[Cell]]()
    header += [] if image.scan.marks.probabilities is None else ["Probability"]
    for rank, x, y, score, hit in image.best_marks(count):
        rows.append([rank, score, int(x), int(y)])
        if (probability := image.probability_of(rank)) is not None:
            rows[-1].append(probability)
        if image.findings:
            rows[-1].append("yes" if hit else "no")
    title, formats = (
        image.standing.title(f"Marks of {image.name}"),
        {"Score": ".2f", "x": "d", "y": "d", "Probability": ".2f"},
    )
    return Table(title, [*header, "Hit"] if image.findings else header, rows, formats=formats)


def mark_boxes(image: ScannedImage, count: int) -> list[Box]:
    marks = image.scan.marks
    sizes = np.tile(0.7 * np.array(image.scan.window), (count, 1)) if marks.sizes is None else marks.sizes
    return [Box.around(*place, *size) for place, size in zip(marks.places[:count], sizes, strict=False)]


def score_colours(score_map: np.ndarray, beside: Sequence[np.ndarray] = ()) -> tuple[np.ndarray, ColourScale]:
    """The map, smoothly enlarged, and its scale: clear up to the median score, and solid at the highest.

    Maps that are shown `beside` each other, this one among them, get one scale.
    """
    known = np.concatenate([each[np.isfinite(each)] for each in beside or [score_map]])
    low, high = (float(np.median(known)), float(known.max())) if known.size else (0.0, 1.0)
    zoom = max(1, _MAP_SIDE // max(score_map.shape))
    filled = PIL.Image.fromarray(np.fmax(score_map, low).astype(np.float32))
    smooth = filled.resize((filled.width * zoom, filled.height * zoom), PIL.Image.Resampling.BICUBIC)
    return np.asarray(smooth), ColourScale("Score", low, high if high > low else low + 1)


def scan_picture(
    source: Image, image: ScannedImage, count: int, title: str = "Marks and score map"
) -> Picture:
    shrink = min(_PICTURE_SIDE / max(source.pixels.shape), 1)
    size = round(source.pixels.shape[1] * shrink), round(source.pixels.shape[0] * shrink)
    small = np.asarray(PIL.Image.fromarray(source.pixels.astype(np.float32)).resize(size))
    picture = PIL.Image.fromarray(source.display_window().to_bytes(small)).convert("RGB")
    scores, scale = score_colours(image.scan.score_map)
    overlay = PIL.Image.fromarray(scale.overlay(scores)).resize(size)
    picture.paste(overlay.convert("RGB"), mask=overlay.getchannel("A").point(lambda alpha: alpha * 0.4))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    write = partial(pen.text, fill=MARK_COLOUR, font=font, stroke_width=2, stroke_fill="black")

    def corners(box: Box) -> list[float]:
        return [shrink * edge for edge in (box.left, box.top, box.right, box.bottom)]

    for box in image.findings:
        pen.rectangle(corners(box), outline=FINDING_COLOUR, width=2)
    for rank, box in enumerate(mark_boxes(image, count), 1):
        pen.ellipse(corners(box), outline=MARK_COLOUR, width=2)
        write((shrink * box.left, shrink * box.top), str(rank))
    standing = replace(image.standing, simulated=source.simulated)
    write((6, 4), str(standing).capitalize())
    caption = "Circles are marks, by rank. Boxes are known findings."
    return Picture(standing.title(title), np.asarray(picture), caption, scale, simulated=standing.simulated)


def sensitivity_text(curve: Froc) -> str:
    """What a detector did, for a headline."""
    interval = f" (95% CI {curve.intervals[AT_ONE][0]:.0%})" if curve.intervals else ""
    return (
        f"marked {curve.at_rates[AT_ONE][0]:.0%}{interval} of {counted(curve.findings, 'finding')} in "
        f"{counted(curve.images, 'mammogram')} at 1 false positive per image, with a mean sensitivity of "
        f"{curve.mean:.2f} from 0.25 to 4"
    )


def froc_intervals(curve: Froc, colour: int, name: str = "") -> list[Points]:
    if not curve.intervals:
        return []
    low, high = np.array([(interval.low, interval.high) for interval in curve.intervals]).T
    apart = 1.04**colour  # or else several detectors' bars would hide each other
    return [
        Points(name, np.multiply(FALSE_POSITIVE_RATES, apart), curve.at_rates, colour, low=low, high=high)
    ]


def froc_line(name: str, curve: Froc, colour: int | str, style: Style = "solid") -> Line:
    """From the left edge of the log axis to its right edge."""
    low, high = FALSE_POSITIVE_RATES[0] / 2, 2 * FALSE_POSITIVE_RATES[-1]
    shown = np.r_[True, np.diff(curve.sensitivity) > 0] & (curve.false_positives <= high)
    x, y = curve.false_positives[shown].clip(low), curve.sensitivity[shown]
    first = max(int(np.sum(x == low)) - 1, 0)
    return Line(name, np.r_[x[first:], high], np.r_[y[first:], y[-1]], colour, style, steps=True)
