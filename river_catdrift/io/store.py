"""The state store: a journal, snapshots of models and a few notes, in one SQLite file."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import shutil
import sqlite3
import tempfile
import weakref
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from ..core.errors import StateError
from ..core.state import FORMAT

FILE = "state.sqlite"
RECENT_EVENTS = 1000  # of each type

_APPLICATION_ID = 0x43415444  # "CATD"
# A change writes whole pages. With the usual 4 kB, a slow feed would write 50 times its own size.
_PAGE_BYTES = 512
_HEADER = f"""
PRAGMA page_size = {_PAGE_BYTES};
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
"""
_SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS journal (seq INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS models (key TEXT PRIMARY KEY, heard REAL NOT NULL, state BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS events (n INTEGER PRIMARY KEY, type TEXT NOT NULL, json TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS senders (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS silences (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (stop INTEGER PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS commands (n INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT NOT NULL, error TEXT);
CREATE INDEX IF NOT EXISTS models_by_age ON models (heard);
CREATE INDEX IF NOT EXISTS events_by_type ON events (type, n);
"""
_BLOBS = {"notes": "value", "journal": "entry", "models": "state", "senders": "value", "outbox": "value"}
_BUSY_SECONDS = 60  # for which a command waits for a checkpoint

Table: TypeAlias = Literal["senders", "silences"]


class InUse(StateError):
    """Another process has the folder."""


class Snapshot(NamedTuple):
    """One key's state, with when it last sent. A key that was forgotten has no state."""

    key: Hashable
    heard: float
    state: bytes | None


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

    One owner at a time may have a folder open. Readers may come at any time, and each sees one moment.
    So may a `guest`, who only leaves commands for the owner.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, read_only: bool = False, guest: bool = False
    ) -> None:
        self.folder = None if folder is None else Path(folder)
        self._lock: sqlite3.Connection | None = None
        self._db: sqlite3.Connection | None = None
        try:
            with self._explained():
                if self.folder is None:
                    self._connect("").executescript(f"PRAGMA cache_size = -16000; {_SCHEMA}")
                elif read_only:
                    self._open_to_read(self.folder).execute("BEGIN")
                elif guest:
                    self._open_to_read(self.folder)
                    self._connect((self.folder / FILE).resolve().as_uri())
                else:
                    self._open_to_write(self.folder)
        except BaseException:
            self.close()
            raise

    def _connect(self, uri: str) -> sqlite3.Connection:
        if self._db is not None:
            self._db.close()
        self._db = sqlite3.connect(
            uri, _BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, self._db.close)
        return self._db

    def _readable(self, folder: Path) -> str:
        """The address for reading. SQLite wants to write an index beside the file, even then."""
        file = (folder / FILE).resolve()
        if os.access(folder, os.W_OK) or (folder / f"{FILE}-shm").exists():
            return f"{file.as_uri()}?mode=ro"
        if not (log := folder / f"{FILE}-wal").exists():
            return f"{file.as_uri()}?immutable=1"
        copy = Path(tempfile.mkdtemp())
        weakref.finalize(self, shutil.rmtree, copy, ignore_errors=True)
        for part in (file, log):
            shutil.copyfile(part, copy / part.name)
        return f"{(copy / FILE).as_uri()}?mode=ro"

    def _open_to_read(self, folder: Path) -> sqlite3.Connection:
        if not (folder / FILE).is_file():
            raise StateError(f"{folder} holds no store: it has no {FILE}")
        db = self._connect(self._readable(folder))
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
        if not (folder / "lock").exists():
            (folder / "lock").touch(0o600)
        # An open transaction is a lock that works on every system, and ends with its process.
        self._lock = sqlite3.connect(folder / "lock", 0, isolation_level=None, check_same_thread=False)
        self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        if not (folder / FILE).exists():
            if (folder / f"{FILE}-wal").exists():
                raise sqlite3.DatabaseError(f"{FILE} is missing, though its log is there")
            # Made aside and renamed, so that an empty or partial file always means damage.
            (draft := folder / f"{FILE}.new").unlink(missing_ok=True)
            draft.touch(0o600)
            with contextlib.closing(sqlite3.connect(draft)) as db:
                db.executescript(f"{_HEADER} BEGIN; {_SCHEMA} COMMIT; PRAGMA journal_mode = WAL")
            draft.rename(folder / FILE)
        # Checked through a connection that can't write, to leave a store that we refuse as it is.
        if (verdict := self._open_to_read(folder).execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        for table in filter(self.has, _BLOBS):
            for (blob,) in self._query(f"SELECT {_BLOBS[table]} FROM {table}"):
                try:
                    zlib.decompress(blob)
                except (zlib.error, TypeError) as error:
                    raise sqlite3.DatabaseError(str(error)) from error
        for file in folder.glob(f"{FILE}*"):
            with contextlib.suppress(OSError):  # some file systems have no permissions
                file.chmod(0o600)
        self._connect((folder / FILE).resolve().as_uri()).executescript(
            "PRAGMA journal_size_limit = 16777216; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 8000"
        )

    def has(self, table: str) -> bool:
        return bool(list(self._query("SELECT 1 FROM sqlite_master WHERE name = ?", table)))

    def upgrade(self) -> None:
        """Bring the file into the present format, which keeps earlier versions out."""
        assert self._db is not None
        with self._explained():
            self._db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT")
            if self._db.execute("PRAGMA page_size").fetchone()[0] != _PAGE_BYTES:
                self._db.execute("PRAGMA busy_timeout = 0")
                # A reader or a full disk only puts this off until the next start.
                with contextlib.suppress(sqlite3.OperationalError):
                    self._db.executescript(f"PRAGMA journal_mode = DELETE; {_HEADER} VACUUM")
                self._db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")
            self._db.execute("PRAGMA journal_mode = WAL")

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
                raise InUse(f"another process is using the store in {where}") from error
            if code == sqlite3.SQLITE_TOOBIG:
                raise StateError(
                    f"a batch or a model is too large for the store in {where}, whose limit is 1 GB for each. "
                    "What was stored is intact"
                ) from error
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

    def commit(self) -> None:
        """End the open transaction early. Any thread may wait for the disk in this way."""
        assert self._db is not None
        with self._explained():
            self._db.commit()

    def note(self, name: str, default: Any = None) -> Any:
        found = list(self._query("SELECT value FROM notes WHERE name = ?", name))
        return from_blob(found[0][0]) if found else default

    def notes(self, prefix: str) -> dict[str, Any]:
        found = self._query("SELECT name, value FROM notes WHERE instr(name, ?) = 1", prefix)
        return {name: from_blob(value) for name, value in found}

    def set_notes(self, **notes: object) -> None:
        # An update in place leaves the index alone, which saves a page.
        self._write(
            "INSERT INTO notes VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
            [(name, to_blob(value, 0)) for name, value in notes.items()],
        )

    def append(self, entries: Iterable[tuple[int, bytes]]) -> None:
        self._write("INSERT INTO journal VALUES (?, ?)", entries)

    def journal(self) -> Iterator[tuple[int, bytes]]:
        """The entries since the last checkpoint, in order."""
        seq = -1
        while found := list(self._query("SELECT * FROM journal WHERE seq > ? ORDER BY seq LIMIT 1", seq)):
            seq = found[0][0]
            yield found[0]

    def first_entry(self) -> int | None:
        return next(self._query("SELECT min(seq) FROM journal"))[0]  # type: ignore[no-any-return]

    def drop_journal(self, after: int) -> None:
        self._write("DELETE FROM journal WHERE seq > ?", [(after,)])

    def save(self, snapshots: Iterable[Snapshot]) -> None:
        for key, heard, state in snapshots:
            if state is None:
                self._write("DELETE FROM models WHERE key = ?", [(_text(key),)])
            else:
                self._write(
                    "REPLACE INTO models (key, heard, state) VALUES (?, ?, ?)", [(_text(key), heard, state)]
                )

    def snapshots(self) -> Iterator[Snapshot]:
        for key, heard, state in self._query("SELECT key, heard, state FROM models"):
            yield Snapshot(json.loads(key), heard, state)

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

    def keys_to_text(self) -> None:
        """Rename the key 7 to "7", which is how a topic spells it."""
        self._write("UPDATE OR IGNORE models SET key = '\"' || key || '\"' WHERE key GLOB '[-0-9]*'", [()])

    def copy_to(self, other: Store) -> None:
        """Replace all of another store by this one, in one step."""
        assert self._db is not None and other._db is not None
        with other._explained():
            # A backup can change the size of the pages only outside the write-ahead log's mode.
            if len({db.execute("PRAGMA page_size").fetchone() for db in (self._db, other._db)}) > 1:
                other._db.execute("PRAGMA journal_mode = DELETE")
            self._db.backup(other._db)

    def put(self, table: Table, values: Mapping[tuple[Hashable, ...], object]) -> None:
        """Set values by name. None deletes one."""
        for name, value in values.items():
            text = json.dumps([json.loads(_text(part)) for part in name])
            if value is None:
                self._write(f"DELETE FROM {table} WHERE name = ?", [(text,)])
            else:
                self._write(f"REPLACE INTO {table} VALUES (?, ?)", [(text, to_blob(value))])

    def values(self, table: Table) -> Iterator[Any]:
        for (blob,) in self._query(f"SELECT value FROM {table}") if self.has(table) else ():
            yield from_blob(blob)

    def outbox(self) -> list[Any]:
        return [from_blob(blob) for (blob,) in self._query("SELECT value FROM outbox ORDER BY stop")]

    def update_outbox(self, events: object, stop: int, delivered: int) -> None:
        """Add the events, if any, that end at the number `stop`, and drop those before `delivered`."""
        if events is not None:
            self._write("INSERT INTO outbox VALUES (?, ?)", [(stop, to_blob(events))])
        self._write("DELETE FROM outbox WHERE stop <= ?", [(delivered,)])

    def add_command(self, command: dict[str, Any]) -> int:
        """Leave a command for the owner, and return its number."""
        self._write("INSERT INTO commands (json) VALUES (?)", [(json.dumps(command),)])
        return int(next(self._query("SELECT last_insert_rowid()"))[0])

    def commands(self) -> dict[int, tuple[dict[str, Any], str | None]]:
        """The commands that were left, each with the reason if it was refused."""
        return {n: (json.loads(text), error) for n, text, error in self._query("SELECT * FROM commands")}

    def end_command(self, n: int, error: str | None = None) -> None:
        if error is None:
            self._write("DELETE FROM commands WHERE n = ?", [(n,)])
        else:
            self._write("UPDATE commands SET error = ? WHERE n = ?", [(error, n)])

    def drop_events(self, key: Hashable) -> None:
        self._write(
            "DELETE FROM events WHERE json_extract(json, '$.key') IS json_extract(?, '$')", [(_text(key),)]
        )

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
