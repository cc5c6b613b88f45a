"""Reading a table of scores, ours or any other tool's."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hipviewer.datasets.columns import ROLES
from hipviewer.datasets.privacy import paths
from hipviewer.datasets.privacy.columns import is_name_heading, plain_columns
from hipviewer.errors import FileError, SettingNeeded, concerning
from hipviewer.io.patient_codes import looks_like_name
from hipviewer.io.tables.read import TableFile, read_table
from hipviewer.spelling import counted, name_key, split_name, word_set
from hipviewer.stats.cases import (
    CLASS_SCORE,
    LOG_LIKELIHOOD,
    NO_TRAINED_ON,
    Cases,
    ScoreSeries,
    anonymous,
    first_cases,
    labelled_cases,
)
from hipviewer.stats.classes import class_key, guess_positive, listed, positive_class
from hipviewer.stats.groups import MAX_GROUPS, UNKNOWN, Grouping, subgroups_of, useful_subgroups
from hipviewer.stats.options import ScoreColumns
from hipviewer.stats.standing import NO_PATIENTS

TRUTH_NAMES = ("label", "truth", "ground truth", "true label", "y true", "target", "class", "outcome")
SCORE_NAMES = ("score", "y score", "probability", "prob", "y prob")
PATIENT_NAMES = (
    *("patient", "patient id", "patient no", "patient number"),
    *("subject", "subject id", "participant", "patient name"),
)
FURTHER_SCORE = "score: "
"""Starts the heading of each further series in a table that was exported, which is compared unasked."""
_FILE_NAMES = (*ROLES["file"].names.split(), "id", "case", "case id")
_CLASS_COLUMNS = (
    *(f"{word}_{{}}" for word in (*SCORE_NAMES, "proba", "p", "pred", "logit")),
    *(f"{{}}_{word}" for word in ("score", "probability", "prob")),
    "{}",
)
_OWN_COLUMNS = word_set(
    "novelty probability prevalence threshold outcome_at_threshold "
    "trained_on unverified simulated synthetic_training positive_class from_review"
)
_SUMMARY_ROWS = word_set("total sum mean average")
_DIGITS_AS_ZERO = str.maketrans("123456789", "0" * 9)
_FLAGS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


def open_score_table(path: Path, columns: ScoreColumns) -> TableFile:
    asked = [columns.truth or TRUTH_NAMES[0], columns.score or SCORE_NAMES[0], *columns.against]
    return read_table(path, [*asked, "file", "patient"])


def read_cases(path: Path, columns: ScoreColumns, *, whole: bool = True, hide_names: bool = False) -> Cases:
    """Every row that has a label, those that were trained on included: see `Cases.unseen`.

    Without `whole`, only what a ROC curve needs is read.
    """
    with concerning(path):
        table = open_score_table(path, columns)
        cases = _cases(table, columns, whole)
    if not hide_names:
        return cases
    names = {cell for heading in filter(is_name_heading, table.header) for cell in table.column(heading)}
    if patient := columns.patient or table.find(*PATIENT_NAMES):
        names.update(
            cell for cell in set(table.column(patient)) if not cell[-1:].isdigit() and looks_like_name(cell)
        )
    return replace(cases, files=without_names(cases.files, names))


def named_after(cases: Cases, path: Path) -> Cases:
    """With each series named for its file, to tell it from other files' series."""
    if cases.series[0].name.startswith(path.stem + ":") or cases.series[0].name == path.stem:
        return cases
    if len(cases.series) == 1 and cases.series[0].name.casefold() == SCORE_NAMES[0]:
        return replace(cases, series=(replace(cases.series[0], name=path.stem),))
    return replace(
        cases, series=tuple(replace(each, name=f"{path.stem}: {each.name}") for each in cases.series)
    )


def without_names(files: Sequence[str], names: Iterable[str] = ()) -> Sequence[str]:
    """The files as a study may store them. They may hold one of the patients' `names`, or be no file but a name."""
    patterns = set("\n".join(files).translate(_DIGITS_AS_ZERO).split("\n"))
    words = paths.name_words(
        [
            *names,
            *(each for each in patterns if "." not in each and "/" not in each and looks_like_name(each)),
        ]
    )
    return (
        [paths.without_names(file, words) for file in files] if paths.may_hold_names(files, words) else files
    )


def _cases(table: TableFile, columns: ScoreColumns, whole: bool) -> Cases:
    notes = list(table.notes)
    truth = _column(table, columns.truth, TRUTH_NAMES, "truth", notes)
    labels = table.column(truth)
    if len(labels) and name_key(labels[-1]) in _SUMMARY_ROWS and labels.count(labels[-1]) == 1:
        labels = [*labels[:-1], ""]  # a spreadsheet's last line is no case
    class_columns = _class_columns(table, labels)
    columns = _with_own_scores(table, columns, class_columns)
    names = [_column(table, name, SCORE_NAMES, "score", notes) for name in (columns.score, *columns.against)]
    if truth in names:
        raise FileError(
            table.path, f"cannot give both label and score from the column '{truth}'. Choose another."
        )
    patient = table.find(*PATIENT_NAMES) if columns.patient is None else columns.patient
    patients = first_cases(table.column(patient)) if patient else np.full(len(table.lines), -1)
    series = [_series(table, name) for name in names]
    positive = columns.positive or _recorded_positive(series[0], labels)
    cases, kept = labelled_cases(labels, series, positive, anonymous(patients))
    cases = replace(
        _with_training(table, cases, kept, (patients < 0) & (patient != "")),
        simulated=bool(_flags(table, "simulated", kept)[0].any()),
        synthetic_training=bool(_flags(table, "synthetic_training", kept)[0].any()),
        groups={table.require(name): _subgroups(table, name) for name in columns.keep},
    )
    if whole:
        used = {truth, *names, *class_columns.values(), table.require(patient) if patient else ""}
        cases = _with_the_rest(table, cases, used)
    chosen = np.ones(len(cases), bool) if columns.split is None else _in_split(table, columns.split)
    if not chosen.any():
        splits = listed(Grouping.of(table.column("split")).used)
        raise FileError(table.path, f"has no rows in the split '{columns.split}'. Choose one of {splits}.")
    if unlabelled := int(np.sum(chosen & ~kept)):
        notes.append(f"Left out for having no label: {counted(unlabelled, 'case')}.")
    kept &= chosen
    decided = kept & _flags(table, "from_review", kept)[0]
    if 0 < decided.sum() < kept.sum():
        notes.append(
            f"Left out as decisions of a review, and no reference: {counted(int(decided.sum()), 'case')}."
        )
        kept &= ~decided
    for each in series:
        missing = np.flatnonzero(kept & np.isnan(each.scores))
        if missing.size and not columns.skip_missing:
            raise SettingNeeded(
                "skip_missing",
                f"has {counted(missing.size, 'missing score')} (empty or NaN) in the column '{each.name}', "
                f"first on line {table.lines[missing[0]]}. Fill them in, or leave those rows out.",
            )
        if missing.size:
            notes.append(f"Left out for having no '{each.name}': {counted(missing.size, 'case')}.")
            kept[missing] = False
    cases = _with_class_scores(table, cases, class_columns, kept).noting(*notes).only(kept)
    if cases.missing_class:
        raise FileError(table.path, cases.missing_class)
    return cases


def _column(table: TableFile, asked: str | None, usual: Sequence[str], role: str, notes: list[str]) -> str:
    if asked is not None:
        return table.require(asked)
    found = table.find(*usual)
    if found is None:
        raise SettingNeeded(role, f"has no column '{usual[0]}'. Name one of {listed(table.header)}.")
    if table.find(usual[0]) is None:
        notes.append(f"The {usual[0]} is taken from the column '{found}'.")
    return found


def _with_own_scores(table: TableFile, columns: ScoreColumns, class_columns: dict[str, str]) -> ScoreColumns:
    """Where no column is named: the positive class's own scores, and every series of an exported table."""
    if columns.score is not None:
        return columns
    has_score = table.find(*SCORE_NAMES) is not None
    if class_columns and not has_score:
        asked = columns.positive or guess_positive(class_columns) or min(class_columns)
        positive = positive_class(class_columns, asked)
        return replace(columns, score=class_columns[positive], positive=positive)
    further = [name for name in table.header if name.startswith(FURTHER_SCORE)]
    first = further.pop(0) if further and not has_score else None
    return replace(columns, score=first, against=columns.against or tuple(further))


def _class_columns(table: TableFile, labels: Sequence[str]) -> dict[str, str]:
    """Where three or more classes each have a column of scores, such as 'p_benign', its name by theirs."""
    if len(table.header) < 4:
        return {}
    spellings = set(labels)
    modelled = [each.removeprefix(LOG_LIKELIHOOD) for each in table.header if each.startswith(LOG_LIKELIHOOD)]
    classes = modelled or (Grouping.of(list(spellings)).used if 2 < len(spellings) <= MAX_GROUPS else ())
    for pattern in _CLASS_COLUMNS:
        found = {name: column for name in classes if (column := table.find(pattern.format(name)))}
        if len(set(found.values())) == len(found) > 2:
            return found
    return {}


def _with_class_scores(table: TableFile, cases: Cases, columns: dict[str, str], kept: np.ndarray) -> Cases:
    try:
        scores = {CLASS_SCORE + name: table.numbers(column) for name, column in columns.items()}
    except FileError as fault:
        return cases.noting(f"The classes' own scores are not used: the table {fault.reason}")
    if any(np.isnan(values[kept]).any() for values in scores.values()):
        return cases.noting("The classes' own scores are not used, because some are missing.")
    return replace(cases, measures={**cases.measures, **scores})


def _series(table: TableFile, name: str) -> ScoreSeries:
    scores = table.numbers(name)
    modelled = [each.removeprefix(LOG_LIKELIHOOD) for each in table.header if each.startswith(LOG_LIKELIHOOD)]
    classes: tuple[str, ...] = ()
    if name in ("score", "probability") and table.find("positive_class"):
        classes = Grouping.of(table.column("positive_class")).used
        if len(classes) > 1:
            raise FileError(table.path, f"mixes scores for {listed(classes)}. Keep one model's to a table.")
        classes = tuple(dict.fromkeys([*classes, *modelled])) if classes and modelled else ()
    if name == "score" and (modelled or "prevalence" in table.header):
        return ScoreSeries(name, scores, "log ratio", classes)
    return ScoreSeries(
        name, scores, "rank" if np.any((scores < 0) | (scores > 1)) else "probability", classes
    )


def _recorded_positive(series: ScoreSeries, labels: Sequence[str]) -> str | None:
    """The class that our own scores stand for, unless the labels are of other classes."""
    if series.classes and class_key(series.classes[0]) in map(class_key, set(labels)):
        return series.classes[0]
    return None


def _with_training(table: TableFile, cases: Cases, labelled: np.ndarray, no_patient: np.ndarray) -> Cases:
    """Add what the table says of training. Without 'trained_on', the split 'train' is taken at its word."""
    trained_on, blank = _flags(table, "trained_on", labelled)
    has_folds = table.find("fold") is not None
    if blank.all():
        if has_folds or not table.find("split"):
            return cases
        trained_on = _in_split(table, "train")
    if cases.patients is not None and trained_on.any():
        trained_on = np.bincount(cases.patients, trained_on)[cases.patients] > 0
    if (no_patient & trained_on).any():  # who could be anyone
        no_patient = np.ones(len(cases), bool)
    if table.find("unverified") and not blank.any():
        unverified = Grouping.of(table.column("unverified"))
    else:
        unverified = Grouping((UNKNOWN, NO_PATIENTS, NO_TRAINED_ON), np.where(blank, 2, no_patient))
    # A data set's own column "fold" passes into a model's scores, which unlike a fold's have novelty.
    cross_validated = has_folds and not (table.find("novelty") and any(table.column("novelty")))
    return replace(cases, trained_on=trained_on, unverified=unverified, cross_validated=cross_validated)


def _flags(table: TableFile, name: str, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a column says yes, and where it is blank or absent."""
    if not table.find(name):
        return np.zeros(len(labelled), bool), np.ones(len(labelled), bool)
    values = Grouping.of(table.column(name))
    if odd := [value for value in values.take(labelled).used if class_key(value) not in _FLAGS]:
        raise FileError(table.path, f"has {listed(odd)} in the column '{name}'. Write 0 or 1 in every row.")
    flags = np.array([_FLAGS.get(class_key(value), False) for value in values.names])
    return flags[values.codes], values.mask(UNKNOWN)


def _subgroups(table: TableFile, name: str) -> Grouping:
    groups = subgroups_of(table.column(name))
    if groups is None:
        raise FileError(table.path, f"has over {MAX_GROUPS} values in the column '{name}'. Group by another.")
    return groups


def _in_split(table: TableFile, name: str) -> np.ndarray:
    splits = Grouping.of(table.column("split"))
    return np.array([split_name(each) == split_name(name) for each in splits.names])[splits.codes]


def _with_the_rest(table: TableFile, cases: Cases, used: set[str]) -> Cases:
    """Add the files, the novelty, and every column that makes subgroups and is plainly not personal."""
    file = table.find(*_FILE_NAMES)
    measured = [name for name in table.header if name == "novelty" or name.startswith(LOG_LIKELIHOOD)]
    measures = {}
    for name in measured:
        with suppress(FileError):  # another tool's column of that name may hold anything
            measures[name] = table.numbers(name)
    others = [name for name in table.header if name not in {*used, file, *measured, *_OWN_COLUMNS}]
    patients = [] if cases.patients is None else list(map(str, cases.patients.tolist()))
    rest = plain_columns({name: table.column(name) for name in others}, patients)
    return replace(
        cases,
        files=table.column(file) if file else (),
        measures={title: values for title, values in measures.items() if np.isfinite(values).all()},
        groups={**cases.groups, **useful_subgroups({name: table.column(name) for name in rest})},
    )
