"""Which class counts as positive."""

from collections.abc import Iterable
from functools import lru_cache

from hipviewer.errors import HipviewerError, SettingNeeded
from hipviewer.spelling import folded, some_of

# From the most specific: of "malignant" and "mass", the first is what a study of both looks for.
_POSITIVE_NAMES = (
    ("positive", "positives", "pos"),
    ("malignant", "cancer"),
    ("mass", "masses"),
    ("abnormal",),
    ("1", "true", "yes"),
)


@lru_cache(maxsize=1024)
def class_key(name: str) -> str:
    """What the spellings of one class share: "Mass." is "mass", and "1.0" is "1"."""
    key = folded(name).rstrip(".,;").strip("*") or name
    try:
        return f"{float(key.replace(',', '.')):.15g}"
    except ValueError:
        return key


def guess_positive(names: Iterable[str]) -> str | None:
    """The class whose name says that it is the positive one, or None."""
    keys = {class_key(name): name for name in sorted(set(names), reverse=True)}
    if "2" in keys:  # among grades or codes 1, 2, ..., the first is as often the negative
        keys.pop("1", None)
    return next((keys[word] for words in _POSITIVE_NAMES for word in words if word in keys), None)


def is_generic_positive(name: str) -> bool:
    """Whether it says only that a case is positive, and not of what."""
    return class_key(name) in (*_POSITIVE_NAMES[0], *_POSITIVE_NAMES[-1])


def positive_class(names: Iterable[str], asked: str | None = None) -> str:
    """The one of `names` that was asked for, or else whose name says so. Refuses to guess further."""
    known = sorted(set(names) - {""})
    if asked is None or asked == "":
        found = guess_positive(known)
        if found is None:
            raise SettingNeeded(
                "positive",
                f"The names of the classes ({listed(known)}) do not say which is positive. "
                "Name the positive class.",
            )
        return found
    if asked in known:
        return asked
    for name in known:
        if class_key(name) == class_key(asked):
            return name
    raise HipviewerError(f"No case has the class '{asked}'. Choose the positive class from {listed(known)}.")


def listed(names: Iterable[str]) -> str:
    """A few of `names`, for a message."""
    return some_of((f"'{name}'" for name in names), 8) or "none"
