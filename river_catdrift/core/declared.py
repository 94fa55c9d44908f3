"""Attributes that the user has named, and that the rows don't have."""

from __future__ import annotations

import difflib
import warnings
from collections.abc import Collection, Hashable, Iterable


def warn_of_unseen(types: Iterable[Hashable], seen: Collection[Hashable], n_rows: int) -> None:
    """Warn of each key of `types` that no row has had. It is no error, since the attribute may yet come."""
    for name in types:
        if name not in seen:
            alike = difflib.get_close_matches(str(name), list(map(str, seen)), 1)
            hint = f" Did you mean {alike[0]!r}?" if alike else ""
            warnings.warn(
                f"types names {name!r}, which none of the first {n_rows:,} rows has.{hint}", stacklevel=2
            )
