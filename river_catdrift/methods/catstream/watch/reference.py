"""What is usual at one moment, as plain data that lasts: each signal's mean, and the limits around it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.counts import Floats
from ....core.state import stored
from ....core.tokens import MISSING, Tokens, as_floats
from ..parameters import HEAVY_SHARE
from ..states.stateless import CALENDAR
from . import layout
from .layout import MEAN_NOW, NEVER, PAIR, PAIR_BASE, RING, ROWS, TICK, VALUE
from .limits import find_limits
from .reading import Reading
from .signals import Signals
from .summary import usual_past
from .watch import Watch

_FIRST_LENGTH = 1
_HEAVY_TAIL = 1.15  # times as far out as the farthest of so many normal rows
WIDTHS = (TICK << _FIRST_LENGTH) << np.arange(8)  # of the windows that have limits, in rows

KINDS = {
    "category": layout.CATEGORY,
    "many": layout.MANY,
    "number": layout.MEASURE,
    "counter": layout.COUNTER,
}
ROLES = {
    "missing": layout.ABSENT,
    "changed": layout.CHANGED,
    "new": layout.NOVEL,
    "repeated": layout.SAME,
    "level": layout.LEVEL,
    "step": layout.STEP,
    "value": VALUE,
    "pair": PAIR,
}
_KIND_NAMES, _ROLE_NAMES = ({code: name for name, code in names.items()} for names in (KINDS, ROLES))


@stored("reference column")
@dataclass(frozen=True, slots=True, kw_only=True)
class ReferenceColumn:
    """One attribute's signals. Kinds and roles go by name, so that another revision reads them.

    Attributes
    ----------
    keys, values
        For a value or a pair of values, their tokens and the user's own spelling.
    means, limits
        By signal, its mean. By side (down, up), window and signal, how far from there a window's mean is news.
        A number is held as its distance from `origin`, in `unit`s.
    strays
        Of a number with a heavy tail, by side and window: how many rows may lie any distance out by chance.
    latest
        Of a column with many values, the last ones.
    """

    name: Hashable
    kind: str
    rows: tuple[int, int]
    roles: list[str]
    keys: list[tuple[int, ...]]
    values: list[Any]
    means: Floats
    limits: Floats
    origin: float = 0.0
    unit: float = 1.0
    direction: float = 0.0
    latest: Tokens | None = None
    strays: NDArray[np.int64] | None = None

    def known(self) -> Tokens:
        return np.array(sorted(key[0] for key in self.keys if len(key) == 1), np.int64)

    def series(self, role: str, tokens: Tokens) -> Floats:
        """The "level" or the "step" in each of these rows that has a number."""
        numbers = as_floats(tokens)[np.isfinite(as_floats(tokens))]
        if self.kind == "counter":
            numbers = np.diff(numbers)[np.diff(numbers) * self.direction >= 0]
        return (np.abs(np.diff(numbers)) if role == "step" else numbers - self.origin) / self.unit

    def blank_signals(self, c: int) -> tuple[Signals, NDArray[np.intp]]:
        """Signals for the watch's loop to trace, and the place of each of this column's among them."""
        known, has_order = self.known(), "pair" in self.roles
        reading = Reading(KINDS[self.kind], known, has_order, self.direction, self.origin, self.unit)
        part = Signals.of(c, reading, known[:0], 0)
        wanted = []
        for role, key in zip(self.roles, self.keys):
            if role == "pair":
                first, second = known.searchsorted(key).tolist()
                part, key = part.with_signal(PAIR, first * PAIR_BASE + second), (first * PAIR_BASE + second,)
            wanted.append((ROLES[role], key[0] if key else 0))
        places = {signal: s for s, signal in enumerate(part.signals[["role", "key"]].tolist())}
        return part, np.array([places[signal] for signal in wanted], np.intp)


@stored("reference")
@dataclass(frozen=True, slots=True, kw_only=True)
class Reference:
    """`others` are the attributes that aren't held against it. `is_open`: new attributes were common."""

    n_rows: int
    columns: list[ReferenceColumn]
    others: list[Hashable]
    is_open: bool

    def absent(self, name: Hashable) -> ReferenceColumn:
        """The column of an attribute that the reference never had. It may come as seldom as a new value."""
        limits = np.full((2, len(WIDTHS), 1), np.inf)
        for column in self.columns:
            if column.kind != "many":
                np.minimum(
                    limits[0, :, 0], column.limits[1, :, column.roles.index("new")], out=limits[0, :, 0]
                )
        first = min((column.rows[0] for column in self.columns), default=0)
        return ReferenceColumn(
            name=name,
            kind="category",
            rows=(first, self.n_rows),
            roles=["missing"],
            keys=[()],
            values=[None],
            means=np.ones(1),
            limits=limits,
        )


def reference_of(watch: Watch, set_aside: Mapping[Hashable, str]) -> Reference:
    columns, board = watch.columns, watch.columns.board
    held = [c for c in columns.watched() if set_aside.get(columns.name(c)) != CALENDAR]
    if not held:
        raise ValueError("freeze() needs a column to watch, and the rows so far have none")
    names = set(map(columns.name, held))
    return Reference(
        n_rows=board.n_rows,
        columns=[_column(watch, c) for c in held],
        others=[name for name in columns.slots if name not in names],
        is_open=bool(board.head["flooded_until"] > board.n_rows),
    )


def _column(watch: Watch, c: int) -> ReferenceColumn:
    columns, board, part = watch.columns, watch.columns.board, usual_past(watch, c)
    column, signals = part.columns[0], part.signals
    kind, limits = _KIND_NAMES[column["kind"]], _limits(watch, part)
    means = part.table[MEAN_NOW].astype(float)
    if kind != "many":
        means[layout.NOVEL], limits[..., layout.NOVEL] = 0, _limits_of_new_values(watch, part)
    # Where values are few, "repeated" only mirrors "changed".
    is_kept = np.isin(signals["role"], list(ROLES.values())) & (
        (signals["role"] != layout.SAME) | (kind == "many")
    )
    tokens = dict(signals[signals["role"] == VALUE][["id", "key"]].tolist())
    keys: list[tuple[int, ...]] = [
        (key,)
        if role == VALUE
        else tuple(tokens[id] for id in divmod(key, PAIR_BASE))
        if role == PAIR
        else ()
        for role, key in signals[is_kept][["role", "key"]].tolist()
    ]
    spelled = {token: columns.spell(c, token) for token in tokens.values()}
    n_known = int(part.table[ROWS].max())
    found = ReferenceColumn(
        name=columns.name(c),
        kind=kind,
        rows=(max(board.n_rows - n_known, 0), board.n_rows),
        roles=[_ROLE_NAMES[role] for role in signals["role"][is_kept].tolist()],
        keys=keys,
        values=[spelled[key[0]] if len(key) == 1 else tuple(map(spelled.get, key)) or None for key in keys],
        means=means[is_kept],
        limits=np.ascontiguousarray(limits[..., is_kept]),
        direction=float(column["direction"]),
        latest=board.tokens(c, board.oldest) if kind == "many" else None,
    )
    if kind in ("number", "counter"):
        level = signals[layout.LEVEL]
        found = replace(found, origin=float(level["origin"]), unit=float(level["unit"]))
        latest = found.series("level", board.tokens(c, board.oldest))
        return replace(found, strays=_strays(level, latest, float(board.head["surprise"])))
    return found


def _strays(level: Any, latest: Floats, surprise: float) -> NDArray[np.int64] | None:
    """No reference shows how far a heavy tail reaches, but it does bound how often rows come from beyond its end.

    Whatever the tail, the k farthest of all rows lie in one window with a chance below its share of them to the k.
    The watch forgets a far row as a fault, so the `latest` rows are asked as well.
    """
    n = max(float(level["count"]), 2.0)
    mean = level["total"] / n
    normal_record = np.sqrt(2 * np.log(n) * max(level["squares"] / n - mean**2, 0))
    records = np.array([mean - latest.min(initial=level["low"]), latest.max(initial=level["high"]) - mean])
    if not records.max() > _HEAVY_TAIL * normal_record > 0:
        return None
    # A side that ends early is bounded, as sizes are by 0.
    is_open = records > normal_record / 2
    return np.outer(is_open, surprise / np.log1p(n / np.minimum(WIDTHS, RING))).astype(np.int64)


def _limits(watch: Watch, part: Signals) -> Floats:
    found, surprise = np.empty((2, len(WIDTHS), len(part.signals))), watch.columns.board.head["surprise"]
    signals = part.signals.copy()
    signals["longest"][signals["role"] == VALUE] = (
        NEVER  # also one at which a number rests, as no run is judged
    )
    find_limits(signals, part.table.copy(), _FIRST_LENGTH, float(surprise), found)
    return found


def _limits_of_new_values(watch: Watch, part: Signals) -> Floats:
    """All values that the reference lacks count as one. It is expected as often as those that came just once."""
    signals, table = part.signals, part.table
    is_single = (signals["role"] == VALUE) & (signals["count"] <= 1) & (table[MEAN_NOW] < HEAVY_SHARE)
    share = min(float(table[MEAN_NOW, is_single].sum()), 0.5)
    grown = part.with_signal(VALUE, MISSING)
    s = int(np.flatnonzero((grown.signals["role"] == VALUE) & (grown.signals["key"] == MISSING))[0])
    grown.table[MEAN_NOW, s], grown.signals["direction"][s] = share, 1
    return share + _limits(watch, grown)[..., s]
