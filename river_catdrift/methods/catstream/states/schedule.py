"""When to refit. Everything is counted in rows, never by the clock, so a replay gives the same model."""

from __future__ import annotations

from ....core.state import stored

WARM_UP = 32
_SOON, _SHORTEST_GAP, _LONGEST_GAP = 96, 384, 100_000
# One refit is earned per twelfth of the rows so far, and at least per this many rows.
_MAX_PRICE = 3000
_SAVINGS, _RESERVE = 24, 12  # refits; the reserve is for rows that fit nothing
_PATIENCE = 12.0  # standard deviations of one row's cost


@stored("schedule")
class Schedule:
    """Refits come ever more rarely while they change nothing, and at once when the rows stop fitting."""

    def __init__(self) -> None:
        self.last = 0
        self.gap = WARM_UP
        self.next = WARM_UP
        self.credit = float(_SAVINGS)
        self.strain = 0.0
        self.patience = _PATIENCE

    def _credit_at(self, row: int) -> float:
        price = min(max(row / 12, WARM_UP), _MAX_PRICE)
        return min(self.credit + (row - self.last) / price, _SAVINGS)

    def can_afford(self, row: int, *, urgent: bool) -> bool:
        return self._credit_at(row) >= (1 if urgent else _RESERVE)

    def is_due(self, row: int, *, urgent: bool) -> bool:
        return (row >= self.next or self.strain > self.patience) and self.can_afford(row, urgent=urgent)

    def drifted(self, row: int, *, of_content: bool, is_small: bool) -> None:
        if of_content:
            soon = (
                WARM_UP if is_small else _SOON
            )  # a small model is cheap to refit, and its rows may come slowly
            self.next, self.gap, self.patience = min(self.next, row + soon), _SHORTEST_GAP // 2, _PATIENCE
        else:
            self.next = min(self.next, max(row + _SHORTEST_GAP, self.last + self.gap // 3))

    def refitted(self, row: int, changed: bool, finished: bool) -> None:
        self.credit = self._credit_at(row) - 1
        if changed:
            self.gap, self.patience = min(row, max(self.gap // 2, _SHORTEST_GAP)), _PATIENCE
        else:
            self.gap = min(2 * row, 3 * self.gap, _LONGEST_GAP)
            self.patience *= 2 if self.strain > self.patience else 1
        self.last, self.next, self.strain = row, row + (self.gap if finished else min(self.gap, _SOON)), 0.0
