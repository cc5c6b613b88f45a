"""A reader study on disk: its plan, and the images as readers see them. docs/commands.md lists its files."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from hipviewer.analyses.evaluate.readers.settings import PAIR, ReaderStudySettings
from hipviewer.datasets.dataset import Box
from hipviewer.errors import FileError
from hipviewer.files import write_bytes
from hipviewer.io.image import GreyScale, Image
from hipviewer.io.window import Window
from hipviewer.io.zipped_arrays import DamagedArchive, read_zipped, zipped_bytes
from hipviewer.schema import stored_as
from hipviewer.serialization import from_tree, to_tree
from hipviewer.study.reading_folder import PLAN_FILE

VERSION = 1
_MAX_IMAGE_BYTES = 4 << 30


@stored_as("ReadImage", "scale spacing window intent depth_declared bit_depth patient mammogram synthetic")
@dataclass(frozen=True)
class ImageRecord:
    """What goes with an image's pixels. The last four are for a model that scores it, and are never shown.

    `mammogram` is the fingerprint of the one that a ROI was cut from.
    """

    scale: GreyScale
    spacing: tuple[float, float] | None
    window: Window
    intent: str = ""
    depth_declared: bool = False
    bit_depth: int | None = None
    patient: str = ""
    mammogram: str = ""
    synthetic: bool = False


@stored_as("Prompt", "box text")
@dataclass(frozen=True)
class Prompt:
    """A model's mark, as a reader is shown it."""

    box: Box
    text: str = ""


@stored_as("Showing", "image marks")
@dataclass(frozen=True)
class Showing:
    """`image` is an index into the plan's. `marks` is None where the reader has no help from the model."""

    image: int
    marks: tuple[Prompt, ...] | None = None


@stored_as("Trial", "treatment case patient truth shown")
@dataclass(frozen=True)
class Trial:
    """One question to answer, on one image or on a pair.

    `patient` numbers the cases that belong together. Of a pair, `truth` is 0 if the target is on the left.
    """

    treatment: str
    case: str
    patient: int
    truth: int | None
    shown: tuple[Showing, ...]


@stored_as(
    "ReadingPlan",
    "name question points positive settings images trials orders second_pass methods command notes simulated",
)
@dataclass(frozen=True, eq=False)
class ReadingPlan:
    """All that was decided before anyone read.

    Attributes
    ----------
    points
        The answers that are offered, which are rated 1, 2, ... Empty for a rating from 0 to 100.
    positive
        The class that readers look for. Empty where they tell conditions apart, or there is no truth.
    orders
        For each reader, the indices of the `trials` in the order of reading.
    second_pass
        The place in each order from which the cases come again under their other condition; or 0.
    """

    name: str
    question: str
    points: tuple[str, ...]
    positive: str
    settings: ReaderStudySettings
    images: tuple[ImageRecord, ...]
    trials: tuple[Trial, ...]
    orders: dict[str, tuple[int, ...]]
    second_pass: int
    methods: str
    command: tuple[tuple[str, ...], ...]
    notes: tuple[str, ...] = ()
    simulated: bool = False

    @property
    def is_paired(self) -> bool:
        return self.settings.answer == PAIR


@dataclass(frozen=True, eq=False)
class ReaderStudy:
    """A `folder` with a `plan`, its images and the readers' answers. It needs no other file, and may be moved."""

    folder: Path
    plan: ReadingPlan

    def image(self, index: int) -> Image:
        """It says that it is simulated only if all do, or that would give a synthetic one away."""
        path, record = image_path(self.folder, index), self.plan.images[index]
        try:
            arrays, _ = read_zipped(path, _MAX_IMAGE_BYTES)
            pixels = arrays["pixels"]
        except (DamagedArchive, KeyError) as error:
            raise FileError(path, "is damaged. Copy the reader study's folder again.") from error
        return Image(
            pixels,
            record.scale,
            record.spacing,
            arrays.get("padding"),
            simulated=self.plan.simulated,
            window=record.window,
            intent=record.intent,
            depth_declared=record.depth_declared,
        )


def image_path(folder: Path, index: int) -> Path:
    return folder / "images" / f"{index}.npz"


def write_image(path: Path, image: Image) -> None:
    """Unpacked, so that a compressed image is no smaller on disk, and no quicker to appear, than its original."""
    arrays = {"pixels": image.pixels} | ({} if image.padding is None else {"padding": image.padding})
    write_bytes(path, zipped_bytes(arrays), sync=False)


def write_plan(folder: Path, plan: ReadingPlan) -> None:
    text = json.dumps({"version": VERSION, **to_tree(plan, tagged=False)})
    write_bytes(folder / PLAN_FILE, text.encode(), overwrite=True)


def open_reader_study(path: str | Path) -> ReaderStudy:
    """Open a reader study, to read in it or to analyse it.

    Parameters
    ----------
    path
        Its folder, or the reader-study.json there.

    Returns
    -------
    ReaderStudy

    Examples
    --------
    >>> request = hipviewer.ReaderStudyRequest(dataset=hipviewer.Study().add_dataset(dataset), folder="reading")
    >>> prepared = hipviewer.prepare_reader_study(request)
    >>> hipviewer.open_reader_study("reading").plan.question
    'Does this image show a mass?'
    """
    path = Path(path)
    folder = path.parent if path.name == PLAN_FILE else path
    try:
        tree = dict(json.loads((folder / PLAN_FILE).read_bytes()))
        if tree.pop("version") != VERSION:
            raise FileError(folder, "is a reader study of a later release. Update hipviewer.")
        plan: ReadingPlan = from_tree(ReadingPlan, tree)
        _check(plan)
    except OSError as error:
        reason = f"holds no reader study that can be read ({error.strerror}). If it has moved, open it again."
        raise FileError(folder, reason) from error
    except (ValueError, KeyError, TypeError) as error:
        raise FileError(folder / PLAN_FILE, f"is damaged ({error}). Copy the folder again.") from error
    return ReaderStudy(folder, replace(plan, settings=replace(plan.settings, readers=tuple(plan.orders))))


def _check(plan: ReadingPlan) -> None:
    if any(sorted(order) != list(range(len(plan.trials))) for order in plan.orders.values()):
        raise ValueError("a reader's order is not of every case")
    if any(not 0 <= each.image < len(plan.images) for trial in plan.trials for each in trial.shown):
        raise ValueError("a case has no image")
