"""RATINGS.csv: a row for each rating, from this program or from any other."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hipviewer.errors import FileError, SettingNeeded, concerning
from hipviewer.io.tables.numbers import is_missing, without_point_zero
from hipviewer.io.tables.read import WORKBOOK_SUFFIXES, TableFile, read_table
from hipviewer.spelling import common_spellings, counted, folded, means_normal
from hipviewer.stats.cases import first_cases
from hipviewer.stats.classes import class_key, guess_positive, listed, positive_class
from hipviewer.stats.groups import UNKNOWN, Grouping
from hipviewer.stats.readers.ratings import UNKNOWN_TRUTH, ModelScores, Ratings
from hipviewer.stats.score_table import PATIENT_NAMES, TRUTH_NAMES, without_names

MAX_TREATMENTS, MAX_READERS, MAX_CELLS = 12, 200, 20_000_000
COLUMNS = {
    "reader": ("reader", "reader id", "observer", "rater", "radiologist"),
    "treatment": ("treatment", "treatment id", "modality", "modality id", "condition", "test"),
    "case": ("case", "case id", "file", "image", "id"),
    "truth": ("truth", *TRUTH_NAMES),
    "rating": ("rating", "score", "confidence"),
}
MODEL_SCORE, FORCED_CHOICE, SIMULATED = "model_score", "forced_choice", "simulated"
_MODEL_READERS = ("model", "algorithm")
ONLY_TREATMENT = "all"
_HEADER_BYTES = 8192


def holds_ratings(table: TableFile) -> bool:
    """A table of images or of a model's scores may name a reader too."""
    if not all(table.find(*COLUMNS[role]) for role in ("reader", "case", "truth", "rating")):
        return False
    return table.find("rating") is not None or table.find("treatment", "modality") is not None


def is_ratings_table(path: Path) -> bool:
    """A long table of scores is told from one by its first lines, without being read."""
    try:
        with path.open("rb") as file:
            start = file.read(_HEADER_BYTES).replace(b"\0", b"").lower()
        may_be = path.suffix.lower() in WORKBOOK_SUFFIXES or any(
            name.encode() in start for name in COLUMNS["reader"]
        )
        return may_be and holds_ratings(read_table(path, list(COLUMNS)))
    except (FileError, OSError):
        return False


def read_ratings(
    path: str | Path, *, positive: str | None = None, model_reader: str | None = None
) -> Ratings:
    """Read a table with the columns reader, treatment, case, truth and rating. An empty rating was skipped.

    Parameters
    ----------
    path
        It may also have the columns patient and model_score, and needs no treatment if there is only one.
    positive
        The truth that a high rating stands for, if its name does not say.
    model_reader
        A reader who is a model, to be compared with the others. One called "model" is taken for that.

    Returns
    -------
    Ratings

    Examples
    --------
    >>> rows = [(reader, case, case % 2, case) for reader in (1, 2) for case in range(6)]
    >>> np.savetxt("one.csv", rows, "%d", ",", header="reader,case,truth,rating", comments="")
    >>> hipviewer.read_ratings("one.csv").values.shape
    (1, 2, 6)
    """
    path = Path(path)
    with concerning(path):
        table = read_table(path, list(COLUMNS))
        return _with_model_reader(_ratings(table, positive), model_reader)


def rating_rows(ratings: Ratings) -> tuple[list[str], list[list[str | int | float | None]]]:
    """The header and rows of a table that `read_ratings` reads as the same ratings."""
    treatments, readers, cases = np.nonzero(np.isfinite(ratings.values))
    given = ratings.values[treatments, readers, cases].tolist()
    columns: dict[str, list] = {
        "reader": [ratings.readers[index] for index in readers],
        "treatment": [ratings.treatments[index] for index in treatments],
        "case": [ratings.cases[index] for index in cases],
        "truth": [None if truth == UNKNOWN_TRUTH else truth for truth in ratings.truth[cases].tolist()],
        "rating": [int(rating) if rating.is_integer() else rating for rating in given],
    }
    if ratings.is_clustered:
        columns["patient"] = (ratings.patients[cases] + 1).tolist()
    if ratings.seconds is not None:
        columns["seconds"] = ratings.seconds[treatments, readers, cases].tolist()
    if ratings.model:
        columns[MODEL_SCORE] = ratings.model.scores[treatments, cases].tolist()
    flags = {FORCED_CHOICE: ratings.forced_choice, SIMULATED: ratings.simulated}
    columns |= {name: [1] * len(given) for name, is_set in flags.items() if is_set}
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _ratings(table: TableFile, positive: str | None) -> Ratings:
    headings, notes = _headings(table)
    readers, reader_of = _names(table, headings["reader"])
    cases, case_of = _names(table, headings["case"])
    if "treatment" in headings:
        treatments, treatment_of = _names(table, headings["treatment"])
    else:
        treatments, treatment_of = (ONLY_TREATMENT,), np.zeros(len(table.lines), np.intp)
    shape = len(treatments), len(readers), len(cases)
    if shape[0] > MAX_TREATMENTS or shape[1] > MAX_READERS or np.prod(shape) > MAX_CELLS:
        raise FileError(
            table.path,
            f"has {shape[0]:,} treatments, {shape[1]:,} readers and {shape[2]:,} cases. The limits are "
            f"{MAX_TREATMENTS} treatments, {MAX_READERS} readers and a product of {MAX_CELLS:,}. Check its headings.",
        )
    given = table.numbers(headings["rating"])
    remedy = "Keep one rating of each case by each reader under each treatment."
    if "treatment" not in headings:
        remedy = "If these are of two treatments, name them in a column 'treatment'. If not, keep one."
    values = _gathered(table, given, (treatment_of, reader_of, case_of), shape, "ratings", remedy)
    if repeats := int(np.isfinite(given).sum() - np.isfinite(values).sum()):
        notes.append(f"Passed over for repeating another: {counted(repeats, 'row')}.")
    truths = _truths(table.column(headings["truth"]), positive, notes)
    remedy = "Give each case one truth, and different cases different names."
    truth = _gathered(table, truths, (case_of,), shape[2:], "truths", remedy)
    model = None
    if table.find(MODEL_SCORE):
        scores, remedy = table.numbers(MODEL_SCORE), "Give the model one score a case and treatment."
        places = treatment_of, case_of
        model = ModelScores("Model", _gathered(table, scores, places, shape[::2], "model scores", remedy))
    return Ratings(
        treatments,
        readers,
        tuple(without_names(cases)),
        values,
        np.nan_to_num(truth, nan=UNKNOWN_TRUTH).astype(np.int8),
        _patients(table, case_of, len(cases)),
        model,
        forced_choice=_is_flagged(table, FORCED_CHOICE),
        simulated=_is_flagged(table, SIMULATED),
        notes=tuple(notes),
    )


def _headings(table: TableFile) -> tuple[dict[str, str], list[str]]:
    headings = {role: found for role, names in COLUMNS.items() if (found := table.find(*names))}
    if "treatment" in headings and not any(table.column(headings["treatment"])):
        del headings["treatment"]
    if "case" not in headings and (patient := table.find(*PATIENT_NAMES)):
        headings["case"] = patient
    if absent := [role for role in COLUMNS if role not in (*headings, "treatment")]:
        raise FileError(
            table.path,
            f"has no column {listed(absent)}. Give it a row for each rating, with the columns "
            f"{', '.join(COLUMNS)}. It has {listed(table.header)}.",
        )
    renamed = {role: heading for role, heading in headings.items() if not table.find(role)}
    taken = [f"The {role} is taken from the column '{heading}'." for role, heading in renamed.items()]
    return headings, [*table.notes, *taken]


def _names(table: TableFile, heading: str) -> tuple[tuple[str, ...], np.ndarray]:
    """The distinct names, numbers in their order and others as they come; and each row's index among them."""
    cells = [without_point_zero(" ".join(cell.split())) for cell in table.column(heading)]
    if "" in cells:
        line = table.lines[cells.index("")]
        raise FileError(table.path, f"has no '{heading}' on line {line}. Fill it in on every row.")
    usual = common_spellings(cells)
    cells = [usual.get(cell, cell) for cell in cells]
    names = list(dict.fromkeys(cells))
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    index = {name: place for place, name in enumerate(names)}
    return tuple(names), np.array([index[cell] for cell in cells], np.intp)


def _gathered(
    table: TableFile,
    cells: np.ndarray,
    places: tuple[np.ndarray, ...],
    shape: Sequence[int],
    what: str,
    remedy: str,
) -> np.ndarray:
    """An array of `shape` with each row's number at its place, and NaN elsewhere. Rows of one place must agree."""
    flat, rows = np.ravel_multi_index(places, shape), np.flatnonzero(np.isfinite(cells))
    gathered = np.full(int(np.prod(shape)), np.nan)
    gathered[flat[rows]] = cells[rows]
    if (differing := rows[gathered[flat[rows]] != cells[rows]]).size:
        row = differing[0]
        other = rows[(flat[rows] == flat[row]) & (cells[rows] != cells[row])][0]
        first, second = sorted([table.lines[row], table.lines[other]])
        raise FileError(table.path, f"gives one case two {what}, on lines {first} and {second}. {remedy}")
    return gathered.reshape(shape)


def _truths(cells: Sequence[str], positive: str | None, notes: list[str]) -> np.ndarray:
    """(rows,): 1, 0, or NaN for an empty cell."""
    classes = Grouping.of(cells)
    names = classes.used
    if len(names) > 2 and positive is None:
        reason = f"has more than two truths ({listed(names)}). Correct them, or name the positive one."
        raise SettingNeeded("positive", reason)
    if positive is None and len(names) == 2 and not guess_positive(names):
        others = [name for name in names if not means_normal(name)]
        positive = others[0] if len(others) == 1 else None
    if positive is None and len(names) < 2:
        positive = next((name for name in names if not means_normal(name)), None)
    else:
        positive = positive_class(names, positive)
    if positive is not None and class_key(positive) != "1":
        notes.append(f"Cases whose truth is '{positive}' count as positive.")
    numbers = [np.nan if name == UNKNOWN else float(name == positive) for name in classes.names]
    return np.array(numbers)[classes.codes]


def _patients(table: TableFile, case_of: np.ndarray, count: int) -> np.ndarray:
    heading = table.find(*PATIENT_NAMES)
    if heading is None:
        return np.arange(count)
    codes = first_cases([without_point_zero(cell) for cell in table.column(heading)])
    remedy = "Give different patients' cases different names."
    owners = _gathered(table, np.where(codes < 0, np.nan, codes), (case_of,), (count,), "patients", remedy)
    return np.unique(np.where(np.isnan(owners), -1 - np.arange(count), owners), return_inverse=True)[1]


def _is_flagged(table: TableFile, name: str) -> bool:
    cells = set(table.column(name)) if table.find(name) else set()
    return any(not is_missing(cell) and class_key(cell) in ("1", "true", "yes") for cell in cells)


def _with_model_reader(ratings: Ratings, asked: str | None) -> Ratings:
    wanted = _MODEL_READERS if asked is None else (folded(asked),)
    index = next((at for at, name in enumerate(ratings.readers) if folded(name) in wanted), None)
    if index is None and asked is not None:
        reason = f"has no reader '{asked}'. Choose the model from {listed(ratings.readers)}."
        raise SettingNeeded("model_reader", reason)
    if index is None or len(ratings.readers) == 1:
        return ratings
    name, scores = ratings.readers[index], ratings.values[:, index]
    scored = np.isfinite(scores).any(axis=1)
    # A model that read once, by itself, stands against the readers under each treatment.
    if scored.sum() == 1:
        scores = np.repeat(scores[scored], len(scores), axis=0)
    humans = ratings.only_readers(np.arange(len(ratings.readers)) != index)
    note = f"The reader '{name}' is taken for a model: it is compared with the others, and is in no mean."
    return replace(humans, model=ModelScores(name, scores)).noting(note)
