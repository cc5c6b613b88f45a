"""A 3-D image on a regular grid, as every reader returns it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hipviewer.io.window import Window
from hipviewer.schema import stored_as


@stored_as(
    "Volume",
    "voxels affine name oriented padding sources notes simulated resampled window calibrated modality "
    "frame_of_reference frames acquired nifti_forms channel_names channel_sources",
)
@dataclass(frozen=True, eq=False)
class Volume:
    """One volume.

    Attributes
    ----------
    voxels
        (i, j, k), or (i, j, k, channels). Readers leave them in the file's order, in which i varies fastest.
    affine
        (4, 4): from an index into `voxels` to millimetres towards the patient's right, anterior and superior.
        Its axes need not be at right angles: a tilted gantry gives a shear.
    oriented
        False where the file gives no patient directions, so that no L or R may be shown.
    padding
        (i, j, k), true where a voxel is not part of the image; or None.
    sources
        The files that it was read from; for a DICOM series, in order of k.
    notes
        What the user should be told, such as that a gap was interpolated.
    resampled
        True where slices were interpolated, so that k no longer counts the sources' slices.
    window
        How the file asks to be displayed; or None.
    calibrated
        False where the file gives no voxel size, so that lengths and volumes are not in millimetres.
    modality, frame_of_reference
        DICOM's; empty for other formats. The modalities of several sequences are joined by backslashes.
    frames
        For each acquired slice of a DICOM series, the index of its file in `sources`, and its frame there.
    acquired
        Where along k the acquired slices lie, if the volume has others between them.
    nifti_forms
        The geometry of a NIfTI source as its header gives it, which exports copy.
    channel_names, channel_sources
        The name and the files of each sequence, where the channels come from several.
    """

    voxels: np.ndarray
    affine: np.ndarray
    name: str = ""
    oriented: bool = True
    padding: np.ndarray | None = None
    sources: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    simulated: bool = False
    resampled: bool = False
    window: Window | None = None
    calibrated: bool = True
    modality: str = ""
    frame_of_reference: str = ""
    frames: tuple[tuple[int, int], ...] = ()
    acquired: tuple[float, ...] = ()
    nifti_forms: tuple[float, ...] = ()
    channel_names: tuple[str, ...] = ()
    channel_sources: tuple[tuple[Path, ...], ...] = ()

    @property
    def spacing(self) -> np.ndarray:
        """(3,): millimetres between voxels along i, j and k."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_millilitres(self) -> float:
        """NaN where the file gives no voxel size. The determinant is right for a tilted gantry too."""
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000 if self.calibrated else np.nan

    @property
    def sequence_sources(self) -> tuple[tuple[Path, ...], ...]:
        """The files of each sequence, even if there is only one. A sequence that was made in memory has none."""
        return self.channel_sources or (self.sources,)

    @property
    def channels(self) -> list[np.ndarray]:
        """An (i, j, k) view of each channel."""
        return [self.voxels] if self.voxels.ndim == 3 else list(np.moveaxis(self.voxels, 3, 0))
