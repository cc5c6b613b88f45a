"""The distribution of a class's plans. It holds quantiles and correlations, and the plan of no training ROI."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from hipviewer.hip.observations import Shape
from hipviewer.hip.plans.columns import Column, encode_columns
from hipviewer.hip.plans.composition import MAX_COUNTS, Chance, Habits, compose, tone_of
from hipviewer.hip.plans.copula import Copula
from hipviewer.hip.plans.description import describe, orientation_gains
from hipviewer.hip.plans.layout import Layout
from hipviewer.hip.plans.plan import Plan
from hipviewer.hip.plans.traits import KINDS, Mark, Trait, trait_count
from hipviewer.progress import Progress

TYPICAL = 2.0
"""A value that is ordered moves the traits this many times as far as it does on average in training."""

_PLAUSIBLE = 0.98
"""Higher rims are the feet of edges outside the image, and stronger look-alikes would be taken for lesions."""

Given = Mapping[int, float]
"""The normal scores of the variables that are fixed."""


@dataclass(frozen=True, eq=False)
class PlanPrior:
    """`traits` is of a plan's traits and then of the `columns`' variables; `marks` is of each kind of strand."""

    traits: Copula
    marks: tuple[Copula, ...]
    columns: tuple[Column, ...]
    habits: Habits

    @property
    def levels(self) -> int:
        """Those whose texture is measured."""
        return len(self.habits.gains)

    @classmethod
    def fit(
        cls,
        plans: Sequence[Plan],
        rows: Sequence[Mapping[str, str]],
        polarity: int,
        lookalikes: int,
        progress: Progress,
    ) -> "PlanPrior":
        """`rows` are the plans' cells of the training table."""
        gains = orientation_gains(plans)
        traits, marks = zip(
            *(describe(plan, gains, with_spicules=bool(polarity)) for plan in progress.over(plans)),
            strict=True,
        )
        columns, variables = encode_columns(rows)
        by_kind = tuple(Copula.fit(np.concatenate(own)) for own in zip(*marks, strict=True))
        table = np.hstack([traits, variables])
        for trait in (Trait.RIM_HEIGHT, Trait.CONTRAST) if lookalikes else (Trait.RIM_HEIGHT,):
            if (known := table[np.isfinite(table[:, trait]), trait]).size:
                table[:, trait] = np.minimum(table[:, trait], np.quantile(known, _PLAUSIBLE))
        joint = Copula.fit(table, len(traits[0]), progress)
        return cls(joint, by_kind, columns, Habits(polarity, lookalikes, gains, Layout()))

    def draw(
        self, random: np.random.Generator, shape: Shape, given: Given | None = None, temperature: float = 1.0
    ) -> Plan:
        traits = self.traits.draw(
            temperature * random.standard_normal(self.traits.noise_count), given, random.random()
        )
        marks = [
            copula.draw(random.standard_normal((count, copula.noise_count)))
            for copula, count in zip(self.marks, MAX_COUNTS, strict=True)
        ]
        if Trait.CONTRAST in (given or {}):
            # What is ordered is the contrast that shows, after the tone curve.
            tone, sign = tone_of(traits), self.habits.polarity
            traits[Trait.CONTRAST] = sign * tone.step_before(sign * traits[Trait.CONTRAST])
        return compose(traits[: trait_count(self.levels)], marks, Chance.draw(random), shape, self.habits)

    def first_variable(self, column: Column) -> int:
        earlier = self.columns[: self.columns.index(column)]
        return trait_count(self.levels) + sum(each.variable_count for each in earlier)

    def given_value(self, column: Column, value: str) -> dict[int, float]:
        shares, chosen = np.array(column.shares), np.array(column.values) == value
        scores = TYPICAL * (chosen - shares) / np.sqrt(shares * (1 - shares))
        return dict(enumerate(scores.tolist(), self.first_variable(column)))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        text = json.dumps([astuple(column) for column in self.columns])
        arrays = self.traits.to_arrays(f"{prefix}traits/")
        for kind, copula in enumerate(self.marks):
            arrays |= copula.to_arrays(f"{prefix}marks/{kind}/")
        arrays[f"{prefix}columns"] = np.frombuffer(text.encode(), np.uint8)
        return arrays | {prefix + name: np.atleast_1d(value) for name, value in vars(self.habits).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "PlanPrior":
        """Raises ValueError or KeyError if the arrays are no prior."""
        (polarity,), (lookalikes,) = (map(int, arrays[prefix + name]) for name in ("polarity", "lookalikes"))
        gains, layout = (arrays[prefix + name].astype(float).ravel() for name in ("gains", "layout"))
        columns = tuple(
            Column(str(name), tuple(map(str, values)), tuple(map(float, shares)))
            for name, values, shares in json.loads(arrays[f"{prefix}columns"].tobytes())
        )
        if (
            abs(polarity) + abs(lookalikes) > 1
            or layout.shape != (len(Layout._fields),)
            or not np.isfinite([*gains, *layout]).all()
            or any(len(own.values) != len(own.shares) for own in columns)
        ):
            raise ValueError("a prior's parameters do not fit together")
        variables = trait_count(len(gains)) + sum(column.variable_count for column in columns)
        marks = tuple(Copula.from_arrays(arrays, f"{prefix}marks/{kind}/", len(Mark)) for kind in KINDS)
        traits = Copula.from_arrays(arrays, f"{prefix}traits/", variables)
        return cls(traits, marks, columns, Habits(polarity, lookalikes, gains, Layout(*layout.tolist())))


def from_version_1(arrays: Mapping[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    """The arrays of a prior from before `Trait.SPILL`, the traits after it, `Mark.STEP`, look-alikes and layouts."""
    added = {"traits/": (Trait.SPILL, len(Trait))} | {
        f"marks/{kind}/": (Mark.STEP, len(Mark)) for kind in KINDS
    }
    upgraded = {f"{prefix}lookalikes": np.array([0]), f"{prefix}layout": np.array([0.44, 0.51, 0.85, 0, 0])}
    for name, (first, end) in added.items():
        copula = Copula.from_arrays(arrays, prefix + name, len(arrays[f"{prefix}{name}quantiles"]))
        upgraded |= copula.with_zeros(first, end - first).to_arrays(prefix + name)
    return upgraded
