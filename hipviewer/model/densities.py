"""Fitting the class densities, as each preset does it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hipviewer.hip.autoregressive import AutoregressiveDensity
from hipviewer.hip.density import PAPER_STATES, PaperDensity, fit_paper_density
from hipviewer.hip.em import EmStep, Fit, Stopping
from hipviewer.hip.planned import PlannedDensity
from hipviewer.hip.planned_fit import PLANNED_STOPPING, fit_shared, sample_of_pixels
from hipviewer.hip.search import SearchStep
from hipviewer.model.images import ModelImages
from hipviewer.model.settings import TrainSettings
from hipviewer.progress import Progress
from hipviewer.spelling import name_key

ClassDensity = PaperDensity | AutoregressiveDensity | PlannedDensity
DENSITY_KINDS: dict[str, type[ClassDensity]] = {
    "paper": PaperDensity,
    "tissue": AutoregressiveDensity,
    "planned": PlannedDensity,
}
"""By the name that the model file gives them. Earlier releases fitted "tissue" for the default preset."""

MAX_PIXELS, MAX_SHARED_PIXELS = 1400 << 14, 2800 << 14
"""The default preset fits on a random sample of this size, of each class and of all, beyond which it gains little."""
_NORMAL_NAMES = {
    "normal",
    "normals",
    "negative",
    "negatives",
    "neg",
    "background",
    "healthy",
    "nomass",
    "nonmass",
}


@dataclass(frozen=True)
class ClassStep:
    """Published while the density of the class `name` is fitted."""

    name: str
    step: EmStep | SearchStep


@dataclass(frozen=True, eq=False)
class FittedDensity:
    """The density of the class `name`, how its EM went, and how many images it was fitted on."""

    name: str
    density: ClassDensity
    fit: Fit
    fitted_on: int


def is_normal(label: str) -> bool:
    """Whether a class has no lesion by its name, even if its ROIs were chosen for looking like one."""
    return name_key(label) in _NORMAL_NAMES


def fit_densities(
    images: ModelImages,
    labels: Sequence[str],
    settings: TrainSettings,
    step: float,
    progress: Progress,
    *,
    effort: float = 1.0,
) -> Iterator[FittedDensity]:
    """Each class's in turn, in the order of their names. A lower `effort` shows the predictors less."""
    names = sorted(set(labels))
    members = [[index for index, label in enumerate(labels) if label == name] for name in names]
    usual = Stopping() if settings.preset == "paper" else PLANNED_STOPPING
    stopping = usual if settings.iterations is None else Stopping(settings.iterations, None)
    if settings.preset == "paper":
        states = settings.labels_per_level or PAPER_STATES
        for number, name in enumerate(names):
            own, part = images.subset(members[number]), _for_class(name, progress.step(number, len(names)))
            fitted = fit_paper_density(
                own,
                states,
                search=settings.search,
                stopping=stopping,
                step=step,
                seed=settings.seed,
                progress=part,
            )
            yield FittedDensity(name, *fitted, len(own))
        return

    shapes, pixels = images.shapes, min(MAX_PIXELS, MAX_SHARED_PIXELS // len(names))
    members = [
        [own[at] for at in sample_of_pixels([shapes[index] for index in own], pixels, settings.seed)]
        for own in members
    ]
    chosen, shared_share = (
        images.subset(index for own in members for index in own),
        0.45 if settings.search else 0.65,
    )
    progress.report(0, "Fitting the texture of the tissue")
    shared = fit_shared(
        chosen,
        np.repeat(np.arange(len(names)), list(map(len, members))),
        without_lesions=[number for number, name in enumerate(names) if is_normal(name)],
        min_depth=len(settings.labels_per_level or ()),
        step=step,
        seed=settings.seed,
        effort=effort,
        progress=progress.part(0, shared_share),
    )
    rows: list[Mapping[str, str]] = [entry.columns for entry in chosen.entries]
    for number, name in enumerate(names):
        part = _for_class(name, progress.part(shared_share, 1).step(number, len(names)))
        density, fit = shared.density(
            number,
            rows,
            settings.labels_per_level or (),
            search=settings.search,
            stopping=stopping,
            progress=part,
        )
        yield FittedDensity(name, density, fit, len(members[number]))


def _for_class(name: str, progress: Progress) -> Progress:
    def publish(step: object) -> None:
        if isinstance(step, EmStep | SearchStep):
            progress.publish(ClassStep(name, step))

    progress.report(0, f"Fitting the density of {name}")
    return replace(progress, on_publish=publish)
