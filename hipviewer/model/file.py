"""The .hip file: a zip archive of `model.json` and of each part's arrays, as docs/hip-format.md describes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from hipviewer.codec.part import CodecPart
from hipviewer.detection.detector import Detector
from hipviewer.detection.novelty import Novelty
from hipviewer.detection.patch import SIDE
from hipviewer.detection.whole.detector import WholeImageDetector
from hipviewer.errors import FileError, HipviewerError, NewerFile
from hipviewer.files import write_bytes
from hipviewer.hip.planned import PlannedDensity
from hipviewer.imaging.copies import FINGERPRINT_BYTES
from hipviewer.io.image import GreyScale
from hipviewer.io.zipped_arrays import read_zipped, zipped_bytes
from hipviewer.model.densities import DENSITY_KINDS
from hipviewer.model.depth import Depth
from hipviewer.model.inputs import InputSpec
from hipviewer.model.model import Model, UnfinishedModel
from hipviewer.model.record import TrainingRecord
from hipviewer.model.training_set import TrainingSetHashes
from hipviewer.schema import NotUnderstood
from hipviewer.serialization import from_tree, to_tree

FORMAT, VERSION = "hipviewer model", 2
MAX_BYTES = 1 << 30
_MANIFEST = "model.json"
_NONSENSE = (
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    AttributeError,
    RuntimeError,
    HipviewerError,
)
_ADDED_TO_RECORD = ("left_out", "synthetic")
_PLACEHOLDERS = ("removed", "anonymous", "anonymized", "anonymised", "anon", "unknown", "not known", "none")
"""What version 1 may have recorded as if it were a patient."""


class Part(Protocol):
    VERSION: ClassVar[int]

    def to_arrays(self) -> dict[str, np.ndarray]: ...
    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self: ...


_OPTIONAL_PARTS: dict[str, type[Part]] = {
    "detector": Detector,
    "novelty": Novelty,
    "codec": CodecPart,
    "whole_image": WholeImageDetector,
}
_KINDS = DENSITY_KINDS | _OPTIONAL_PARTS


def save_model(model: Model, path: str | Path) -> None:
    """Write a .hip file, whole or not at all.

    Parameters
    ----------
    model
        One that is `finished`.
    path
        The file to write.

    Examples
    --------
    >>> hipviewer.save_model(model, "masses.hip")
    """
    if not model.finished:
        raise UnfinishedModel
    write_bytes(Path(path), model_bytes(model))


def model_fingerprint(model: Model) -> str:
    """The same for two models only if they would be saved alike."""
    return hashlib.sha256(model_bytes(model)).hexdigest()[:16]


def model_bytes(model: Model) -> bytes:
    """A model of version 1 is written as it was read, so that it keeps its fingerprint."""
    densities = (model.class_densities or {}).values()
    parts: dict[str, Part] = {f"density{index}": part for index, part in enumerate(densities)}
    parts |= {name: getattr(model, name) for name in _OPTIONAL_PARTS if getattr(model, name) is not None}
    kinds = {kind: name for name, kind in _KINDS.items()}
    inputs, record, training_set = model.inputs, to_tree(model.record, tagged=False), model.training_set
    added = {name: record.pop(name) for name in _ADDED_TO_RECORD}
    manifest = {
        "format": FORMAT,
        "version": 1 if training_set.keys is None else VERSION,
        "classes": model.classes,
        "positive": model.positive,
        "inputs": {
            "scale": asdict(inputs.scale),
            "black": inputs.black,
            "white": inputs.white,
            "pixel_size": inputs.pixel_size,
            "shape": inputs.shape,
        },
        "record": record,
        "salt": training_set.salt.hex(),
        "parts": {
            name: {"kind": kinds[type(part)], "version": _version(part)} for name, part in parts.items()
        },
    }
    arrays = {
        f"{name}/{key}": array for name, part in parts.items() for key, array in part.to_arrays().items()
    }
    arrays["roster"] = training_set.hashes
    if training_set.keys is not None:
        manifest["training_set"] = added | {
            "brightness": inputs.depth.brightness,
            "overstated_depth": inputs.depth.overstated,
            "sides": inputs.sides,
            "mammogram_side": inputs.mammogram_side,
            "intent": inputs.intent,
            "has_all_patients": training_set.has_all_patients,
            "keys": training_set.keys,
            "finished": model.finished,
        }
        for name, fingerprints in (
            ("fingerprints", training_set.fingerprints),
            ("films", training_set.mammograms),
        ):
            arrays[name] = np.frombuffer(b"".join(fingerprints), np.uint8).reshape(-1, FINGERPRINT_BYTES)
    return zipped_bytes(arrays, {_MANIFEST: json.dumps(manifest, indent=1).encode()})


def _version(part: Part) -> int:
    return 1 if isinstance(part, PlannedDensity) and part.arrays_of_version_1 else part.VERSION


def load_model(path: str | Path) -> Model:
    """Read a .hip file. One that is damaged, or of a later release, is refused.

    Parameters
    ----------
    path
        A file that this or any earlier release wrote.

    Returns
    -------
    Model

    Examples
    --------
    >>> hipviewer.save_model(model, "masses.hip")
    >>> hipviewer.load_model("masses.hip").classes
    ('mass', 'normal')
    """
    path = Path(path)
    if not path.is_file():
        raise FileError(path, "is not a file. Give the .hip file that training wrote.")
    return model_from_bytes(path, path)


def model_from_bytes(content: bytes | Path, path: Path) -> Model:
    """The inverse of `model_bytes`. `path` is for messages."""
    try:
        arrays, others = read_zipped(content, MAX_BYTES)
        manifest = json.loads(others[_MANIFEST])
        _check_versions(manifest)
        return _model(manifest, arrays)
    except NotUnderstood as error:
        raise NewerFile(path) from error
    except FileError:
        raise
    except _NONSENSE as error:
        raise FileError(
            path, "is not a hipviewer model, or is truncated or damaged. Copy it again, or train it again."
        ) from error


def _check_versions(manifest: dict[str, Any]) -> None:
    if manifest["format"] != FORMAT:
        raise ValueError("another format")
    if manifest["version"] > VERSION or any(
        part["kind"] not in _KINDS or part["version"] > _KINDS[part["kind"]].VERSION
        for part in manifest["parts"].values()
    ):
        raise NotUnderstood("a later version")


def _model(manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    def part(name: str, kinds: Mapping[str, Any]) -> Any:
        own = {
            key.removeprefix(f"{name}/"): array for key, array in arrays.items() if key.startswith(f"{name}/")
        }
        return kinds[manifest["parts"][name]["kind"]].from_arrays(own)

    facts = _facts_of_version_1(manifest) if manifest["version"] == 1 else manifest["training_set"]
    record = from_tree(TrainingRecord, manifest["record"] | {name: facts[name] for name in _ADDED_TO_RECORD})
    classes, positive = manifest["classes"], manifest["positive"]
    if not classes or classes != list(record.classes) or positive not in (None, *classes):
        raise ValueError("the classes do not fit together")
    densities = None
    if facts["finished"] or "detector" not in manifest["parts"]:
        densities = {name: part(f"density{index}", DENSITY_KINDS) for index, name in enumerate(classes)}
    model = Model(
        positive,
        _inputs(facts, **manifest["inputs"]),
        record,
        _training_set(manifest["salt"], facts, arrays),
        densities,
        **{
            name: part(name, {name: kind})
            for name, kind in _OPTIONAL_PARTS.items()
            if name in manifest["parts"]
        },
    )
    # Parts whose arrays do not fit together fail here, and not in the middle of the user's work.
    blank = np.zeros((1, SIDE, SIDE), np.float32)
    if model.detector is not None and model.detector.evidence(blank).shape != (1, len(classes)):
        raise ValueError("the detector has other classes")
    if model.novelty is not None:
        model.novelty.score(blank)
    return model


def _facts_of_version_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """What version 2 holds under "training_set", as far as the rest of the file tells it."""
    inputs, record = manifest["inputs"], manifest["record"]
    return {
        "left_out": "",
        "synthetic": record["simulated"],
        "brightness": 3 / 8,
        "overstated_depth": inputs["scale"]["bits"] == 16 and inputs["white"] < inputs["scale"]["high"],
        "sides": [max(inputs["shape"])] * 2,
        "mammogram_side": None,
        "intent": "",
        "has_all_patients": all(each["patients"] for each in record["classes"].values()),
        "keys": None,
        "finished": True,
    }


def _inputs(
    facts: dict[str, Any],
    scale: dict[str, Any],
    black: float,
    white: float,
    pixel_size: float | None,
    shape: list[int],
) -> InputSpec:
    (rows, columns), (shortest, longest) = map(int, shape), map(int, facts["sides"])
    side = facts["mammogram_side"]
    if not black < white or any(
        size is not None and not size > 0 for size in (rows, columns, pixel_size, side)
    ):
        raise ValueError("impossible inputs")
    depth = Depth(
        GreyScale(**scale), black, white, float(facts["brightness"]), bool(facts["overstated_depth"])
    )
    return InputSpec(depth, pixel_size, (rows, columns), (shortest, longest), side, str(facts["intent"]))


def _training_set(salt: str, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> TrainingSetHashes:
    def fingerprints(name: str) -> tuple[bytes, ...]:
        if arrays[name].dtype != np.uint8 or arrays[name].shape[1:] != (FINGERPRINT_BYTES,):
            raise ValueError("these are no fingerprints")
        return tuple(map(bytes, arrays[name]))

    if arrays["roster"].dtype != np.uint64 or arrays["roster"].ndim != 1:
        raise ValueError("these are no hashes")
    known = TrainingSetHashes(
        bytes.fromhex(salt)[:16], arrays["roster"], (), (), bool(facts["has_all_patients"]), None
    )
    if facts["keys"] is None:
        return replace(known, has_all_patients=False) if known.has_patients(_PLACEHOLDERS).any() else known
    keys = tuple(map(str, facts["keys"]))
    return replace(
        known, fingerprints=fingerprints("fingerprints"), mammograms=fingerprints("films"), keys=keys
    )
