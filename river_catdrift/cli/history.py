"""Learning a file into a state folder: all of it or none, and never twice."""

from __future__ import annotations

import contextlib
import hashlib
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from ..io.files.recording import Messages, note_of
from ..io.store import Store

_NOTE = "files"


class History:
    """A file on its way into `folder`. It is learned in `draft`, a copy, which only `keep` makes real.

    Attributes
    ----------
    n_known, n_new
        A recording's messages that the folder learned as they were recorded, and the others.
    """

    def __init__(self, path: str, folder: Path) -> None:
        self._path, self._folder = path, folder
        self.n_known = self.n_new = 0

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            self._store = stack.enter_context(contextlib.closing(Store(self._folder)))
            self._learned: dict[str, int] = self._store.note(_NOTE, {})  # each file's size by its digest
            self._recorded = self._store.notes(note_of(""))
            self._size = os.path.getsize(self._path)
            sizes = sorted({self._size, *(size for size in self._learned.values() if size < self._size)})
            *starts, self._digest = _digests(self._path, sizes)
            self.is_known = self._digest in self._learned
            if known := [
                self._learned[start] for start in starts if start in self._learned and not self.is_known
            ]:
                raise ValueError(
                    f"{self._folder} has already learned the first {known[-1]:,} bytes of {self._path}. "
                    "Put the new rows in a file of their own."
                )
            self.draft = Path(
                stack.enter_context(tempfile.TemporaryDirectory(prefix="draft-", dir=self._folder))
            )
            with contextlib.closing(Store(self.draft)) as draft:
                self._store.copy_to(draft)
                self._copied = draft.commands() if draft.has("commands") else {}
            self._exits = stack.pop_all()
        return self

    def unlearned(self, items: Iterator[Any]) -> Iterator[Any]:
        for item in items:
            if isinstance(item, Messages):
                until = self._recorded.get(note_of(item.run), -math.inf) if item.run else -math.inf
                new = [message for message in item if not message.time <= until]
                self.n_known += len(item) - len(new)
                self.n_new += len(new)
                if len(new) < len(item):
                    item[:], item.deaf = new, []
                if item.tick is not None and item.tick[0] <= until:
                    item.deaf, item.tick = [], None
                if not (item or item.tick):
                    continue
            yield item

    def keep(self) -> None:
        with contextlib.closing(Store(self.draft)) as draft:
            with draft.transaction(sync=True):
                draft.set_notes(**{_NOTE: {**self._learned, self._digest: self._size}})
                for n, (command, _) in self._store.commands().items() if self._store.has("commands") else ():
                    if n not in self._copied:  # it was left while the file was being learned
                        draft.add_command(command)
            draft.copy_to(self._store)

    def __exit__(self, *_: object) -> None:
        self._exits.close()


def _digests(path: str, sizes: list[int]) -> Iterator[str]:
    """Those of a file's first so many bytes, for rising sizes."""
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for size in sizes:
            while chunk := file.read(min(size - file.tell(), 1 << 20)):
                digest.update(chunk)
            yield digest.hexdigest()
