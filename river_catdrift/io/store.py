"""The state store: a journal, snapshots of models and a few notes, in one SQLite file."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import sqlite3
import weakref
import zlib
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..core.errors import StateError
from ..core.state import FORMAT

FILE = "state.sqlite"
RECENT_EVENTS = 1000  # of each type

_APPLICATION_ID = 0x43415444  # "CATD"
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE journal (seq INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE models (key TEXT PRIMARY KEY, heard REAL NOT NULL, due REAL, state BLOB NOT NULL);
CREATE TABLE events (n INTEGER PRIMARY KEY, type TEXT NOT NULL, json TEXT NOT NULL);
CREATE INDEX models_by_age ON models (heard);
CREATE INDEX events_by_type ON events (type, n);
"""
_EVERY_BLOB = "SELECT value FROM notes UNION ALL SELECT entry FROM journal UNION ALL SELECT state FROM models"


class Snapshot(NamedTuple):
    """One key's state, with when it last sent and when its next timer is due."""

    key: Hashable
    heard: float
    due: float | None
    state: bytes


def to_blob(item: object, level: int = 1) -> bytes:
    """Pickle into a zlib stream, whose checksum reveals damage that SQLite doesn't look for."""
    return zlib.compress(pickle.dumps(item, 5), level)


def from_blob(blob: bytes) -> Any:
    try:
        return pickle.loads(zlib.decompress(blob))
    except (zlib.error, TypeError) as error:
        raise StateError(f"the store is damaged ({error}). Restore a backup, or use a new folder") from error
    except (ImportError, AttributeError) as error:
        raise StateError(f"the stored model needs code that isn't installed: {error}") from error


class Store:
    """The store in `folder`, or without one a temporary store that disappears with this object.

    One writer at a time may have a folder open. Readers may come at any time, and each sees one moment.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None, *, read_only: bool = False) -> None:
        self.folder = None if folder is None else Path(folder)
        self._lock: sqlite3.Connection | None = None
        self._db: sqlite3.Connection | None = None
        try:
            with self._explained():
                if self.folder is None:
                    self._connect("").executescript(_SCHEMA)
                elif read_only:
                    self._open_to_read(self.folder).execute("BEGIN")
                else:
                    self._open_to_write(self.folder)
        except BaseException:
            self.close()
            raise

    def _connect(self, uri: str) -> sqlite3.Connection:
        if self._db is not None:
            self._db.close()
        self._db = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        weakref.finalize(self, self._db.close)
        return self._db

    def _open_to_read(self, folder: Path) -> sqlite3.Connection:
        if not (folder / FILE).is_file():
            raise StateError(f"{folder} holds no store: it has no {FILE}")
        db = self._connect(f"{(folder / FILE).resolve().as_uri()}?mode=ro")
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is empty, or another program's")
        if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise StateError(
                f"the store in {folder} is from a later version of river-catdrift: it has format {found}, "
                f"and this version reads formats up to {FORMAT}. Upgrade river-catdrift to open it"
            )
        return db

    def _open_to_write(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # An open transaction is a lock that works on every system, and ends with its process.
        self._lock = sqlite3.connect(folder / "lock", 0, isolation_level=None, check_same_thread=False)
        self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        if not (folder / FILE).exists():
            if (folder / f"{FILE}-wal").exists():
                raise sqlite3.DatabaseError(f"{FILE} is missing, though its log is there")
            # Made aside and renamed, so that an empty or partial file always means damage.
            (draft := folder / f"{FILE}.new").unlink(missing_ok=True)
            with contextlib.closing(sqlite3.connect(draft)) as db:
                db.executescript(f"BEGIN; {_SCHEMA} COMMIT; PRAGMA journal_mode = WAL")
            draft.rename(folder / FILE)
        # Checked through a connection that can't write, to leave a store that we refuse as it is.
        if (verdict := self._open_to_read(folder).execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        for (blob,) in self._query(_EVERY_BLOB):
            try:
                zlib.decompress(blob)
            except (zlib.error, TypeError) as error:
                raise sqlite3.DatabaseError(str(error)) from error
        self._connect((folder / FILE).resolve().as_uri()).executescript(
            "PRAGMA journal_size_limit = 16777216; PRAGMA fullfsync = ON"
        )

    def close(self) -> None:
        """Let go of the folder. Reading is still possible."""
        if self.folder is not None:
            for connection in (self._db, self._lock):
                if connection is not None:
                    connection.close()
            self._db = self._lock = None

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        where = self.folder or "the temporary folder"
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise StateError(f"another process is using the store in {where}") from error
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise StateError(
                    f"can't write to the store in {where}: the disk is full or failing ({error}). "
                    "Free some space and start again. What was stored is intact"
                ) from error
            if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
                raise StateError(f"can't use the store in {where}: {error}. Check its permissions") from error
            raise StateError(
                f"the store in {where} is damaged ({error}). Restore a backup, or use a new folder"
            ) from error
        except OSError as error:
            raise StateError(f"can't keep a store in {where}: {error.strerror}") from error

    def _query(self, sql: str, *values: object) -> Iterator[Any]:
        with self._explained():
            yield from (self._db or self._open_to_read(self.folder or Path())).execute(sql, values)

    def _write(self, sql: str, rows: Iterable[Any]) -> None:
        assert self._db is not None and self._db.in_transaction
        self._db.executemany(sql, rows)

    @contextlib.contextmanager
    def transaction(self, *, sync: bool) -> Iterator[None]:
        """All writes inside, or none. Any survive a crash, and with `sync` a power cut too."""
        assert self._db is not None
        with self._explained(), self._db:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if sync and self.folder else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def note(self, name: str, default: Any = None) -> Any:
        found = list(self._query("SELECT value FROM notes WHERE name = ?", name))
        return from_blob(found[0][0]) if found else default

    def mark_format(self) -> None:
        """Keep earlier versions out, before anything is written that they can't read."""
        assert self._db is not None and self._db.in_transaction
        self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def set_notes(self, **notes: object) -> None:
        self._write("REPLACE INTO notes VALUES (?, ?)", [(name, to_blob(v, 0)) for name, v in notes.items()])

    def append(self, entries: Iterable[tuple[int, bytes]]) -> None:
        self._write("INSERT INTO journal VALUES (?, ?)", entries)

    def journal(self) -> Iterator[tuple[int, bytes]]:
        """The entries since the last checkpoint, in order."""
        seq = -1
        while found := list(self._query("SELECT * FROM journal WHERE seq > ? ORDER BY seq LIMIT 1", seq)):
            seq = found[0][0]
            yield found[0]

    def checkpoint(self, snapshots: Iterable[Snapshot], through: int) -> None:
        """Replace the journal, up to entry `through`, by the snapshots of the models that it changed."""
        self._write("REPLACE INTO models VALUES (?, ?, ?, ?)", ((_text(k), *rest) for k, *rest in snapshots))
        self._write("DELETE FROM journal WHERE seq <= ?", [(through,)])

    def forget_beyond(self, n_keys: int) -> list[Hashable]:
        """Delete all but the `n_keys` keys that sent last, and return the deleted ones."""
        stale = list(self._query("SELECT key FROM models ORDER BY heard DESC LIMIT -1 OFFSET ?", n_keys))
        self._write("DELETE FROM models WHERE key = ?", stale)
        return [json.loads(key) for (key,) in stale]

    def load(self, key: Hashable) -> bytes | None:
        found = list(self._query("SELECT state FROM models WHERE key = ?", _text(key)))
        return found[0][0] if found else None

    def keys(self) -> list[Hashable]:
        """The keys with a snapshot, the one that sent last first."""
        return [json.loads(key) for (key,) in self._query("SELECT key FROM models ORDER BY heard DESC")]

    def keys_heard_before(self, time: float) -> list[Hashable]:
        return [json.loads(key) for (key,) in self._query("SELECT key FROM models WHERE heard < ?", time)]

    def stop_timers(self) -> None:
        self._write("UPDATE models SET due = NULL", [()])

    def keys_to_text(self) -> None:
        """Rename the key 7 to "7", which is how a topic spells it."""
        self._write("UPDATE OR IGNORE models SET key = '\"' || key || '\"' WHERE key GLOB '[-0-9]*'", [()])

    def copy_to(self, other: Store) -> None:
        """Replace all of another store by this one, in one step."""
        assert self._db is not None and other._db is not None
        with other._explained():
            self._db.backup(other._db)

    def timers(self) -> dict[Hashable, float]:
        return {
            json.loads(k): due for k, due in self._query("SELECT key, due FROM models WHERE due NOT NULL")
        }

    def add_events(self, events: list[dict[str, Any]]) -> None:
        self._write("INSERT INTO events VALUES (NULL, ?, ?)", [(e["type"], json.dumps(e)) for e in events])
        self._write(
            "DELETE FROM events WHERE type = ?1 AND n <= "
            f"(SELECT n FROM events WHERE type = ?1 ORDER BY n DESC LIMIT 1 OFFSET {RECENT_EVENTS})",
            {(event["type"],) for event in events},
        )

    def events(self, type: str) -> list[dict[str, Any]]:
        """The recent events of a type, oldest first."""
        found = self._query("SELECT json FROM events WHERE type = ? ORDER BY n", type)
        return [json.loads(text) for (text,) in found]


def _text(key: Hashable) -> str:
    return json.dumps(int(key) if isinstance(key, bool) else key)
