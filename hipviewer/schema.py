"""The names under which dataclasses are stored. They are declared, so that they outlive the names in the code."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from hipviewer.settings import Settings

T = TypeVar("T")
Tree = dict[str, Any]
TYPE_KEY = "$type"
NOT_STORED = {"stored": False}
"""The metadata of a field that whatever holds the record sets again."""


class NotUnderstood(ValueError):
    """A stored field that the schema lacks, as when a later release wrote it."""


@dataclasses.dataclass(frozen=True)
class Schema:
    """`keys` gives each attribute's stored name."""

    name: str
    keys: Mapping[str, str]


SCHEMAS: dict[type, Schema] = {}


def stored_as(name: str, keys: str = "", /, **renamed: str) -> Callable[[type[T]], type[T]]:
    """Declare how a dataclass is stored. Every field must be named, so that none can be renamed unnoticed.

    `keys` lists the attributes that are stored under their own names, and `renamed` gives the stored names of
    the others. A field that is added later needs a default, which older files get.
    """

    def declare(kind: type[T]) -> type[T]:
        schema = Schema(name, {key: key for key in keys.split()} | renamed)
        fields = dataclasses.fields(kind)  # type: ignore[arg-type]
        attributes = {field.name for field in fields if field.init and field.metadata != NOT_STORED}
        if differing := attributes ^ set(schema.keys):
            raise TypeError(f"The schema and the fields of {kind.__name__} differ in {sorted(differing)}.")
        SCHEMAS[kind] = schema
        return kind

    return declare


def schema_of(kind: type) -> Schema:
    if kind not in SCHEMAS and issubclass(kind, Settings):
        return Schema("", {name: setting.key for name, setting in kind.declared().items()})
    if kind not in SCHEMAS:
        raise TypeError(f"A {kind.__name__} has no schema. Declare one with `stored_as`.")
    return SCHEMAS[kind]


def check_keys(tree: Mapping[str, Any], known: Iterable[str]) -> None:
    """Passing over a field could change what the others mean."""
    if unknown := tree.keys() - {TYPE_KEY, *known}:
        raise NotUnderstood(f"the field '{min(unknown)}' is not understood")
