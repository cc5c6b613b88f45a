"""One mammogram, made ready for training or for scanning."""

from dataclasses import dataclass, replace

import numpy as np

from hipviewer.detection.scan import check_is_whole
from hipviewer.detection.whole.breast import PIXEL_SIZE, WINDOW, Breast, find_breast
from hipviewer.errors import SettingNeeded
from hipviewer.imaging import resample
from hipviewer.io.image import Image

MAX_MAMMOGRAM_MILLIMETRES = 500
"""The largest cassettes are 430 mm long."""


@dataclass(frozen=True, eq=False)
class PreparedMammogram:
    """`image` is at `PIXEL_SIZE`, with dense tissue bright."""

    image: Image
    breast: Breast

    @classmethod
    def of(cls, source: Image, breast: Breast | None = None) -> "PreparedMammogram":
        """Give the `breast` where it has been found before."""
        check_is_whole(resample.shape_at(source.pixels.shape, source.spacing, PIXEL_SIZE), (WINDOW, WINDOW))
        if source.pixels.dtype.kind == "f" and (absent := ~np.isfinite(source.pixels)).any():
            source = replace(source, padding=absent if source.padding is None else absent | source.padding)
        image = resample.to_pixel_size(source, PIXEL_SIZE)
        breast = breast or find_breast(image)
        if breast.inverted:
            values = image.pixels if image.padding is None else image.pixels[~image.padding]
            image = replace(image, pixels=values.max() - (image.pixels - values.min()))
        return cls(image, breast)

    def windows(self, places: np.ndarray) -> list[Image]:
        """The ROI about each of `places` (n, 2) of the image."""
        return [resample.extract_patch(self.image, (WINDOW, WINDOW), (x, y)) for x, y in places.tolist()]


def check_length(image: Image) -> None:
    length = max(np.multiply(image.pixels.shape, image.spacing or 0))
    if image.spacing and length > MAX_MAMMOGRAM_MILLIMETRES:
        raise SettingNeeded(
            "pixel_size",
            f"At {max(image.spacing):g} mm a pixel, this mammogram would measure {length:,.0f} mm. Give the "
            "mammograms' true pixel size.",
        )
