"""Scanning one mammogram with a model that was trained on whole ones."""

import numpy as np

from hipviewer.datasets.views import View
from hipviewer.detection.patch import to_patch
from hipviewer.detection.scan import Scan
from hipviewer.errors import HipviewerError
from hipviewer.io.header import IMPLANT
from hipviewer.io.image import Image
from hipviewer.model.depth import Depth
from hipviewer.model.detection import log_odds
from hipviewer.model.inputs import ImageFacts
from hipviewer.model.model import Model
from hipviewer.model.whole.choice import SPECIAL_VIEWS
from hipviewer.model.whole.prepared import PreparedMammogram

_INVERTED = "Mammograms with dense tissue dark were inverted."
_IMPLANT = (
    "Some mammograms have an implant. It can hide masses, and draw false marks to its edge, so their probabilities "
    "are not calibrated. Prefer implant-displaced views."
)


def scan_whole(model: Model, image: Image, facts: ImageFacts, view: View) -> tuple[Scan, tuple[str, ...]]:
    """What `scan_image` returns."""
    whole, detector = model.whole_image, model.detector
    assert whole is not None and detector is not None and model.positive is not None
    if view.special != whole.special_view and {view.special, whole.special_view} != {"", IMPLANT}:
        raise HipviewerError(
            f"is {SPECIAL_VIEWS[view.special]}, and the model was trained on none, so its marks would mislead. "
            "Scan it with a model that was trained on such images."
        )
    notes = model.inputs.check_mammogram(facts)
    prepared, positive = PreparedMammogram.of(image), model.classes.index(model.positive)
    black, white = Depth.choose([facts.grey]).range

    def roi_log_odds(places: np.ndarray) -> np.ndarray:
        windows = (
            each.pixels if each.padding is None else np.where(each.padding, np.nan, each.pixels)
            for each in prepared.windows(places)
        )
        patches = np.array([to_patch(pixels, model.inputs.shape, black, white) for pixels in windows])
        return log_odds(detector.evidence(patches), positive)

    scan = whole.scan(prepared.breast, prepared.image.pixels.shape, view, roi_log_odds)
    if prepared.breast.inverted:
        notes += (_INVERTED,)
    if (prepared.breast.has_implant or view.special == IMPLANT) and whole.special_view != IMPLANT:
        notes += (_IMPLANT,)
    down, across = np.divide(image.pixels.shape, prepared.image.pixels.shape).tolist()
    return scan.scaled(across, down), notes
