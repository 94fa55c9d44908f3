"""Comparing a batch with a reference, column by column."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import narwhals as nw
import numpy as np

from ..cluster.catstream import check_types
from ..core.blocks import Block
from ..core.encoder import MAX_ATTRIBUTES, Encoder
from ..core.errors import RowError, check_number
from ..core.frames import as_frame, as_rows
from ..core.table import Column, Table, read_table
from ..core.tokens import MISSING, TIME, Tokens
from ..evolution import tables
from ..evolution.wording import condition, figures, percents, short
from ..methods.catstream.comparison import Tally, Verdict, compare_column, holm, is_only_sorted
from ..methods.catstream.states import Kind

_COLUMNS: dict[str, type] = {"attribute": str, "drifted": bool, "what": str, "value": str}
_COLUMNS |= {"before": float, "after": float, "p_value": float, "explanation": str}


def compare(
    reference: Any,
    current: Any,
    *,
    level: float = 0.05,
    types: Mapping[Hashable, Kind] | None = None,
    library: tables.Library | None = None,
) -> Any:
    """Which columns of `current` differ from `reference`, and how, as a frame with a row for each.

    A counter is compared by its rate, and text ids and time stamps only by whether they are there. Where the reference
    swings, as a recording does, a finding must lie beyond its swings. Shuffle a reference whose order means nothing.

    Parameters
    ----------
    reference, current
        Each is a pandas or Polars frame, a dict of columns or a list of rows.
    level
        The highest chance of any false finding, over all columns together.
    types
        As for `CatDrift`. A column that is declared as "ignore" gets no row.
    library
        Of the result: "pandas", "polars" or "pyarrow". By default that of the frames, or else pandas.

    Returns
    -------
    The columns `attribute`, `drifted`, `what`, `value`, `before`, `after`, `p_value` and `explanation`.
    `p_value` is adjusted for the number of columns, and `drifted` says whether it is at most `level`. `what` names
    the column's plainest change, which `before` and `after` measure:

    - "missing": the share of rows without it.
    - "share", "new value": the share of rows that hold `value`, or without one any value that the reference lacks.
    - "level", "spread": a number's mean, or its standard deviation.
    - "rate": a counter's mean step.

    Examples
    --------
    >>> from river_catdrift import drift
    >>> ages = [20 + 17 * n % 50 for n in range(1000)]
    >>> training = {"age": ages, "plan": ["free", "paid"] * 500}
    >>> today = {"age": [-1 if n % 19 == 0 else ages[n] for n in range(1000)], "plan": ["free", "paid"] * 500}
    >>> drift.compare(training, today)[["attribute", "drifted", "what", "value", "before", "after"]]
      attribute  drifted       what value  before  after
    0       age     True  new value    -1     0.0  0.053
    1      plan    False      share  free     0.5  0.500
    """
    check_number("level", level, 0, 1)
    check_types(types)
    types = types or {}
    encoder = Encoder(literal=False, categories=[name for name in types if types[name] == "category"])
    earlier, later = _read(encoder, reference, "reference"), _read(encoder, current, "current")
    names = _names([reference, current], [*earlier.columns, *later.columns])
    if len(names) > MAX_ATTRIBUTES:
        raise RowError(
            f"the two batches may have {MAX_ATTRIBUTES:,} columns at most, and have {len(names):,}"
        )
    if unknown := [name for name in types if name not in names]:
        raise ValueError(f"types names {unknown[0]!r}, which neither batch has")
    names = [name for name in names if types.get(name) != "ignore"]
    with np.errstate(all="ignore"):
        tallies = [Tally(_tokens(earlier, name), _tokens(later, name)) for name in names]
        is_ordered = not is_only_sorted(tallies)
        verdicts = [compare_column(types.get(name), one, is_ordered) for name, one in zip(names, tallies)]
    records = []
    for name, verdict, p_value in zip(
        names, verdicts, holm(np.array([one.p_value for one in verdicts])).tolist()
    ):
        value = None if verdict.token is None else _value(encoder, [later, earlier], name, verdict.token)
        excuse = "Within the reference's own swings: " if verdict.has_swings else "No clear change: "
        records.append(
            {"attribute": name, "drifted": p_value <= level, "what": verdict.what, "value": value}
            | {"before": verdict.before, "after": verdict.after, "p_value": p_value}
            | {"explanation": excuse * (p_value > level) + _sentence(name, value, verdict)}
        )
    return tables.frame_of(records, _COLUMNS, library or _library_of(current, reference))


def _read(encoder: Encoder, X: Any, which: str) -> Table:
    try:
        if (table := read_table(X, encoder.is_literal, MAX_ATTRIBUTES)) is not None:
            return table
        rows = [encoder.take(x) for x in as_rows(X)]
    except RowError as error:
        raise RowError(f"{which}: {error}") from None
    if not rows:
        raise RowError(f"{which} has no rows")
    columns = np.array(Block.from_rows(rows, len(encoder.slots)).tokens.T, order="C")
    return Table(dict(zip(encoder.slots, map(Column, columns))), len(rows))


def _tokens(table: Table, name: Hashable) -> Tokens:
    column = table.columns.get(name)
    return column.spread(column.tokens) if column else np.full(table.n_rows, MISSING)


def _value(encoder: Encoder, batches: list[Table], name: Hashable, token: int) -> Any:
    """As the user spelled it."""
    if token == TIME:
        return "(a time)"
    for column in (table.columns.get(name) for table in batches):
        if column and column.values and (is_it := column.tokens == token).any():
            return column.values[is_it.argmax()]
    return encoder.attribute(name, np.array([token])).values[0]


def _names(batches: list[Any], slots: list[Hashable]) -> list[Hashable]:
    """In the frames' own order, with those that hold nothing, and without those that were flattened into others."""
    given: list[Hashable] = []
    for X in batches:
        frame = as_frame(X)
        given += frame.columns if frame is not None else X if isinstance(X, Mapping) else X[0]
    known, nests = (
        set(slots),
        {str(name)[:at] for name in slots for at, c in enumerate(str(name)) if c in ".["},
    )
    return list(dict.fromkeys([*(name for name in given if name in known or str(name) not in nests), *slots]))


def _library_of(*batches: Any) -> Any:
    frames = [frame for frame in map(as_frame, batches) if frame is not None]
    return nw.get_native_namespace(frames[0]).__name__ if frames else "pandas"


def _sentence(name: Hashable, value: Any, verdict: Verdict) -> str:
    if verdict.what in ("level", "spread", "rate"):
        after, before = figures(verdict.after, verdict.before)
        verb = {"level": "averages", "spread": "has a standard deviation of", "rate": "counts by"}[
            verdict.what
        ]
        return f"{short(name)} {verb} {after}, against {before} in the reference."
    after, before = percents(verdict.after, verdict.before)
    if verdict.what == "missing":
        return f"{short(name)} is missing from {after} of rows, against {before} in the reference."
    if value is None:
        return f"{short(name)} has a value that the reference lacks in {after} of rows."
    return f"{condition(name, value)} is in {after} of rows, against {before} in the reference."
