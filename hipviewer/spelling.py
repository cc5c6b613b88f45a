"""Names as people type them: which spellings mean the same."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

NORMAL_LABELS = frozenset(
    {"normal", "norm", "negative", "nofinding", "nofindings", "healthy", "background", "0"}
)
SPLITS = ("train", "validation", "test")
_SPLITS = {"training": "train", "testing": "test", "val": "validation", "valid": "validation"}


@lru_cache(maxsize=1024)
def folded(text: str) -> str:
    """`text` without its differences of case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=1024)
def name_key(text: str) -> str:
    """The letters and digits of a name, so that "Patient ID" equals "patient_id"."""
    return re.sub(r"[\W_]+", "", folded(text))


def words_of(text: str) -> list[str]:
    """The runs of letters in `text`, in lower case. "PatientName_2" has "patient" and "name"."""
    return re.findall(r"[^\W\d_]+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def split_name(text: str) -> str:
    """The one spelling of a split: lower case, and "train" for "Training"."""
    name = folded(text).rstrip(".")
    return _SPLITS.get(name, name)


def means_normal(label: str) -> bool:
    return name_key(label) in NORMAL_LABELS


def common_spellings(values: Iterable[str]) -> dict[str, str]:
    """Map each rarer spelling of a value to its commonest, where they differ only in case or spaces."""
    counts = Counter(values)
    groups = defaultdict(list)
    for value in counts:
        groups[folded(value).replace(" ", "").rstrip(".")].append(value)
    merged = {}
    for spellings in groups.values():
        usual = max(spellings, key=lambda spelling: (counts[spelling], spelling))
        merged.update({spelling: usual for spelling in spellings if spelling != usual})
    return merged


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,400 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def joined(parts: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *first, last = list(parts) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def some_of(names: Iterable[str], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    rest = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + rest
