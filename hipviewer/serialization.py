"""Turns dataclasses into trees of JSON values and back, under the names that their schemas give.

The way back is led by the type that the caller asks for. A file never names code to run or a class to import.
"""

import dataclasses
import enum
import types
from collections import abc
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from hipviewer.schema import TYPE_KEY, NotUnderstood, Tree, check_keys, schema_of

_PLAIN = frozenset({str, int, float, bool, type(None)})


def to_tree(
    value: Any, refer: Callable[[np.ndarray | Path], Any] | None = None, *, tagged: bool = True
) -> Any:
    """`value` as JSON values, with each array and path replaced by what `refer` returns.

    `tagged` records carry their schema's name, which tells the members of a union apart.
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray | Path):
        return refer(value) if refer else value
    if dataclasses.is_dataclass(value):
        schema = schema_of(type(value))
        tag = {TYPE_KEY: schema.name} if tagged and schema.name else {}
        fields = schema.keys.items()
        return tag | {key: to_tree(getattr(value, name), refer, tagged=tagged) for name, key in fields}
    if isinstance(value, abc.Mapping):
        return {str(key): to_tree(entry, refer, tagged=tagged) for key, entry in value.items()}
    if isinstance(value, abc.Sequence | abc.Set) and not isinstance(value, bytes):
        entries = sorted(value) if isinstance(value, abc.Set) else value
        return [entry if type(entry) in _PLAIN else to_tree(entry, refer, tagged=tagged) for entry in entries]
    raise TypeError(f"A {type(value).__name__} cannot be stored.")


def from_tree(kind: Any, tree: Any) -> Any:
    """The value of type `kind` that `to_tree` made `tree` of. Raises ValueError if it does not fit."""
    if type(tree) is kind:
        return tree
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (Any, object) or isinstance(kind, TypeVar):
        return tree
    if origin in (Union, types.UnionType):
        return _member_of_union(arguments, tree)
    if origin is Literal:
        if isinstance(tree, str | int) and tree in arguments:
            return tree
    elif dataclasses.is_dataclass(origin) and isinstance(origin, type):
        if isinstance(tree, origin):
            return tree
        if isinstance(tree, dict):
            return _record(origin, tree)
    elif hasattr(origin, "_fields"):
        if isinstance(tree, list | tuple):
            return origin(
                *(from_tree(*pair) for pair in zip(get_type_hints(origin).values(), tree, strict=True))
            )
    elif origin in (dict, abc.Mapping):
        if isinstance(tree, abc.Mapping):
            key_kind, entry_kind = arguments or (str, Any)
            return {(int(k) if key_kind is int else k): from_tree(entry_kind, v) for k, v in tree.items()}
    elif origin in (tuple, list, set, frozenset, abc.Sequence):
        if isinstance(tree, list | tuple | set | frozenset):
            fixed = origin is tuple and arguments and arguments[-1] is not Ellipsis
            kinds = arguments if fixed else [arguments[0] if arguments else Any] * len(tree)
            entries = [from_tree(*pair) for pair in zip(kinds, tree, strict=True)]
            return tuple(entries) if origin is abc.Sequence else origin(entries)
        if origin is abc.Sequence and isinstance(tree, np.ndarray):
            return tree
    elif isinstance(tree, origin):
        return tree
    elif (origin is float and isinstance(tree, int)) or issubclass(origin, enum.Enum):
        return origin(tree)
    raise ValueError(f"found {type(tree).__name__} in place of {getattr(origin, '__name__', origin)}")


def _member_of_union(kinds: tuple[Any, ...], tree: Any) -> Any:
    if type(tree) in kinds:
        return tree
    if isinstance(tree, dict) and TYPE_KEY in tree:
        for kind in kinds:
            if dataclasses.is_dataclass(kind) and schema_of(kind).name == tree[TYPE_KEY]:  # type: ignore[arg-type]
                return from_tree(kind, tree)
    for kind in kinds:
        try:
            return from_tree(kind, tree)
        except NotUnderstood:
            raise
        except ValueError:
            continue
    raise ValueError(f"found an unexpected {type(tree).__name__}")


def _record(kind: type, tree: Tree) -> Any:
    schema, hints = schema_of(kind), _type_hints(kind)
    check_keys(tree, schema.keys.values())
    values = {name: from_tree(hints[name], tree[key]) for name, key in schema.keys.items() if key in tree}
    try:
        return kind(**values)
    except TypeError as error:
        raise ValueError(f"found an incomplete {schema.name}") from error


@cache
def _type_hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind, localns={"np": np})
