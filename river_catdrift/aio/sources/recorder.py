"""Writing down a feed, with all that its results depend on, so that a replay gives the same."""

from __future__ import annotations

import math
import os
import secrets
from pathlib import Path
from typing import IO

from ...io import payloads
from ...io.files.recording import TICK, Recorded, as_line, note_of
from ..runtime.work import Work


class Recorder:
    """Appends to a file, which only its owner can read if it is new."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        if self._path.suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".zip"):
            raise ValueError(f"a recording is plain JSON Lines, so name it .jsonl, not {self._path.name}")
        self._file: IO[bytes] | None = None
        self._told_until = self._latest = -math.inf
        self._run = ""

    @property
    def notes(self) -> dict[str, float]:
        """What a state folder must keep with its journal, to know these messages again."""
        return {note_of(self._run): self._latest}

    def open(self) -> None:
        self._run, self._latest = secrets.token_hex(6), -math.inf
        self._file = open(self._path, "a+b", 0, opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
        if not self._file.seekable() or not (size := self._file.seek(0, os.SEEK_END)):
            return
        self._file.seek(0)
        if not self._file.read(8).startswith(b'{"tst"'):
            self.close()
            raise ValueError(f"{self._path} is not a recording, so nothing is added to it")
        self._file.seek(size - 1)
        if self._file.read(1) != b"\n":  # a crash cut the last line short
            self._file.write(b"\n")

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def write(self, work: Work) -> None:
        """Add the messages of some work, or the passing of time that made a key silent."""
        if self._file is None or not (work.kind == "messages" or (work.kind == "tick" and work.live)):
            return
        deaf = [outage for outage in work.outages if outage[1] > self._told_until]
        self._told_until = max([self._told_until, *(end for _, end in deaf)])
        tick = Recorded(TICK, b"", False, work.time)
        lines = [] if work.items else [as_line(tick, deaf=deaf, idle=work.idle, run=self._run)]
        for message in work.items:
            is_named = payloads.left_out(*message[:2]) is not None
            lines.append(
                as_line(Recorded(*message), deaf=() if lines else deaf, named=is_named, run=self._run)
            )
            self._latest = max(self._latest, message[3])
        rest = memoryview("".join(lines).encode())
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            error.filename = str(self._path)
            raise
