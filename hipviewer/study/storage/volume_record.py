"""How a study stores a volume: by its files, or else whole."""

import hashlib
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path

import numpy as np

from hipviewer.errors import FileError
from hipviewer.io.volume import Volume
from hipviewer.progress import Progress
from hipviewer.schema import stored_as


@stored_as("VolumeFiles", "name sources sample channel_sources channel_names")
@dataclass(frozen=True)
class VolumeFiles:
    """A volume by reference. `sample` tells it from other series in the same files."""

    name: str
    sources: tuple[Path, ...]
    sample: str
    channel_sources: tuple[tuple[Path, ...], ...] = ()
    channel_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, volume: Volume) -> "VolumeFiles":
        return cls(volume.name, volume.sources, _sample(volume), volume.channel_sources, volume.channel_names)

    def read(self, progress: Progress) -> tuple[Volume, bool]:
        """The volume, and whether it still has the voxels and the place that it had when it was saved."""
        from hipviewer.io.channels import stack_channels
        from hipviewer.io.reopen import readings

        if not all(self.channel_sources):
            raise FileError(
                self.sources[0], "was joined with a sequence of no file, which the study did not keep."
            )
        of_each = [readings(files, progress) for files in self.channel_sources or [self.sources]]
        volumes = map(stack_channels, product(*of_each)) if self.channel_sources else of_each[0]
        first = next(volumes)
        same = next((each for each in chain([first], volumes) if _sample(each) == self.sample), None)
        volume = replace(same or first, name=self.name)
        if same and self.channel_names:
            volume = replace(volume, channel_names=self.channel_names)
        return volume, same is not None


def check_volume(volume: Volume) -> Volume:
    """Raises ValueError unless the parts of a stored volume fit together."""
    voxels, affine, padding = volume.voxels, volume.affine, volume.padding
    if voxels.ndim not in (3, 4) or not voxels.size or voxels.dtype.kind not in "biuf":
        raise ValueError("not a volume")
    if affine.shape != (4, 4) or not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise ValueError("not an affine")
    if padding is not None and (padding.shape != voxels.shape[:3] or padding.dtype != bool):
        raise ValueError("padding of another shape")
    return volume


def _sample(volume: Volume) -> str:
    digest = hashlib.sha256(volume.voxels[::7, ::7].tobytes() + volume.affine.round(2).tobytes())
    return digest.hexdigest()[:16]
