"""A row's fields by name, where dots lead into nested rows."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any


def field_of(row: Mapping[Any, Any], name: Hashable) -> Any:
    """A row's field, or None if it has none of that name."""
    if name in row or not isinstance(name, str):
        return row.get(name)
    outer, _, inner = name.partition(".")
    return field_of(row[outer], inner) if isinstance(row.get(outer), Mapping) else None
