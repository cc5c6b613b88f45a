"""Where in a data set lesions can be put: in ROIs that hold none, or in a breast away from its findings."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hipviewer.analyses.held_out import unseen_indices
from hipviewer.datasets.dataset import Box, Dataset, Roi
from hipviewer.datasets.rois import locate
from hipviewer.errors import HipviewerError
from hipviewer.hip.inpainting import USUAL_FILL
from hipviewer.model.densities import is_normal
from hipviewer.model.inpainting import BadPlace, Inpainter
from hipviewer.model.model import Model
from hipviewer.model.orders import order_choices
from hipviewer.stats.classes import class_key
from hipviewer.study.state import Item

_USUAL_WIDTH = 0.7
"""Of the model's ROIs."""
_GRID = 300
"""Places in a mammogram are sought on a grid of about this many steps along it."""


@dataclass(frozen=True)
class HostImage:
    """An image to alter, by one of its rows, and those of its rows that are real findings."""

    roi: Roi
    findings: tuple[Roi, ...]


def host_images(model: Item[Model], dataset: Item[Dataset], random: np.random.Generator) -> list[HostImage]:
    """Of patients whom the model has not seen if there are any, shuffled, and those without a finding first."""
    classes = model.value.classes
    lesions = {class_key(name) for name in classes if order_choices(model.value, name).diameter}
    # A label that the model does not know, such as "calcification", may name a lesion too.
    clear = {"", *map(class_key, classes)} - lesions
    by_image: dict[object, list[Roi]] = defaultdict(list)
    for roi in dataset.value.rois:
        by_image[roi.path, roi.frame].append(roi)
    unseen = dict.fromkeys(
        (roi.path, roi.frame) for roi in dataset.value.subset(unseen_indices(model, dataset)).rois
    )
    hosts = []
    for rois in map(by_image.__getitem__, unseen):
        has_lesion = [roi for roi in rois if class_key(roi.label) not in clear and not is_normal(roi.label)]
        # A lesion whose place is not given might be anywhere.
        if all(roi.is_finding for roi in has_lesion):
            hosts.append(HostImage(rois[0], tuple(roi for roi in rois if roi.is_finding)))
    if not hosts:
        raise HipviewerError(
            f"“{dataset.name}” has no normal ROI, and no mammogram whose findings are marked, to put a lesion into. "
            "Choose a data set that has."
        )
    return sorted(
        (hosts[index] for index in random.permutation(len(hosts))), key=lambda host: bool(host.findings)
    )


def first_place(inpainter: Inpainter, roi: Roi) -> tuple[float, float, float]:
    """A circle to start from, as x, y and width: over a finding, or else in the middle of the ROI or the breast."""
    shape = inpainter.image.pixels.shape
    if box := locate(roi, shape):
        x, y = box.centre
        return round(x), round(y), round(1.2 * max(box.width, box.height) / inpainter.pixels_per_unit, 1)
    step = max(1, max(shape) // _GRID)
    y, x = ndimage.center_of_mass(inpainter.breast[::step, ::step]) if inpainter.breast.any() else (0, 0)
    return round(step * (x + 0.5)), round(step * (y + 0.5)), usual_width(inpainter)


def usual_width(inpainter: Inpainter, diameter: float | None = None) -> float:
    """Of a place: one that suits a mass of `diameter`, or else the model's ROIs, and that fits in the image."""
    inputs, side = inpainter.model.inputs, min(inpainter.image.pixels.shape) / inpainter.pixels_per_unit
    if diameter:
        return round(min(diameter / USUAL_FILL, 0.98 * side), 1)
    return round(min(_USUAL_WIDTH * min(inputs.shape) * (inputs.pixel_size or 1), 0.8 * side), 1)


def choose_place(
    inpainter: Inpainter, host: HostImage, width: float, random: np.random.Generator
) -> np.ndarray:
    """A round region of `width`: the centre of a ROI, or anywhere well inside a breast and clear of its findings."""
    shape = inpainter.image.pixels.shape
    if not inpainter.is_mammogram and not host.findings:
        return inpainter.disc(shape[1] / 2, shape[0] / 2, width)
    step = max(1, max(shape) // _GRID)
    allowed = inpainter.breast[::step, ::step].copy()
    for finding in host.findings:
        box = locate(finding, shape) or Box(0, 0, 0, 0)
        allowed[box.scaled(1 / step, 1 / step).slices] = False
    depths = step * ndimage.distance_transform_edt(np.pad(allowed, 1))[1:-1, 1:-1]
    places = np.argwhere(depths > 0.8 * width * inpainter.pixels_per_unit + 2 * step)
    if not len(places):
        raise BadPlace("The breast has no room for a place of that size away from its skin and its findings.")
    y, x = (step * places[random.integers(len(places))]).tolist()
    return inpainter.disc(x, y, width)
