"""What each hidden state of a class density stands for."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hipviewer.analyses.synthesize.realism_figures import level_name
from hipviewer.analyses.synthesize.request import SynthesisRequest
from hipviewer.analyses.synthesize.sheets import BACKGROUND, GAP, HEADING, INK
from hipviewer.analyses.synthesize.stored import STATES
from hipviewer.figures.plot import Axis, Bars, HeatMap, Picture, Plot
from hipviewer.figures.state_colours import STATE_COLOURS
from hipviewer.hip.sampling import Growth
from hipviewer.io.window import Window
from hipviewer.model.model import Model
from hipviewer.model.sample_settings import SampleSettings
from hipviewer.model.synthesis import Sampler
from hipviewer.parallel import map_chunks
from hipviewer.progress import SILENT, Progress
from hipviewer.study.result import Result

PATCHES = 12
_FINER_LEVELS = 2
"""A patch shows this many levels below its node's too, which the state also steers."""
_PATCH_SIDE, _PATCH_ROWS = 48, 4
_METHODS = (
    "Each hidden state is shown by the places in the model's own samples where its posterior is highest. "
    "Frequencies follow from the model's transition probabilities."
)
_GROUPS, _LARGE_IMAGE = 8, 1 << 20


@dataclass(frozen=True, eq=False)
class LevelStates:
    """The K states of one level.

    Attributes
    ----------
    frequency
        (K,): the share of nodes that the model gives each.
    spread
        (K,): the size of what each adds to the prediction of a node's details, with the level's as 1.
    transition
        (the coarser level's states, K).
    patches
        (K, PATCHES, side, side): 3 x 3 nodes of the model's own samples, less their mean and slope, about
        those that most probably have the state. NaN where there are too few, or beyond the image.
    """

    frequency: np.ndarray
    spread: np.ndarray
    transition: np.ndarray
    patches: np.ndarray


def run_hidden_states(request: SynthesisRequest, progress: Progress = SILENT) -> Result:
    """Show what the hidden states of one level of a class density stand for.

    Parameters
    ----------
    request
        Its first class and its `level` are shown.

    Returns
    -------
    Result
        Its `figures` are each state's typical patches, their frequencies, and the transitions to them.

    Examples
    --------
    >>> hipviewer.run_hidden_states(hipviewer.SynthesisRequest(model=hipviewer.Study().add_model(model))).kind
    'synthesize/states'
    """
    name = request.class_names[0]
    levels = state_figures(request.model.value, name, progress)
    level = min(request.level, len(levels) - 1)
    title = f"Hidden states: {request.model.name}, {name}, {level_name(level)}"
    return replace(replace(request, dataset=None).result(STATES, title, _METHODS, levels[level]), settings={})


def state_figures(model: Model, class_name: str, progress: Progress) -> list[tuple[Picture, Plot, Plot]]:
    """The patches, frequencies and transitions of each level."""
    figures = []
    for level, states in enumerate(state_atlas(model, class_name, progress)):
        subject = f"{class_name}, {level_name(level)}"
        parents, children = (tuple(map(str, range(1, count + 1))) for count in states.transition.shape)
        x, y = Axis("State", categories=children), Axis("State of the parent", categories=parents)
        frequency = Plot(
            f"Frequency: {subject}",
            x,
            Axis("Share of nodes (%)"),
            [Bars("", 100 * states.frequency)],
            simulated=model.record.simulated,
        )
        transition = Plot(
            f"Transitions: {subject}",
            x,
            y,
            [HeatMap("Probability", states.transition, (0, 1))],
            simulated=model.record.simulated,
        )
        figures.append((patches_picture(f"Typical patches: {subject}", states), frequency, transition))
    return figures


def state_atlas(model: Model, class_name: str, progress: Progress = SILENT) -> list[LevelStates]:
    """For each level of a class density, from fine to coarse."""
    sampler = Sampler(model, class_name, SampleSettings())
    density = model.densities[class_name]
    depth = len(density.tree.levels)

    def candidates(group: int) -> list[tuple[np.ndarray, np.ndarray]]:
        growth = sampler.grow_group(group)
        inference = density.infer(growth.images[0])
        return [_most_typical(growth, level, inference.posterior(level)) for level in range(depth)]

    groups = list(
        map_chunks(candidates, range(1 if np.prod(model.inputs.shape) > _LARGE_IMAGE else _GROUPS), progress)
    )
    atlas: list[LevelStates] = []
    frequency = np.ones(1)
    for level in reversed(range(depth)):
        confidence, patches = (
            np.concatenate(parts, axis=1) for parts in zip(*(g[level] for g in groups), strict=True)
        )
        best = np.argsort(-confidence, axis=1, kind="stable")[:, :PATCHES]
        parameters = density.tree.levels[level]
        frequency = frequency @ parameters.transition[0]
        power = parameters.covariance.trace(axis1=1, axis2=2) + (parameters.weights[:, :, -1] ** 2).sum(
            axis=1
        )
        chosen = np.take_along_axis(patches, best[..., None, None], axis=1)
        atlas.insert(
            0, LevelStates(frequency, np.sqrt(power / (frequency @ power)), parameters.transition[0], chosen)
        )
    return atlas


def _most_typical(growth: Growth, level: int, posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each state and sample: the highest posterior among the nodes drawn with it, and the patch there."""
    count, states, height, width = posterior.shape
    finer = min(level, _FINER_LEVELS)
    node = 2 << finer
    margins = (0, 0), (node, 2 * node), (node, 2 * node)
    padded = np.pad(growth.images[level - finer], margins, constant_values=np.nan)
    confidence = np.where(growth.states[level][:, None] == np.arange(states)[:, None, None], posterior, 0)
    has_inside = min(height, width) > 4
    if has_inside:
        confidence[..., [0, -1], :] = confidence[..., [0, -1]] = 0
    confidence = confidence.reshape(count, states, -1).swapaxes(0, 1)
    rows, columns = np.divmod(confidence.argmax(axis=2), width)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3 * node, 3 * node), axis=(1, 2))
    patches = windows[np.arange(count), node * rows, node * columns]
    patches -= np.nanmean(patches, axis=(2, 3), keepdims=True)
    # Left in, the slope of the surroundings would outshine the node.
    for axis in (0, 1) if has_inside else ():
        ramp = np.expand_dims(np.linspace(-1, 1, 3 * node), axis)
        patches -= ramp * np.nanmean(patches * ramp, axis=(2, 3), keepdims=True) / (ramp**2).mean()
    patches[confidence.max(axis=2) == 0] = np.nan
    return confidence.max(axis=2), patches


def patches_picture(title: str, states: LevelStates) -> Picture:
    """A column of patches for each state, under its number and colour."""
    count = len(states.patches)
    known = np.abs(states.patches[np.isfinite(states.patches)])
    reach = float(np.quantile(known, 0.98)) if known.any() else 1.0
    brightness = np.nan_to_num(255 * Window(-reach, reach).brightness(states.patches), nan=BACKGROUND)
    # Few states leave room to lay each one's patches two or three abreast.
    abreast = 3 if count <= 6 else 2 if count <= 11 else 1
    pitch = _PATCH_SIDE + 2
    width = abreast * pitch + 2 * GAP
    picture = Image.new(
        "RGB", (count * width + 2 * GAP, HEADING + _PATCH_ROWS * pitch + GAP), (BACKGROUND,) * 3
    )
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for state, patches in enumerate(brightness.astype(np.uint8)):
        left = state * width + 2 * GAP
        pen.text((left, 10), f"{state + 1}: {states.spread[state]:.1f}x", (INK,) * 3, font, "lm")
        pen.rectangle((left, HEADING - 6, left + abreast * pitch - 3, HEADING - 3), STATE_COLOURS[state])
        for at, patch in enumerate(patches[: abreast * _PATCH_ROWS]):
            enlarged = Image.fromarray(patch).resize((pitch - 2, pitch - 2), Image.Resampling.NEAREST)
            picture.paste(enlarged, (left + at % abreast * pitch, HEADING + at // abreast * pitch))
    caption = (
        "Typical patches of each state, from the model's own samples, under its number and relative spread. "
        f"The node is a patch's middle ninth. Greys span ±{reach:.3g} levels, with mean and slope removed."
    )
    return Picture(title, np.asarray(picture), caption)
