"""Messages that wait on disk, so that a connection is read even while the processor is held up."""

from __future__ import annotations

import pickle
import tempfile
import threading
from typing import IO

from .messages import Message

MAX_BYTES = 256 << 20


class Spool:
    """First in, first out, for one thread that adds and one that takes."""

    def __init__(self) -> None:
        self.n_messages = 0
        self._file: IO[bytes] | None = None
        self._start = self._end = 0
        self._lock = threading.Lock()

    def add(self, message: Message) -> bool:
        """Returns whether there was room."""
        with self._lock:
            if self._end > MAX_BYTES:
                return False
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                self._file.seek(self._end)
                pickle.dump(tuple(message), self._file)
                self._file.flush()
            except OSError:
                return False
            self._end = self._file.tell()
            self.n_messages += 1
            return True

    def take(self, most: int) -> list[Message]:
        """The first messages, of some 16 MB at most."""
        with self._lock:
            if self._file is None:
                return []
            taken: list[Message] = []
            self._file.seek(self._start)
            while len(taken) < min(most, self.n_messages) and self._file.tell() - self._start < 16 << 20:
                taken.append(Message(*pickle.load(self._file)))
            self._start = self._file.tell()
            self.n_messages -= len(taken)
        return taken

    def tidy(self, *, is_last: bool = False) -> None:
        with self._lock:
            if self._file is not None and (is_last or not self.n_messages):
                self._file.close()
                self._file, self._start, self._end, self.n_messages = None, 0, 0, 0
