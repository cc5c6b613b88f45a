"""Drawing a hole anew, given everything around it.

The surroundings give the plan its texture, its backdrop and the strands that cross the hole. The tissue is then
drawn level by level. After each, what the draw missed of the real pixels around the hole is carried into it by
kriging. For a Gaussian field that is exactly a conditional draw (Matheron's rule); here it is close to one.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy import ndimage

from hipviewer.hip.autoregressive import WhiteningFilter
from hipviewer.hip.guides import guides_of
from hipviewer.hip.kriging import Kriging
from hipviewer.hip.planned import PlannedDensity
from hipviewer.hip.plans.backdrop import Backdrop, find_backdrop
from hipviewer.hip.plans.description import describe
from hipviewer.hip.plans.finding import measure_tissue
from hipviewer.hip.plans.plan import ANGLES, SURROUND, Lesion, Plan, centre_of, draw_strands
from hipviewer.hip.plans.prior import Given, PlanPrior
from hipviewer.hip.plans.strand_finding import find_strands
from hipviewer.hip.plans.tone import find_tone
from hipviewer.hip.plans.traits import Trait, trait_count
from hipviewer.hip.pyramid import analyse, synthesise
from hipviewer.hip.sampling import draw_states, level_shapes
from hipviewer.kernels.plans import strands as fields
from hipviewer.kernels.plans.texture import AXIAL, ENERGY, GRAIN, MEASURES, RADIAL

MAX_FILL = 0.8
"""The largest diameter of a lesion, as a share of that of the largest circle in the hole."""
USUAL_FILL = 0.68
_USUAL_ROUGHNESS, _MAX_SCORE = 0.35, 2.0
_FADE, _SPICULE_FADE = 10, 4
"""The pixels over which new strands fade out towards the rim. About a lesion they have less room."""
_LOST_CONTRAST = 0.1
"""Kriging leaves redrawn tissue so much flatter than what was there."""
_AGAINST_RIM = 0.05
"""It also favours lines along the rim, which this much radial texture offsets."""
_UNKNOWN_SHARE = 0.65
"""A coarse pixel is drawn if so much of it is in the hole."""
_FROM_SURROUNDINGS = (
    Trait.BRIGHTNESS,
    Trait.DIRECTION,
    Trait.COHERENCE,
    Trait.VESSEL_HEIGHT,
    Trait.VESSEL_SCATTER,
    Trait.VESSEL_WIDTH,
)


@dataclass(frozen=True, eq=False)
class Inpainted:
    """The `image`, which outside the hole is as it was given, and the `lesion` that was put in, if any."""

    image: np.ndarray
    lesion: Lesion | None


def widest_circle(hole: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre (x, y) and the diameter of the largest circle that fits in the hole."""
    depths = ndimage.distance_transform_edt(np.pad(hole, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depths > depths.max() - 0.5)
    middle = deepest.mean(axis=0)
    nearest = deepest[np.hypot(*(deepest - middle).T).argmin()]
    return (middle if np.hypot(*(nearest - middle)) < 1 else nearest)[::-1], 2 * float(depths.max())


def inpaint(
    density: PlannedDensity, image: np.ndarray, hole: np.ndarray, given: Given, random: np.random.Generator
) -> Inpainted:
    """`image` (H, W) is in grey levels, and finite but in the `hole`, whose pixels are never read.

    A lesion goes where the hole is widest, and fills most of it unless its diameter is `given`.
    """
    prior, kriging = density.prior, Kriging(hole)
    known = density.tissue.filter.standardise(np.where(hole, np.nan, image))
    tone = find_tone(known)
    filled = kriging.fill(tone.undone(known))
    around = _plan_around(filled, hole, prior.levels)
    # The predictors are safe only on tissue like that of training, so other tissue is made so and then put back.
    gain, middle = _gain_to_usual(around, prior), float(filled[hole].mean())
    darkest, brightest = (prior.traits.quantile(Trait.BRIGHTNESS, share) for share in (0.05, 0.9))
    brightness = float(np.clip(middle, darkest, brightest))
    around, filled = _scaled(around, gain, brightness), (filled - middle) * gain + brightness

    depths = ndimage.distance_transform_edt(hole).astype(np.float32)
    plan, lesion_layer = _plan_inside(around, prior, depths, gain, given, random)
    layers, strands = around.layers(hole.shape), np.zeros(hole.shape, np.float32)
    tissue, lesion = filled - layers.sum(axis=0), plan.lesion if prior.habits.polarity else None
    draw_strands(plan.strands[plan.strands[:, fields.LENGTH : fields.TURN].any(axis=1)], strands)
    layers[0] += gain * lesion_layer
    layers[1] += strands * _smooth_step(depths / (_FADE if lesion is None else _SPICULE_FADE))
    drawn = _redrawn_tissue(density, tissue, hole, plan, layers, random) + layers.sum(axis=0)

    whole = np.where(hole, drawn, filled)
    finish = density.finish.applied(whole[None])[0] - whole
    # The lesion is kept out of the last gain and of the tone curve, so that its contrast is known.
    novelty = drawn + finish - kriging.fill(finish) - gain * lesion_layer - filled
    drawn = filled + novelty * (1 + _LOST_CONTRAST * _smooth_step(depths / _SPICULE_FADE))
    result = tone.applied((drawn - brightness) / gain + middle) + lesion_layer
    mean, unit = density.tissue.filter.grey
    return Inpainted(np.where(hole, mean + unit * result, image).astype(np.float32), lesion)


def _plan_inside(
    around: Plan, prior: PlanPrior, depths: np.ndarray, gain: float, given: Given, random: np.random.Generator
) -> tuple[Plan, np.ndarray]:
    """A plan for the hole, and the picture of its lesion. A look-alike is not drawn: it would be a mass put in."""
    scores, (centre, room) = _scores_of(around, prior), widest_circle(depths > 0)
    if prior.habits.polarity:
        scores[Trait.DIAMETER] = prior.traits.score_of(Trait.DIAMETER, USUAL_FILL * room)
        scores[Trait.OFFSET] = prior.traits.score_of(Trait.OFFSET, 0)
    scores[Trait.TONE_BEND] = prior.traits.score_of(Trait.TONE_BEND, 0)
    plan = prior.draw(random, (depths.shape[0], depths.shape[1]), scores | dict(given))
    plan.texture[:, RADIAL] += _AGAINST_RIM
    if plan.lesion is None or not prior.habits.polarity:
        return plan, np.zeros(depths.shape, np.float32)
    lesion = _fitted_into(plan.lesion, depths, centre)
    if Trait.CONTRAST not in given:
        lesion = lesion.times(_gain_to_show(lesion, prior) / gain)
    plan.strands[:, :2] += lesion.centre - plan.lesion.centre
    return replace(plan, lesion=lesion), _lesion_layer(lesion, depths, room)


def _gain_to_usual(plan: Plan, prior: PlanPrior) -> float:
    """What brings the roughness of a plan's middle levels within the usual of training."""
    usual = np.cumsum([prior.traits.quantile(index, 0.5) for index in _energies(prior)])
    excess = float(np.mean((plan.texture[:, ENERGY] - usual)[1:3]))
    return float(np.exp(np.clip(np.clip(excess, -_USUAL_ROUGHNESS, _USUAL_ROUGHNESS) - excess, -6, 6)))


def _energies(prior: PlanPrior) -> range:
    return range(len(Trait) + ENERGY, trait_count(prior.levels), MEASURES)


def _scaled(plan: Plan, gain: float, brightness: float) -> Plan:
    """Of a plan with neither lesion nor rim."""
    strands, texture, slope = plan.strands.copy(), plan.texture.copy(), plan.backdrop.slope
    strands[:, [fields.HEIGHT, fields.STEP]] *= gain
    texture[:, ENERGY] += np.log(gain)
    backdrop = Backdrop(replace(slope, height=gain * slope.height))
    return replace(plan, backdrop=backdrop, strands=strands, texture=texture, brightness=brightness)


def _scores_of(around: Plan, prior: PlanPrior) -> dict[int, float]:
    """The traits that a hole takes from its surroundings. A narrow rim tells nothing of the coarser levels."""
    traits, _ = describe(around, prior.habits.gains)
    is_measured = np.append(True, np.diff(around.texture[:, ENERGY]) != 0)
    wanted: list[int] = [*_FROM_SURROUNDINGS]
    for first in compress(_energies(prior), is_measured):
        wanted += [first + measure - ENERGY for measure in (ENERGY, GRAIN, AXIAL)]
    return {
        index: float(np.clip(prior.traits.score_of(index, traits[index]), -_MAX_SCORE, _MAX_SCORE))
        for index in wanted
        if np.isfinite(traits[index])
    }


def _gain_to_show(lesion: Lesion, prior: PlanPrior) -> float:
    """Whoever asks for a mass wants to see one: at least the usual contrast, or less for a small one."""
    contrast, diameter = (prior.traits.quantile(trait, 0.5) for trait in (Trait.CONTRAST, Trait.DIAMETER))
    least = contrast * min(lesion.diameter / diameter, 1) ** 0.3
    return max(1.0, least / (abs(float(lesion.contrasts.sum())) + 1e-6))


def _plan_around(filled: np.ndarray, hole: np.ndarray, levels: int) -> Plan:
    backdrop, layer = (
        find_backdrop(filled, with_rim=False, with_mound=False),
        np.zeros(hole.shape, np.float32),
    )
    backdrop.draw(layer)
    strands = find_strands(filled - layer, hole)
    draw_strands(strands, layer)
    return Plan(backdrop, None, strands, *measure_tissue(filled, layer, hole, None, levels))


def _fitted_into(lesion: Lesion, depths: np.ndarray, centre: np.ndarray) -> Lesion:
    """Moved to `centre`, with any lobe that would reach the rim pressed back, and its area kept as far as can be."""
    steps = np.arange(max(depths.shape))
    places = centre[::-1, None, None] + np.stack([np.sin(ANGLES), np.cos(ANGLES)])[:, :, None] * steps
    limits = 0.9 * (ndimage.map_coordinates(depths, places, order=0) > 0).argmin(axis=1).clip(1)
    limits, radii = (
        ndimage.gaussian_filter1d(ndimage.minimum_filter1d(limits, 5, mode="wrap"), 1.5, mode="wrap"),
        lesion.radii,
    )
    for _ in range(4):
        pressed = radii / (1 + (radii / limits) ** 16) ** (1 / 16)
        radii = radii * lesion.diameter / replace(lesion, radii=pressed).diameter
    return replace(lesion, centre=centre - centre_of(depths.shape), radii=pressed)


def _lesion_layer(lesion: Lesion, depths: np.ndarray, room: float) -> np.ndarray:
    """Its skirt ends at the rim, so it is scaled to keep its contrast."""
    layer, inside = np.zeros((2, *depths.shape), np.float32)
    lesion.draw(layer)
    Lesion(lesion.centre, lesion.radii, np.ones_like(lesion.radii), 1.0, np.zeros(3)).draw(inside)
    # The skirt is lowered until it meets the rim, since cutting it off would leave a second edge.
    layer -= layer[(depths > 0) & (depths < 2)].mean()
    layer = layer * _smooth_step(depths / max(3, 0.08 * room))
    outside = ndimage.distance_transform_edt(inside < 0.5)
    band = layer[(outside > SURROUND[0]) & (outside < SURROUND[1])]
    contrast = layer[inside >= 0.5].mean() - (band.mean() if band.size else 0)
    return layer * np.float32(np.clip(lesion.contrasts.sum() / (contrast or 1), 0.5, 2))


def _redrawn_tissue(
    density: PlannedDensity,
    tissue: np.ndarray,
    hole: np.ndarray,
    plan: Plan,
    layers: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    predictors, levels = density.tissue.filter.predictors, density.tree.levels
    guides = guides_of([plan], layers[None], len(levels))
    standard = replace(density.tissue, filter=WhiteningFilter(predictors, np.array([0.0, 1.0])))
    pyramid = [np.stack([tissue, hole])]
    while len(pyramid) <= len(levels):
        pyramid.append(analyse(pyramid[-1]).coarse)
    shapes = level_shapes((hole.shape[0], hole.shape[1]), len(levels))
    is_larger = max(hole.shape) > 2 ** len(levels)
    image, states = pyramid[-1][0], np.zeros((1, *shapes[-1]), np.uint8)
    for level in reversed(range(len(levels))):
        states = draw_states(levels[level], states, random.random((1, *shapes[level + 1]), np.float32))
        noise = random.standard_normal((1, 3, *shapes[level + 1]), np.float32)
        real, unknown = pyramid[level][0], pyramid[level][1] > _UNKNOWN_SHARE
        # The coarsest predictors know a ROI's few nodes by their places, and so suit no larger window.
        is_unsuited = level >= len(plan.texture) and (is_larger or level > len(plan.texture))
        if is_unsuited or not unknown.any() or unknown.all():
            image = real
            continue
        image = synthesise(
            standard.draw_band(level, image[None], states, noise, shapes[level], guides[level])
        )[0]
        image = image + Kriging(unknown).fill(real - image)
    return image


def _smooth_step(values: np.ndarray) -> np.ndarray:
    clipped = np.clip(values, 0, 1)
    return clipped * clipped * (3 - 2 * clipped)
