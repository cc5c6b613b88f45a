"""The picture of a segmentation."""

import numpy as np

from hipviewer.figures.plot import Picture, marked
from hipviewer.scene.display import Display
from hipviewer.scene.overlay import slice_pixels
from hipviewer.scene.slicing import PLANES

_PICTURE_SIDE = 320


def slices_figure(display: Display) -> Picture:
    """The three slices through the crosshair side by side, in true proportion and on one scale."""
    from PIL import Image

    slicings = [display.slicing(plane) for plane in PLANES]
    slices = [slice_pixels(display, slicing)[..., :3] for slicing in slicings]
    sizes = [np.array(pixels.shape[1::-1]) for pixels in slices]
    longest = max((abs(each.to_screen) @ size).max() for each, size in zip(slicings, sizes, strict=True))
    tiles = []
    for slicing, pixels, size in zip(slicings, slices, sizes, strict=True):
        to_slice = np.linalg.inv(slicing.to_screen) * longest / _PICTURE_SIDE
        offset = size / 2 - to_slice.sum(axis=1) * _PICTURE_SIDE / 2
        terms = np.column_stack([to_slice, offset]).ravel().tolist()
        tiles.append(Image.fromarray(pixels).transform((_PICTURE_SIDE,) * 2, Image.Transform.AFFINE, terms))
    caption = "Axial, coronal and sagittal. The patient's right, and in the last their front, is on the left."
    title = marked("Slices", display.volume.simulated)
    return Picture(
        title,
        np.hstack([np.asarray(tile) for tile in tiles]),
        caption if display.volume.oriented else "",
        simulated=display.volume.simulated,
    )
