"""The columns that the options name, checked against those that the input has."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..io import Columns, Rows
from ..io.files.batches import names_of
from .models import choices

_MOST_NAMES = 10_000
_ROWS_BEFORE_DOUBT = 100


def checked(
    items: Iterable[Any], named: Mapping[str, str], source: str, note: Callable[[str], None]
) -> Iterator[Any]:
    """Pass a reader's items on, and stop at a column that isn't there. `named` maps columns to options.

    A header settles that at once. In JSON Lines a field may come late, so only the end of the input does,
    except for the key and the time, which every row needs.
    """
    missing, seen, rows = dict(named), dict[str, None](), 0

    def complaint(name: str) -> str:
        return f"{missing[name]}: {source} has no column {name!r}. {choices(name, seen)}"

    for item in items:
        if missing and isinstance(item, Columns | Rows):
            found = names_of(item)
            missing = {name: option for name, option in missing.items() if name not in found}
            seen.update(found if len(seen) < _MOST_NAMES else {})
            before, rows = rows, rows + len(item)
            for name, option in missing.items():
                in_doubt = before < _ROWS_BEFORE_DOUBT <= rows
                if isinstance(item, Columns) or (in_doubt and option in ("--key", "--time", "--pivot")):
                    raise ValueError(complaint(name))
                if in_doubt:
                    note(f"{option}: no row has had {name!r} so far.")
        yield item
    if missing and seen:
        raise ValueError(complaint(next(iter(missing))))
