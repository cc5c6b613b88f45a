"""What an analysis gives, in the one form that saving, staleness, the study list and the report understand."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from hipviewer.schema import stored_as

if TYPE_CHECKING:
    from hipviewer.figures.plot import Figure
else:
    Figure = Any  # figures need NumPy, which the window does not wait for

Details = TypeVar("Details")
PAGES = ("data", "train", "evaluate", "synthesize", "compress", "segment")


def new_token() -> str:
    return secrets.token_hex(6)


@stored_as(
    "Result",
    "kind title inputs settings methods commands figures details simulated files id listed in_report "
    "headline main_figures",
)
@dataclass(frozen=True, eq=False)
class Result(Generic[Details]):
    """One piece of finished work.

    Attributes
    ----------
    kind
        The page's name, a slash and the analysis, as in "evaluate/roc".
    title
        Its name in the study list and the report.
    inputs
        The fingerprint of each item that was used, by its id: `fingerprints(...)`, taken as the work starts.
    settings
        Every choice that was made, seeds included, under names that a reader understands.
    methods
        Sentences for a paper's methods section, which name the models and data, and `cite` the methods.
    commands
        Command lines that do the same work, each as its arguments after "hipviewer".
    figures
        The plots, tables and pictures that the report shows.
    details
        The analysis's own outcome, from which its page shows it again.
    files
        What was read besides the items' own files, such as a table of scores or a reference standard.
    listed
        False for what a page keeps for itself, such as a volume's strokes.
    in_report
        Whether the report holds it.
    headline
        The finding in a sentence or two, for the report's page of main results. Empty for what is no finding.
    main_figures
        How many of the first `figures` go with the headline. The others go into the report's supplement.
    """

    kind: str
    title: str
    inputs: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    methods: str = ""
    commands: Sequence[Sequence[str]] = ()
    figures: Sequence[Figure] = ()
    details: Details = None  # type: ignore[assignment]
    simulated: bool = False
    files: Sequence[Path] = ()
    id: str = field(default_factory=new_token)
    listed: bool = True
    in_report: bool = True
    headline: str = ""
    main_figures: int = 1

    def __post_init__(self) -> None:
        if self.simulated:
            object.__setattr__(self, "figures", tuple(map(_marked_simulated, self.figures)))

    @property
    def page(self) -> str:
        return self.kind.partition("/")[0]


def _marked_simulated(figure: Any) -> Any:
    """A table has no such field: it is never drawn, and keeps its title."""
    return figure if getattr(figure, "simulated", True) else replace(figure, simulated=True)
