"""One place of one real image, drawn anew: the original, the result, their difference and their scores."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hipviewer.analyses.synthesize.places import usual_width
from hipviewer.analyses.synthesize.sheets import contact_sheet
from hipviewer.analyses.synthesize.stored import ALTERATION
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.privacy.paths import without_names
from hipviewer.datasets.rois import read_source
from hipviewer.errors import FileError, HipviewerError, concerning
from hipviewer.figures.colour_scale import DIVERGING, ColourScale
from hipviewer.figures.plot import Cell, Picture, Table
from hipviewer.files import check_outputs
from hipviewer.io.image import Image, with_dark_padding
from hipviewer.io.mask import read_mask
from hipviewer.io.window import Window
from hipviewer.io.write import write_png
from hipviewer.model.inpainting import Alteration, Inpainter
from hipviewer.model.model import Model
from hipviewer.model.orders import order_choices
from hipviewer.model.sample_settings import SampleSettings
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cite
from hipviewer.study.commands import Commands, output_name
from hipviewer.study.result import Result
from hipviewer.study.state import Item, fingerprints
from hipviewer.version import __version__

METHODS = (
    f"The place was drawn anew from the class's hierarchical image probability model {cite('Spence et al., 2001')}, "
    "from coarse to fine, with the texture and strands of its surroundings, and joined to them by kriging at each "
    "level. No pixel outside it was changed."
)
_PICTURE_SIDE = 384


@dataclass(frozen=True, kw_only=True)
class AlterationRequest:
    """A place of a real image to draw anew.

    Parameters
    ----------
    model, roi, dataset
        The whole image that holds `roi` is altered. `dataset` is the study's item that it belongs to, if any.
    place
        A circle: x and y in pixels, and its width in mm, or in pixels if the model knows no pixel size.
        Without a width, it suits the diameter that is ordered, or else the model's ROIs.
    mask
        Or else an image whose marked pixels are the place.
    label, settings
        The class to draw it as; the seed, and what is ordered.

    Examples
    --------
    >>> item = hipviewer.Study().add_model(model)
    >>> request = hipviewer.AlterationRequest(model=item, roi=dataset.rois[0], place=(32, 32, 9), label="mass")
    >>> hipviewer.run_alteration(request).figures[0].header[:2]
    ['Score before', 'Score after']
    """

    model: Item[Model]
    roi: Roi
    dataset: Item[Dataset] | None = None
    place: tuple[float, ...] | None = None
    mask: Path | None = None
    label: str
    settings: SampleSettings = field(default_factory=SampleSettings)


@dataclass(frozen=True, eq=False)
class Altered:
    """What a request gave. Scores are the model's, about the place; None for a model of one class."""

    request: AlterationRequest
    original: Image
    alteration: Alteration
    before: float | None
    after: float | None
    notes: tuple[str, ...]

    def difference(self, part: tuple[slice, slice] = np.s_[:, :]) -> tuple[np.ndarray, ColourScale]:
        """The result less the original, and a scale for it."""
        altered, original, inside = (
            self.alteration.image.pixels,
            self.original.pixels,
            self.alteration.box.slices,
        )
        reach = float(np.nanmax(np.abs(altered[inside].astype(float) - original[inside]))) or 1.0
        scale = ColourScale("Altered less original (grey levels)", -reach, reach, DIVERGING)
        return altered[part].astype(np.float32) - original[part], scale

    def record(self) -> dict[str, object]:
        """For `--json`."""
        alteration, model = self.alteration, self.request.model.value
        return {
            "altered": True,
            "label": model.class_named(self.request.label),
            "score_before": self.before,
            "score_after": self.after,
            "box": alteration.box.edges,
            "lesion_box": alteration.lesion_box and alteration.lesion_box.edges,
            "diameter": alteration.diameter,
            "unit": order_choices(model, self.request.label).unit,
            "contrast": alteration.contrast,
            "notes": self.notes,
        }

    def table(self) -> Table:
        alteration, model = self.alteration, self.request.model.value
        header = [
            "Score before",
            "Score after",
            f"Diameter ({order_choices(model, self.request.label).unit})",
            "Contrast",
        ]
        row: list[Cell] = [self.before, self.after, alteration.diameter, alteration.contrast]
        caption = (
            f"Scores are log odds of {model.positive}."
            if model.positive
            else "A model of one class has no score."
        )
        formats = dict(zip(header, ["+.2f", "+.2f", ".3g", ".3g"], strict=True))
        return Table(
            f"Altered: drawn anew as {model.class_named(self.request.label)}", header, [row], caption, formats
        )

    def pictures(self) -> list[Picture]:
        box = self.alteration.box
        seen = (
            Box.around(*box.centre, 2 * box.width, 2 * box.height).within(self.original.pixels.shape) or box
        )
        before, after = self.original.pixels[seen.slices], self.alteration.image.pixels[seen.slices]
        both = np.nan_to_num(np.stack([before, after])).astype(float)
        margin = np.ptp(both) / 4 or 1.0  # a window that fits tightly would exaggerate the grain
        sheet = contact_sheet(
            "The original and the altered image",
            {"Original (left) and ALTERED (right)": [_enlarged(before), _enlarged(after)]},
            Window(both.min() - margin, both.max() + margin),
            columns=2,
        )
        difference, scale = self.difference(seen.slices)
        colours = scale.overlay(difference)
        shown = (colours[..., :3] * (colours[..., 3:] / 255)).astype(np.uint8)
        return [
            sheet,
            Picture("Their difference", _enlarged(shown), scale=scale),
        ]

    def result(self) -> Result:
        request, model, roi = self.request, self.request.model, self.request.roi
        commands, label = Commands(model), model.value.class_named(request.label)
        where = ["--region", str(request.mask)]
        if request.place:
            where = ["--at", "{:g},{:g}".format(*request.place[:2]), "--width", f"{request.place[2]:g}"]
        line = [
            "inpaint",
            commands.model(model),
            str(roi.path),
            *where,
            "--label",
            label,
            *request.settings.options(),
        ]
        for option, value in (
            ("--pixel-size", roi.spacing),
            ("--bit-depth", roi.bit_depth),
            ("--frame", roi.frame),
        ):
            line += [option, f"{value:g}"] if value else []
        return Result(
            kind=ALTERATION,
            title=f"Altered: {roi.file} as {label}",
            inputs=fingerprints(model, request.dataset),
            settings=request.settings.report_lines() | {"Place": " ".join(where[1::2]), "Drawn as": label},
            methods=f"{METHODS} The model was “{model.name}”.",
            commands=commands.lines([*line, "-o", output_name("altered", ".png")]),
            figures=[self.table(), *self.pictures()],
            simulated=model.simulated or self.original.simulated,
        )


def _enlarged(pixels: np.ndarray) -> np.ndarray:
    zoom = max(1, _PICTURE_SIDE // max(pixels.shape[:2]))
    return pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)


def alter(request: AlterationRequest, inpainter: Inpainter | None = None) -> Altered:
    """`inpainter` is that of the request's image, where one is at hand."""
    model = request.model.value
    with concerning(request.roi.file):
        inpainter = inpainter or Inpainter(model, read_source(request.roi))
        if (request.place is None) == (request.mask is None):
            raise HipviewerError("Mark the place either by its centre and width, or by a mask.")
        if request.place and len(request.place) == 2:
            width = usual_width(inpainter, request.settings.diameter)
            request = replace(request, place=(*request.place, width))
        region = inpainter.disc(*request.place) if request.place else read_mask(Path(str(request.mask)))
        label = model.class_named(request.label)
        alteration = inpainter.alter(region, label, request.settings)
    before, after = (inpainter.score(image, alteration.box) for image in (inpainter.image, alteration.image))
    return Altered(request, inpainter.image, alteration, before, after, inpainter.notes)


def run_alteration(request: AlterationRequest, progress: Progress = SILENT) -> Result:
    """Draw a place of a real image anew, and score it before and after.

    Parameters
    ----------
    request
        The image, the place and the class.

    Returns
    -------
    Result
        Its `figures` are the scores, the original beside the result, and their difference.

    Examples
    --------
    >>> item = hipviewer.Study().add_model(model)
    >>> request = hipviewer.AlterationRequest(model=item, roi=dataset.rois[0], place=(32, 32, 9), label="normal")
    >>> hipviewer.run_alteration(request).kind
    'synthesize/alteration'
    """
    return alter(request).result()


def check_altered_output(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise FileError(path, "names no format that marks an image as altered. End the name in .png.")
    check_outputs([path])


def write_altered(path: Path, alteration: Alteration, label: str, settings: SampleSettings) -> None:
    """As a PNG whose text says what was done. hipviewer opens it as simulated."""
    image, box = alteration.image, " ".join(f"{edge:g}" for edge in alteration.box.edges)
    text = {
        "Synthetic": "ALTERED: a part of this image was drawn by a statistical model. It is not a real case.",
        "Altered": f"Drawn anew as {without_names(label)} within left, top, right, bottom {box} ({settings}).",
        "Software": f"hipviewer {__version__}",
    }
    write_png(
        path,
        with_dark_padding(image.pixels, image.padding),
        text,
        scale=image.scale,
        spacing=image.spacing,
        simulated=True,
        intent=image.intent,
        depth_declared=image.depth_declared,
    )
