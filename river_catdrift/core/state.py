"""Objects to plain data and back.

Stored state names a class by its tag and never by its module, so it survives moves and renames.
A change to the fields of a stored class needs a new `FORMAT` and a migration, unless the class is part of a
cache that can be rebuilt, or it is a dataclass whose new field has a default.
"""

from __future__ import annotations

import dataclasses
import functools
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import format1
from .errors import StateError

FORMAT = 2  # of pickled models and of state folders

_WORTH_COMPRESSING = 1024  # bytes

T = TypeVar("T")
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}

# Makes an object from its stored fields, and gets a function that unpacks those that it needs.
Reader = Callable[[dict[str, Any], Callable[[Any], Any]], Any]
_READERS: dict[str, Reader] = {}
_WRITERS: dict[type, Callable[[Any], Part]] = {}


class Part(NamedTuple):
    """Named fields that belong to no class. A missing one is noticed, unlike a missing key of a dict."""

    tag: str
    fields: dict[str, Any]


def stored(tag: str) -> Callable[[type[T]], type[T]]:
    """Let `pack` store a class under `tag`.

    Attributes whose names start with an underscore are caches. They are left out, and the class's
    `_restore` method, if it has one, rebuilds them.
    """

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag], _TAGS[cls] = cls, tag
        return cls

    return register


def convert(cls: type[T], writer: Callable[[T], Part], readers: Mapping[str, Reader]) -> None:
    """Store a class as something else than its attributes, and read it back from parts with these tags."""
    _WRITERS[cls] = writer
    _READERS.update(readers)


def dump(root: object) -> dict[str, Any]:
    """`root` as plain data, with its format and the names of its parts' fields."""
    names: dict[str, list[str]] = {}
    model = pack(root, names)
    return {"format": FORMAT, "fields": {tag: " ".join(names[tag]) for tag in names}, "model": model}


def load(state: Mapping[str, Any]) -> Any:
    """The inverse of `dump`, for this format and earlier ones. Anything incomplete is refused."""
    if (found := state.get("format")) not in range(1, FORMAT + 1):
        raise StateError(
            f"this model was stored in format {found!r}, and this version of river-catdrift reads "
            f"formats up to {FORMAT}. Upgrade river-catdrift to open it."
        )
    require(state, ["model"] if found == 1 else ["model", "fields"], "top level")
    names = format1.FIELDS if found == 1 else state["fields"]
    _check([state["model"]], {tag: fields.split() for tag, fields in names.items()}, set())
    return unpack(state["model"])


def require(fields: Mapping[str, Any], names: Iterable[str], part: str) -> None:
    for name in names:
        if name not in fields:
            raise StateError(f"the stored state is incomplete: its {part} lacks the field {name!r}")


def _check(items: Iterable[Any], names: dict[str, list[str]], seen: set[int]) -> None:
    for item in items:
        if type(item) not in (dict, list, tuple) or id(item) in seen:
            continue
        seen.add(id(item))
        if type(item) is not tuple:
            _check(item.values() if type(item) is dict else item, names, seen)
        elif item[0] in ("tuple", "deque"):
            _check(item[-1], names, seen)
        elif item[0] not in ("array", "zlib", "random", "value"):
            require(names, item[:1], "list of parts")
            require(item[-1], names[item[0]], f"part {item[0]!r}")
            _check(item[-1].values(), names, seen)


def pack(root: object, names: dict[str, list[str]] | None = None) -> Any:
    """Turn `root` into lists, dicts and scalars. Every tuple in the result starts with a tag.

    `names` is filled with the fields that all parts of each tag have.
    """
    done: dict[int, tuple[object, Any]] = {}

    def visit(item: Any) -> Any:
        if item is None or type(item) in (str, int, float, bool, bytes):
            return item
        if id(item) not in done:  # what is shared stays shared
            done[id(item)] = item, plain(item)
        return done[id(item)][1]

    def tagged(tag: str, fields: dict[str, Any]) -> Any:
        if names is not None:
            names[tag] = [name for name in names.get(tag, fields) if name in fields]
        return tag, {name: visit(value) for name, value in fields.items()}

    def plain(item: Any) -> Any:
        kind: type = type(item)
        if kind in _TAGS:
            own = _declared(kind)[0] or vars(item)
            return tagged(_TAGS[kind], {name: getattr(item, name) for name in own if name[0] != "_"})
        if kind is Part:
            return tagged(*item)
        if kind in _WRITERS:
            return tagged(*_WRITERS[kind](item))
        if kind is dict:
            return {key: visit(value) for key, value in item.items()}
        if kind is list:
            return [visit(value) for value in item]
        if kind is tuple:
            return "tuple", [visit(value) for value in item]
        if kind is deque:
            return "deque", item.maxlen, [visit(value) for value in item]
        if kind is np.ndarray:
            data = item.tobytes()
            if len(data) >= _WORTH_COMPRESSING and len(small := zlib.compress(data, 1)) < len(data) // 2:
                return "zlib", item.dtype.str, item.shape, small
            return "array", item.dtype.str, item.shape, data
        if kind is np.random.Generator:
            return "random", item.bit_generator.state
        if isinstance(item, np.generic):
            return item.item()
        return "value", item  # one of the user's own, such as a date

    try:
        return visit(root)
    finally:
        done.clear()  # the functions above form a cycle, which would hold all of it until it is collected


def unpack(root: Any) -> Any:
    """The inverse of `pack`."""
    done: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if type(item) not in (dict, list, tuple):
            return item
        if id(item) not in done:
            done[id(item)] = build(item)
        return done[id(item)]

    def build(item: Any) -> Any:
        if type(item) is dict:
            return {key: visit(value) for key, value in item.items()}
        if type(item) is list:
            return [visit(value) for value in item]
        match item:
            case "tuple", values:
                return tuple(map(visit, values))
            case "deque", maxlen, values:
                return deque(map(visit, values), maxlen)
            case "array", dtype, shape, data:
                return np.frombuffer(data, dtype).reshape(shape).copy()
            case "zlib", dtype, shape, data:
                return build(("array", dtype, shape, zlib.decompress(data)))
            case "random", state:
                generator = np.random.default_rng(0)
                generator.bit_generator.state = state
                return generator
            case "value", value:
                return value
            case tag, fields if tag in _READERS:
                return _READERS[tag](fields, visit)
            case tag, fields if tag in _CLASSES:
                return _instance(tag, build(fields))
        raise StateError(f"the stored state holds an unknown part, {item[0]!r}")

    try:
        return visit(root)
    finally:
        done.clear()


@functools.cache
def _declared(cls: type) -> tuple[list[str], dict[str, Any]]:
    """A dataclass's fields, and their defaults. Other classes have none."""
    fields = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    defaults = {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}
    return [f.name for f in fields], defaults


def _instance(tag: str, fields: dict[str, Any]) -> Any:
    cls = _CLASSES[tag]
    names, defaults = _declared(cls)
    fields = defaults | fields
    require(fields, names, f"part {tag!r}")
    instance: Any = object.__new__(cls)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    if hasattr(instance, "_restore"):
        instance._restore()
    return instance
