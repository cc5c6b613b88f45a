"""Writing a study's items and results as blobs."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hipviewer.io.volume import Volume
from hipviewer.parallel import spans
from hipviewer.serialization import to_tree
from hipviewer.study.state import Item, Study
from hipviewer.study.storage.container import Container
from hipviewer.study.storage.dataset_record import dataset_record
from hipviewer.study.storage.source_files import Places, Stamps
from hipviewer.study.storage.volume_record import VolumeFiles

ARRAY_KINDS = "biufUS"
_ENTRIES_AT_ONCE = 2000
_dumps = json.JSONEncoder(separators=(",", ":")).encode


class Written(NamedTuple):
    """`subject` is held so that its id stays its own. `needs` are all the blobs that it is made of."""

    subject: object
    digest: str
    needs: frozenset[str]


class StudyWriter:
    """Writes one state of a study. What `earlier` holds, by id, is in the file already and is not redone."""

    def __init__(self, container: Container, folder: Path, earlier: Mapping[int, Written]) -> None:
        self._container, self._places, self._earlier = container, Places(folder), earlier
        self.written: dict[int, Written] = {}
        self.needs: set[str] = set()

    def manifest(self, study: Study, stamps: Mapping[str, Stamps]) -> str:
        """Write everything, and return the digest of the manifest."""
        items = [*study.items.values(), *study.absent.values()]
        manifest = {
            "folder": str(self._places.folder),
            "items": [self._item(item, stamps.get(item.id)) for item in items],
            "results": {key: self._once(result, self._tree) for key, result in study.results.items()},
        }
        digest = self._json(manifest)
        self.needs.add(digest)
        return digest

    def _item(self, item: Item[Any], stamps: Stamps | None) -> dict[str, Any]:
        content = {"dataset": self._dataset, "volume": self._volume, "model": self._model}[item.kind]
        return {
            **{
                name: getattr(item, name)
                for name in ("id", "kind", "name", "revision", "simulated", "edited")
            },
            "inputs": dict(item.inputs),
            "path": item.path and self._places.text(item.path),
            "content": self._once(item.value, content),
            "split": item.split and self._once(item.split, self._tree),
            "sources": self._once(stamps, self._stamps) if stamps else None,
            "withheld": self._once(item.withheld, self._json) if item.withheld else None,
        }

    def _once(self, subject: object, write: Callable[[Any], str]) -> str:
        written = self.written.get(id(subject)) or self._earlier.get(id(subject))
        if written is None:
            outer, self.needs = self.needs, set()
            digest = write(subject)
            written, self.needs = Written(subject, digest, frozenset({digest, *self.needs})), outer
        self.written[id(subject)] = written
        self.needs |= written.needs
        return written.digest

    def _dataset(self, dataset: Any) -> str:
        return self._json(dataset_record(dataset, self._places.text))

    def _volume(self, volume: Volume | VolumeFiles) -> str:
        if isinstance(volume, Volume) and all(volume.sequence_sources):
            volume = VolumeFiles.of(volume)
        return self._tree(volume)

    def _model(self, model: Any) -> str:
        from hipviewer.model.file import model_bytes

        return self._container.put(model_bytes(model))

    def _stamps(self, stamps: Stamps) -> str:
        return self._json({self._places.text(path): stamp for path, stamp in stamps.items()})

    def _tree(self, value: object) -> str:
        return self._json(to_tree(value, self._refer))

    def _json(self, tree: object) -> str:
        return self._container.put(_encoded(tree).encode())

    def _refer(self, value: np.ndarray | Path) -> Any:
        if isinstance(value, Path):
            return {"$path": self._places.text(value)}
        if value.dtype.kind not in ARRAY_KINDS:
            raise TypeError(f"A study cannot store an array of {value.dtype}.")
        order: Any = "F" if np.isfortran(value) else "C"
        digest = self._once(value, lambda array: self._container.put(array.ravel(order).view(np.uint8).data))
        return {"$array": digest, "dtype": value.dtype.str, "shape": value.shape, "order": order}


def _encoded(tree: object) -> str:
    """As JSON. The library's quick encoder holds up the window's thread, so it is given a piece at a time."""
    if isinstance(tree, list):
        pieces = (_dumps(tree[span])[1:-1] for span in spans(len(tree), _ENTRIES_AT_ONCE))
        return f"[{','.join(pieces)}]"
    if not isinstance(tree, dict):
        return _dumps(tree)
    entries = list(tree.items())
    if len(entries) > _ENTRIES_AT_ONCE:
        pieces = (_dumps(dict(entries[span]))[1:-1] for span in spans(len(entries), _ENTRIES_AT_ONCE))
    else:
        pieces = (f"{_dumps(key)}:{_encoded(value)}" for key, value in entries)
    return f"{{{','.join(pieces)}}}"
