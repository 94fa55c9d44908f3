"""When to refit. Everything is counted in rows, never by the clock, so a replay gives the same model."""

from __future__ import annotations

from ....core.state import stored
from .. import parameters as p

_SETTLED = 3  # refits in a row that changed nothing


@stored("schedule")
class Schedule:
    """Refits come ever more rarely while they change nothing, and at once when the rows stop fitting.

    Attributes
    ----------
    strain
        How many more rows have fitted poorly than usual.
    news
        The row at which poorly fitting rows last led to other states. The gaps between refits grow from there.
    outvoted
        The row by which the rows since a change of values outnumber those before it.
    thorough
        The row of the last refit that tried to split and merge every state.
    has_shifted
        Whether the mix of states has changed since then.
    """

    def __init__(self) -> None:
        self.last, self.next, self.news, self.n_calm = 0, p.FIRST_FIT, 0, 0
        self.outvoted, self.thorough, self.has_shifted = 0, 0, False
        self.credit, self.strain, self.patience = float(p.REFIT_SAVINGS), 0.0, p.MOST_STRAIN

    def _credit_at(self, row: int) -> float:
        price = min(max(row / 8, p.FIRST_FIT), p.REFIT_PRICE)
        return min(self.credit + (row - self.last) / price, p.REFIT_SAVINGS)

    def note(self, n_rows: int, n_poor: int) -> None:
        self.strain = max(self.strain + n_poor - p.POOR * n_rows, 0)

    def is_due(self, row: int) -> bool:
        """Half of the savings are kept for rows that stop fitting."""
        if self.strain > self.patience:
            return self._credit_at(row) >= 1
        return row >= self.next and self._credit_at(row) >= p.REFIT_SAVINGS / 2

    def is_thorough(self, row: int) -> bool:
        """Whether so much is new that a refit must try every state, and not only those that have changed."""
        return row - self.thorough >= min(
            (p.THOROUGH_IF_SHIFTED if self.has_shifted else p.THOROUGH) * row, p.MEMORY
        )

    def alerted(self, n_poor: int) -> None:
        """The stream has changed, and so many of the rows since then fit poorly."""
        self.strain, self.patience = max(self.strain, n_poor), p.MOST_STRAIN

    def shifted(self, row: int) -> None:
        """Another mix of states helps to tell them apart, until they have settled."""
        if self.n_calm < _SETTLED:
            self.next, self.has_shifted = min(self.next, row + p.RECENT_ROWS), True

    def altered(self, row: int) -> None:
        """Values have changed within states, whose descriptions follow once most of their rows are new."""
        if self.outvoted <= row:
            self.outvoted = row + min(row + row // 4, p.MEMORY)
            self.next = min(self.next, self.outvoted)

    def refitted(self, row: int, changed: bool) -> None:
        if self.strain > self.patience and changed:
            self.news, self.patience = row - p.FIRST_FIT, p.MOST_STRAIN
        elif self.strain > self.patience:
            self.patience = min(2 * self.patience, p.RECENT_ROWS / 4)
        self.credit, self.n_calm = self._credit_at(row) - 1, 0 if changed else self.n_calm + 1
        if self.is_thorough(row):
            self.thorough, self.has_shifted = row, False
        # The stream grows by a third between refits, and by ever more as it is learned. The rows since the last news
        # double, and grow fourfold once a refit has found nothing in them.
        growth = min(max(self.n_calm / 8, 1 / 3), 2)
        gap = min(row * growth, (row - self.news) * (1 if changed else 3))
        self.last, self.next, self.strain = row, row + max(int(gap), p.FIRST_FIT), 0.0
        if self.outvoted > row:
            self.next = min(self.next, self.outvoted)
