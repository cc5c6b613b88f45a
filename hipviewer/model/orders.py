"""What can be ordered of a class, and how an order fixes the traits of a plan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hipviewer.errors import HipviewerError, SettingNeeded
from hipviewer.hip.density import PaperDensity
from hipviewer.hip.planned import PlannedDensity
from hipviewer.hip.plans.columns import MIN_ROIS, Column, value_key
from hipviewer.hip.plans.prior import Given
from hipviewer.hip.plans.traits import Trait
from hipviewer.model.model import Model
from hipviewer.model.sample_settings import SampleSettings, as_columns
from hipviewer.spelling import name_key
from hipviewer.stats.classes import listed

_MEASURABLE, _WHEN_SMALL = 0.6, 0.9
"""A mass of a given diameter must show its margin, the more so the smaller it is: as a normal score."""
_RAREST = 0.01
"""The share of training masses that may lie beyond what can be ordered, at each end."""


@dataclass(frozen=True)
class OrderChoices:
    """What can be ordered of one class: what its training ROIs cover.

    Attributes
    ----------
    unit
        Of the diameter: "mm", or "pixels" where the model knows no pixel size.
    diameter, contrast
        The least and the greatest. None for a class without a lesion at its centre.
    numbers, categories
        By the name of a column: its least and greatest number, or its values.
    """

    unit: str
    diameter: tuple[float, float] | None
    contrast: tuple[float, float] | None
    numbers: dict[str, tuple[float, float]]
    categories: dict[str, tuple[str, ...]]

    def lines(self) -> list[str]:
        ranges = {
            f"diameter ({self.unit})": self.diameter,
            "contrast (grey levels)": self.contrast,
            **self.numbers,
        }
        lines = [f"{name}: {ends[0]:g} to {ends[1]:g}" for name, ends in ranges.items() if ends]
        return lines + [f"{name}: {', '.join(values)}" for name, values in self.categories.items()]


def planned_density(model: Model, class_name: str, purpose: str) -> PlannedDensity:
    """Refuses a model that has none. `purpose` completes "It cannot ..."."""
    density = model.densities[class_name]
    if isinstance(density, PlannedDensity):
        return density
    if isinstance(density, PaperDensity):
        raise HipviewerError(
            f"A model of the paper's preset cannot {purpose}. Train one with the default preset."
        )
    raise HipviewerError(
        f"This model was trained by an earlier release, and cannot {purpose}. Train it again."
    )


def order_choices(model: Model, label: str) -> OrderChoices:
    """Say what can be ordered of a class.

    Parameters
    ----------
    model, label
        A model of the paper's preset or of an earlier release has nothing to order by.

    Returns
    -------
    OrderChoices

    Examples
    --------
    >>> hipviewer.order_choices(model, "mass").unit, hipviewer.order_choices(model, "normal").diameter
    ('mm', None)
    """
    density, size = model.densities[model.class_named(label)], model.inputs.pixel_size
    choices = OrderChoices("mm" if size else "pixels", None, None, {}, {})
    if not isinstance(density, PlannedDensity):
        return choices
    prior = density.prior

    def covered(variable: int, unit: float, rarest: float) -> tuple[float, float]:
        low, high = (unit * prior.traits.quantile(variable, share) for share in (rarest, 1 - rarest))
        return float(f"{low:.3g}"), float(f"{high:.3g}")

    for column in prior.columns:
        if column.values:
            choices.categories[column.name] = column.values
        else:
            choices.numbers[column.name] = covered(prior.first_variable(column), 1, 0.002)
    if not prior.habits.polarity:
        return choices
    diameter = covered(Trait.DIAMETER, size or 1, _RAREST)
    return replace(choices, diameter=diameter, contrast=covered(Trait.CONTRAST, density.grey_unit, _RAREST))


def given_by(model: Model, class_name: str, settings: SampleSettings) -> Given:
    """The scores that an order fixes. Refuses what the class's training ROIs do not cover."""
    if not settings.order_text:
        return {}
    density, choices = planned_density(model, class_name, "draw to order"), order_choices(model, class_name)
    prior, given = density.prior, dict[int, float]()
    for name, trait, ends, unit, unit_name in (
        ("diameter", Trait.DIAMETER, choices.diameter, model.inputs.pixel_size or 1, choices.unit),
        ("contrast", Trait.CONTRAST, choices.contrast, density.grey_unit, "grey levels"),
    ):
        if (value := getattr(settings, name)) is None:
            continue
        if ends is None:
            raise SettingNeeded(
                name,
                f"The ROIs of '{class_name}' have no lesion at their centre, so it has no {name}. Order none.",
            )
        if not ends[0] <= value <= ends[1]:
            raise SettingNeeded(
                name,
                f"A {name} of {value:g} {unit_name} is outside what the training ROIs of '{class_name}' cover. "
                f"Choose {ends[0]:g} to {ends[1]:g} {unit_name}.",
            )
        given[trait] = prior.traits.score_of(trait, value / unit)
    if settings.diameter is not None:
        clarity = Trait.CONSPICUITY if settings.contrast is None else Trait.MARGIN_SHARE
        given[clarity] = _MEASURABLE - _WHEN_SMALL * min(given[Trait.DIAMETER], 0)
    for name, cell in settings.cells.items():
        column = _column_named(density, class_name, name)
        if column.values:
            given |= prior.given_value(column, _value_named(column, class_name, cell))
        else:
            variable = prior.first_variable(column)
            given[variable] = prior.traits.score_of(
                variable, _number(column, cell, *choices.numbers[column.name])
            )
    return given


def settings_for(
    model: Model, class_name: str, shown: Sequence[str], settings: SampleSettings
) -> SampleSettings:
    """Without what is ordered of another of the `shown` classes: a diameter is for the masses, not for the normals."""
    choices = {name: order_choices(model, name) for name in {class_name, *shown}}

    def has(own: OrderChoices, column: str, value: str) -> bool:
        values = {name_key(name): values for name, values in own.categories.items()}.get(name_key(column), ())
        return name_key(column) in map(name_key, own.numbers) or value_key(value) in map(value_key, values)

    own = choices[class_name]
    if own.diameter is None and any(other.diameter for other in choices.values()):
        settings = replace(settings, diameter=None, contrast=None)
    cells = {
        name: value
        for name, value in settings.cells.items()
        if has(own, name, value) or not any(has(other, name, value) for other in choices.values())
    }
    return replace(settings, columns=as_columns(cells))


def _column_named(density: PlannedDensity, class_name: str, name: str) -> Column:
    columns = density.prior.columns
    for column in sorted(columns, key=lambda column: column.name != name):
        if name_key(column.name) == name_key(name):
            return column
    names = listed(column.name for column in columns)
    remedy = f"Choose one of {names}." if columns else "Train on a table that has it."
    raise SettingNeeded(
        "columns",
        f"'{class_name}' cannot be ordered by '{name}': its training table had no such column with two values of "
        f"{MIN_ROIS} ROIs or more. {remedy}",
    )


def _value_named(column: Column, class_name: str, cell: str) -> str:
    for value in column.values:
        if value_key(value) == value_key(cell):
            return value
    raise SettingNeeded(
        "columns",
        f"Under {MIN_ROIS} training ROIs of '{class_name}' had the {column.name} '{cell}', or it was not among the "
        f"commonest. Choose one of {', '.join(column.values)}.",
    )


def _number(column: Column, cell: str, low: float, high: float) -> float:
    try:
        number = float(cell)
    except ValueError:
        number = math.nan
    if not low <= number <= high:
        raise SettingNeeded(
            "columns",
            f"The training ROIs do not cover a {column.name} of {cell}. Choose {low:g} to {high:g}.",
        )
    return number
