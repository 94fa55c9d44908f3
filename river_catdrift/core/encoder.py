"""Rows and tables to tokens and codes."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blocks import CELL, Block, LazyTokens, pack_cell, pack_number
from .codebook import FIRST_CATEGORY, NEW_ATTRIBUTE, SKIPPED, Attribute, Codebook, Codes
from .errors import RowError
from .id_lists import IdLists
from .memo import Memo, capacity_for
from .spellings import Spellings
from .state import stored
from .table import Column, Table
from .tokens import LARGEST_EXACT_INT, MISSING, TIME, Tokens, as_float, token
from .values import Row, flatten, is_container, name_order, scalar

MAX_ATTRIBUTES = 2048

_NEW_ATTRIBUTE_CELL = pack_cell(MISSING, NEW_ATTRIBUTE)
_join, _cell_of = b"".join, dict.__getitem__
# Whole rows are remembered only by a model that sees this many, and not by each of a fleet of slow devices.
_BUSY_ROWS = 1024
_FEW_SPELLINGS = 64


class _Cells(dict[Any, bytes]):
    """One attribute's cell for each raw value, worked out on first sight."""

    __slots__ = (
        "capacity",
        "edges",
        "first_bin",
        "known",
        "literal",
        "name",
        "spelled",
        "spellings",
        "strangers",
        "unknown",
    )

    def __init__(self, name: Hashable, encoder: Encoder) -> None:
        codebook = encoder.codebook
        self.name, self.literal, self.strangers = name, encoder.is_literal(name), encoder._strangers
        self.unknown = SKIPPED if codebook.skips(name) else codebook.unspelled_code(name)
        self.spelled = self.unknown == codebook.unspelled_code(name)
        self.spellings = encoder.spellings_apart(name)
        self.known = {MISSING: SKIPPED}
        self.edges: list[float] = []
        # None where a number may be a category, or may become one. The numbers that are skipped are as one bin.
        self.first_bin = None if self.spelled or self.literal else SKIPPED
        if place := codebook.find(name):
            attribute, start = place
            self.known = {one: start + FIRST_CATEGORY + i for i, one in enumerate(attribute.tokens.tolist())}
            self.edges = attribute.edges.tolist()
            self.first_bin = start + FIRST_CATEGORY + len(self.known) if self.edges else None
            self.known[MISSING] = start
        # Narrow rows come from small devices, of which one process holds thousands.
        self.capacity = 2 * len(self.known) + min(len(encoder.slots) ** 2 // 4, 512)
        if self.edges:  # so that a float which is not found here lies in a bin
            self.update(
                {as_float(t): pack_cell(t, c) for t, c in self.known.items() if t >> 51 != MISSING >> 51}
            )

    def __missing__(self, raw: Any) -> bytes:
        is_number = raw == raw if type(raw) is float else type(raw) is int and abs(raw) <= LARGEST_EXACT_INT
        if is_number and self.first_bin is not None:
            cell = pack_number(raw + 0.0, self.first_bin + bisect_right(self.edges, raw))
        else:
            if type(raw) is not str and type(raw) is not int and is_container(raw):
                raise TypeError("a tuple is flattened like a list")
            value = raw if type(raw) is str else scalar(self.name, raw)
            one = token(value, literal=self.literal)
            if self.spellings is not None:
                one = self.spellings.token(value, one)
            code = self.known.get(one)
            if code is None and self.first_bin is not None and (number := as_float(one)) == number:
                code = self.first_bin + bisect_right(self.edges, number)
            if code is None:
                if self.spelled:
                    self.strangers.append((self.name, one, value))
                return pack_cell(one, self.unknown)
            cell = pack_cell(one, code)
            if value is None and raw is not None:  # each NaN is a key of its own
                return cell
        if len(self) < self.capacity:
            self[raw] = cell
        return cell


@stored("encoder")
class Encoder:
    """Gives each attribute a slot, and codes its values by the current codebook.

    With `literal`, each value is a category as it stands. Otherwise lists are spread out, and text that spells
    a number or a time is read as one, except in the attributes named as `categories`. `Spellings` and `IdLists`
    are the exceptions to those two rules.
    """

    def __init__(self, *, literal: bool, categories: Iterable[Hashable] = ()) -> None:
        self.literal = literal
        self.categories = list(categories)
        self.codebook = Codebook()
        self.edition = 0  # goes up whenever blocks that were encoded ahead must be encoded again
        self.slots: list[Hashable] = []
        # The user's own form of values that were learned but are not in the codebook.
        self.spellings: dict[Hashable, dict[int, Any]] = {}
        self._restore()

    def _restore(self) -> None:
        self.id_lists: IdLists = vars(self).get("id_lists") or IdLists()  # format 1 has none
        self._apart: dict[Hashable, Spellings | None] = {}
        self._strangers: list[tuple[Hashable, int, Any]] = []
        self._template: dict[Hashable, Any] = dict.fromkeys(self.slots)
        self._cells: list[_Cells] = []  # built when the first row needs them, since batches don't
        self._binnings: list[tuple[_Cells, list[float], int | None]] = []
        self._last: Row | None = None
        self._last_row = b""
        self._values_of: Callable[[Row], tuple[Any, ...]] = tuple
        self._rows: Memo[tuple[Any, ...], bytes] | None = None
        self._values: dict[Any, Any] = {}  # one copy of each value in `_rows`
        self._n_encoded = 0
        self._unspelled: Codes = np.empty(0, np.int32)

    def is_literal(self, name: Hashable) -> bool:
        return self.literal or name in self.categories

    def spellings_apart(self, name: Hashable) -> Spellings | None:
        """None if, as in most attributes, no value's token depends on how it is spelled."""
        if name not in self._apart:
            place = None if self.is_literal(name) else self.codebook.find(name)
            self._apart[name] = (Spellings(place[0]) or None) if place else None
        return self._apart[name]

    def peek(self, x: Row) -> bytes:
        """Encode a row and learn nothing from it."""
        self._last = None
        if self._strangers:
            self._strangers.clear()
        if (width := len(self._cells)) < len(self.slots):
            width = self._build_cells()
        if type(x) is dict and not self.id_lists.folded:
            try:
                values = self._values_of(x) if len(x) == width else tuple((self._template | x).values())
                row = None if self._rows is None else self._rows.get(values)
                if row is not None or len(values) == width:
                    self._last_row = row = row or self._encode(values)
                    self._last = x.copy()
                    return row
            except (KeyError, TypeError):  # a new key, or a nested value
                pass
        flat = self.flat(x)
        n_new = min(len(self._new_names(flat)), MAX_ATTRIBUTES - len(self.slots))
        return _join(map(_cell_of, self._cells, map(flat.get, self.slots))) + _NEW_ATTRIBUTE_CELL * n_new

    def _build_cells(self) -> int:
        self._cells += [_Cells(name, self) for name in self.slots[len(self._cells) :]]
        binnings = [(one, one.edges, None if len(one.known) > 1 else one.first_bin) for one in self._cells]
        self._binnings = binnings if any(first_bin is not None for *_, first_bin in binnings) else []
        getter = itemgetter(*self.slots)
        self._values_of = getter if len(self.slots) > 1 else lambda x: (getter(x),)
        return len(self._cells)

    def _encode(self, values: tuple[Any, ...]) -> bytes:
        if self._binnings:  # measurements seldom recur, so they skip the look-up
            return _join(
                [
                    pack_number(raw + 0.0, first_bin + bisect_right(edges, raw))
                    if first_bin is not None and type(raw) is float and raw == raw
                    else cells[raw]
                    for raw, (cells, edges, first_bin) in zip(values, self._binnings)
                ]
            )
        row = _join(map(_cell_of, self._cells, values))
        if self._rows is None:
            self._n_encoded += 1
            if self._n_encoded == _BUSY_ROWS and self.codebook.is_plain() and capacity_for(len(values)):
                self._rows = Memo(capacity_for(len(values)))
        elif not self._strangers and len(self._values) < 2 * len(self.codebook):
            self._rows.keep(tuple(map(self._values.setdefault, values, values)), row)
        return row

    def take(self, x: Row) -> bytes:
        """Encode a row that is being learned: its new attributes get slots, and its new values are noted."""
        try:
            just_peeked = type(x) is dict and x == self._last
        except (TypeError, ValueError):  # pd.NA and arrays refuse to compare
            just_peeked = False
        row = self._last_row if just_peeked else self.peek(x)
        has_new_names = len(row) > len(self._cells) * CELL.itemsize
        if has_new_names or self.id_lists.streaks:
            flat = self.flat(x)
            if not self.literal:
                self.id_lists.learn(flat, self._template)
                self.id_lists.fold(flat)
            if new := self._new_names(flat):
                self._add_slots(sorted(new, key=name_order))
            if new or self.id_lists.folded:
                row = self.peek(x)
        if self._strangers:
            for name, one, value in self._strangers:
                self.spellings.setdefault(name, {}).setdefault(one, value)
        return row

    def flat(self, x: Row) -> dict[Hashable, Any]:
        flat = flatten(x, expand_lists=not self.literal)
        self.id_lists.fold(flat)
        if (
            len(flat) > MAX_ATTRIBUTES
            and sum(scalar(*item) is not None for item in flat.items()) > MAX_ATTRIBUTES
        ):
            raise RowError(
                f"a row may have {MAX_ATTRIBUTES:,} attributes at most, and this has {len(flat):,}"
            )
        return flat

    def _new_names(self, flat: dict[Hashable, Any]) -> list[Hashable]:
        return [name for name in flat.keys() - self._template.keys() if scalar(name, flat[name]) is not None]

    def _add_slots(self, names: list[Hashable]) -> None:
        names = names[: MAX_ATTRIBUTES - len(self.slots)]
        self.slots += names
        self._template.update(dict.fromkeys(names))
        self._rows, self._n_encoded = None, 0
        self._last = None

    def block(self, table: Table, start: int, stop: int, *, learning: bool) -> Block:
        """Encode some rows of a table, as `take` or else `peek` would."""
        columns = {name: column.cut(start, stop) for name, column in table.columns.items()}
        for name in columns:
            if columns[name].values and (apart := self.spellings_apart(name)):
                columns[name] = apart.column(columns[name])
        first_rows = {
            name: int(present.argmax())
            for name in columns.keys() - self._template.keys()
            if (present := columns[name].spread(columns[name].tokens != MISSING)).any()
        }
        new = sorted(first_rows, key=lambda name: (first_rows[name], name_order(name)))
        slots = (self.slots + new)[:MAX_ATTRIBUTES]
        if learning and new:
            self._add_slots(new)
        codes = np.empty((len(slots), stop - start), np.int32)
        for slot, name in enumerate(slots):
            if (column := columns.get(name)) is None:
                codes[slot] = self.codebook.encode(name, np.array([MISSING]))
                continue
            # The pieces of a column mostly share its tokens, which are then coded once.
            owner = whole if (whole := table.columns[name]).tokens is column.tokens else column
            if owner.coded is None or owner.coded[0] != self.edition:
                owner.coded = self.edition, self._code_tokens(name, column, learning)
            codes[slot] = column.spread(owner.coded[1])
        return Block(
            LazyTokens([columns.get(name) for name in slots], range(stop - start)),
            np.ascontiguousarray(codes.T),
        )

    def _code_tokens(self, name: Hashable, column: Column, learning: bool) -> Codes:
        coded = self.codebook.encode(name, column.tokens)
        if learning and column.values:
            for place in np.flatnonzero(coded == self.codebook.unspelled_code(name)).tolist():
                self.spellings.setdefault(name, {}).setdefault(
                    int(column.tokens[place]), column.values[place]
                )
        return coded

    def has_strangers(self, codes: Codes) -> bool:
        """Whether any of these rows' values are not in the codebook."""
        if len(self._unspelled) != len(self.slots):
            self._unspelled = np.array(list(map(self.codebook.unspelled_code, self.slots)), np.int32)
        return bool(np.count_nonzero(codes == self._unspelled))

    def recode(self, tokens: Tokens, codes: NDArray[Any], old: Codebook) -> Codes:
        """The codes of stored rows. Their `codes` by an `old` codebook save work on attributes that are the same."""
        shifts, changed = np.zeros(tokens.shape[1], np.int32), []
        for slot, name in enumerate(self.slots[: tokens.shape[1]]):
            was, now = old.find(name), self.codebook.find(name)
            if was and now and was[0] is now[0]:
                shifts[slot] = now[1] - was[1]
            else:
                changed.append(slot)
        new: Codes = np.add(codes, shifts, dtype=np.int32)
        for slot, column in zip(changed, tokens.T[changed]):
            new[:, slot] = self.codebook.encode(self.slots[slot], column)
        return new

    def attribute(self, name: Hashable, tokens: Tokens, *bins: NDArray[np.float64]) -> Attribute:
        """An attribute whose categories are `tokens`, spelled as the user spelled them."""
        spellings = self._spellings(name)

        def value(one: int) -> Any:
            if (number := as_float(one)) == number and one not in spellings:
                return scalar(name, number)
            return "(a time)" if one == TIME else spellings.get(one, "(an earlier value)")

        return Attribute(name, tokens, list(map(value, tokens.tolist())), *bins)

    def model_slots(self) -> list[int]:
        """The slot of each attribute in the codebook."""
        slots = {name: slot for slot, name in enumerate(self.slots)}
        return [slots[attribute.name] for attribute in self.codebook.attributes]

    def rows(self, tokens: Tokens) -> list[dict[Hashable, Any]]:
        """Stored rows as dicts again."""
        rows: list[dict[Hashable, Any]] = [{} for _ in tokens]
        for name, column in sorted(zip(self.slots, tokens.T), key=lambda pair: name_order(pair[0])):
            present = np.flatnonzero(column != MISSING)
            for row, value in zip(present.tolist(), self.attribute(name, column[present]).values):
                rows[row][name] = value
        return rows

    def _spellings(self, name: Hashable) -> dict[int, Any]:
        place = self.codebook.find(name)
        coded = dict(zip(place[0].tokens.tolist(), place[0].values)) if place else {}
        return self.spellings.get(name, {}) | coded

    def adopt(self, codebook: Codebook) -> None:
        for attribute in self.codebook.attributes:
            place = codebook.find(attribute.name)
            if not place or place[0] is not attribute:  # its categories may be needed again
                self.spellings[attribute.name] = self._spellings(attribute.name)
        self.codebook = codebook
        self.keep_slots(np.arange(len(self.slots)))

    def keep_slots(self, kept: NDArray[np.intp]) -> None:
        self.slots = [self.slots[slot] for slot in kept.tolist()]
        self.spellings = {name: self.spellings[name] for name in self.slots if name in self.spellings}
        self.edition += 1
        self._restore()

    def forget_all_but(self, *stored: Block) -> None:
        """Drop the spellings that no stored row needs."""
        needed = {}
        for slot, name in enumerate(self.slots if stored else ()):
            if spellings := self.spellings.get(name):
                unknown = self.codebook.unspelled_code(name)
                tokens = np.concatenate(
                    [rows.tokens[rows.codes[:, slot] == unknown, slot] for rows in stored]
                )
                if unknown == SKIPPED:  # among many, only a value that recurs can become a category
                    distinct, counts = np.unique(tokens, return_counts=True)
                    tokens = distinct if len(distinct) <= _FEW_SPELLINGS else distinct[counts > 1]
                needed[name] = {one: spellings[one] for one in tokens.tolist() if one in spellings}
        self.spellings = {name: some for name, some in needed.items() if some}
        self.edition += 1
