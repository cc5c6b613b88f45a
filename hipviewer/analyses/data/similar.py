"""The ROIs that are most like one."""

from dataclasses import dataclass, field

import numpy as np

from hipviewer.analyses.data.embedding import KnownEmbedding, embed
from hipviewer.analyses.data.roi_table import DISTANCE, RoiTable, pixel_keys
from hipviewer.analyses.data.stored import SIMILAR, Likeness
from hipviewer.datasets.dataset import Dataset
from hipviewer.errors import HipviewerError, concerning
from hipviewer.figures.plot import Table, marked
from hipviewer.progress import SILENT, Progress
from hipviewer.references import cite
from hipviewer.study.commands import Commands
from hipviewer.study.result import Result
from hipviewer.study.state import ANY_STATE, Item, roi_key


@dataclass(frozen=True, kw_only=True)
class SimilarRequest:
    """What `find_similar` is to do. `roi` is an index into the data set. `known` makes a second search instant."""

    dataset: Item[Dataset]
    roi: int
    count: int = 20
    known: KnownEmbedding = field(default_factory=dict)


def find_similar(request: SimilarRequest, progress: Progress = SILENT) -> Result[Likeness]:
    """Order a data set by likeness to one of its ROIs, as the Data page and `hipviewer similar` do.

    Parameters
    ----------
    request
        The data set and the ROI. Neither labels nor a model are needed.

    Returns
    -------
    Result
        Its figure lists the `count` nearest.

    Examples
    --------
    >>> request = hipviewer.SimilarRequest(dataset=hipviewer.Study().add_dataset(dataset), roi=3, count=5)
    >>> len(hipviewer.find_similar(request).figures[0].rows)
    5
    """
    item, rois = request.dataset, request.dataset.value.rois
    if not 0 <= request.roi < len(rois):
        raise HipviewerError(f"There is no ROI {request.roi}. Choose one from 0 to {len(rois) - 1:,}.")
    # Excluded ones too, so that excluding what was found does not start the work again.
    with concerning(item.value.source):
        space, chosen = embed(item, rois, progress, request.known), rois[request.roi]
    if request.roi not in space.readable:
        raise HipviewerError(f"{chosen.file} cannot be read, so nothing is like it.")
    offsets = space.points - space.points[np.searchsorted(space.readable, request.roi)]
    usual = max(np.sqrt(2 * space.points.var(axis=0).sum()), 1e-12)
    keys = pixel_keys(item, (rois[index] for index in space.readable))
    details = Likeness(keys, chosen.file, np.sqrt(np.einsum("ij,ij->i", offsets, offsets)) / usual)
    table, header, commands = RoiTable.of(item, [details]), ["File", "Label", DISTANCE], Commands(item)
    rows = [
        [table.columns[title](index) for title in header]
        for index in nearest(table, request.roi, request.count)
    ]
    simulated = item.simulated or space.simulated
    title = marked(f"ROIs most like {chosen.file}", simulated)
    return Result(
        kind=SIMILAR,
        title=f"Similar ROIs: {item.name}",
        inputs={item.id: ANY_STATE},
        methods=(
            f"The ROIs of “{item.name}” were ordered by their distance from one of them, in standardised HIP features "
            f"{cite('Spence et al., 2001')} in which differences of tone, sharpness and orientation count little."
        ),
        commands=commands.lines(["similar", commands.dataset(item), roi_key(chosen)]),
        figures=[Table(title, header, rows, "Two ROIs at random are about 1 apart.", {DISTANCE: ".3f"})],
        details=details,
        simulated=simulated,
        in_report=False,
    )


def nearest(table: RoiTable, roi: int, count: int) -> list[int]:
    others = [
        index for index in range(len(table.dataset.rois)) if index != roi and table.text(DISTANCE, index)
    ]
    return table.sorted(others, DISTANCE)[:count]


def index_of(dataset: Dataset, name: str) -> int:
    """Of the ROI that `name` gives the file of, with or without its folders, or else its `roi_key`."""
    name = name.replace("\\", "/")
    exact = [index for index, roi in enumerate(dataset.rois) if name in (roi_key(roi), roi.file)]
    found = exact or [
        index
        for index, roi in enumerate(dataset.rois)
        if roi.file.endswith(f"/{name}") or name.endswith(f"/{roi.file}") or roi.path.stem == name
    ]
    if len(keys := list(dict.fromkeys(roi_key(dataset.rois[index]) for index in found))) != 1:
        remedy = (
            f"Name one of them, such as '{keys[0]}'." if keys else "Name it as the data set's table does."
        )
        raise HipviewerError(
            f"“{dataset.name}” has {'several ROIs' if keys else 'no ROI'} in '{name}'. {remedy}"
        )
    return found[0]
