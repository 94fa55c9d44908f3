"""The alerts that each receiver has yet to get. They wait on disk, so neither an outage nor a restart loses one."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.errors import StateError
from .alerts import Alert

FILE = "notifications.sqlite"
MAX_WAITING = 100_000  # for each receiver; older ones are only counted
_REMEMBERED = 10_000  # events that were sent, since a restart may hand them over again

_SCHEMA = """
CREATE TABLE IF NOT EXISTS waiting (n INTEGER PRIMARY KEY AUTOINCREMENT, receiver TEXT NOT NULL, alert TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS dropped (receiver TEXT PRIMARY KEY, count INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS seen (n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE);
CREATE INDEX IF NOT EXISTS waiting_by_receiver ON waiting (receiver, n);
"""


class Queue:
    """In `folder`, or without one only while this object lasts. One thread at a time may use it."""

    def __init__(self, folder: Path | None) -> None:
        path = None if folder is None else folder / FILE
        if path is not None:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        self._db = sqlite3.connect(path or "", check_same_thread=False)
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            self._db.close()
            raise StateError(
                f"can't use {path} ({error}). It holds only unsent alerts, and may be deleted"
            ) from error

    def hand_over(self, receivers: Sequence[str]) -> None:
        """What waits for a receiver that is no longer there goes to the first, which probably replaced it."""
        others = "receiver NOT IN (SELECT value FROM json_each(?1))"
        with self._db:
            self._db.execute(
                f"UPDATE waiting SET receiver = ?2 WHERE {others}", (json.dumps(receivers), receivers[0])
            )

    def add(self, alerts: Iterable[tuple[str, Alert, Sequence[str]]]) -> None:
        """Each with its event's id, and the receivers that it is for."""
        db = self._db
        with db:
            for id, alert, receivers in alerts:
                if db.execute("INSERT OR IGNORE INTO seen (id) VALUES (?)", (id,)).rowcount:
                    rows = [(receiver, json.dumps(alert)) for receiver in receivers]
                    db.executemany("INSERT INTO waiting (receiver, alert) VALUES (?, ?)", rows)
            db.execute("DELETE FROM seen WHERE n <= (SELECT max(n) FROM seen) - ?", (_REMEMBERED,))

    def waiting(self, receiver: str) -> tuple[list[Alert], int, int]:
        """A receiver's alerts in order, how many older ones were dropped, and the number to give to `done`."""
        db = self._db
        query = "SELECT n, alert FROM waiting WHERE receiver = ? ORDER BY n DESC LIMIT ?"
        rows = db.execute(query, (receiver, MAX_WAITING)).fetchall()[::-1]
        if len(rows) == MAX_WAITING:
            with db:
                older = db.execute("DELETE FROM waiting WHERE receiver = ? AND n < ?", (receiver, rows[0][0]))
                db.execute(
                    "INSERT INTO dropped VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
                    (receiver, older.rowcount),
                )
        (n_dropped,) = db.execute(
            "SELECT total(count) FROM dropped WHERE receiver = ?", (receiver,)
        ).fetchone()
        return [Alert(*json.loads(text)) for _, text in rows], int(n_dropped), rows[-1][0] if rows else 0

    def done(self, receiver: str, last: int) -> None:
        with self._db:
            self._db.execute("DELETE FROM waiting WHERE receiver = ? AND n <= ?", (receiver, last))
            self._db.execute("DELETE FROM dropped WHERE receiver = ?", (receiver,))

    def close(self) -> None:
        self._db.close()
