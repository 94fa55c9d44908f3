"""Lines of text from a file or a live pipe, in blocks."""

from __future__ import annotations

import codecs
import contextlib
import io
import queue
import re
import threading
import time
from collections.abc import Iterator

from .batches import FileError

MAX_LINE_CHARACTERS = 1 << 22
BLOCK_CHARACTERS = 1 << 19
_PATIENCE = 0.1  # seconds between looks at whether the reader was closed
_UNDECODED = re.compile("[\udc00-\udcff]")


def fault_of(line: str) -> str | None:
    """Why a line can't be data in any format, if that is so."""
    if len(line) > MAX_LINE_CHARACTERS:
        return f"it is longer than {MAX_LINE_CHARACTERS:,} characters"
    if "\0" in line:
        return "it holds binary data"
    if not line.isascii() and _UNDECODED.search(line):
        return "it is not valid text (if the file is not UTF-8, name its --encoding)"
    return None


def all_sound(lines: list[str]) -> bool:
    """A quick way to tell that no line has a fault. False may be too cautious."""
    return fault_of("".join(lines)) is None


class Lines:
    """Reads ahead on a thread, so that a full pipe gives large blocks and a slow one is never waited for.

    Attributes
    ----------
    ahead
        Lines that were read and not yet taken, without their line ends.
    number
        The line number of the first of them, counted from 1.
    ended
        Whether `ahead` holds all that is left.
    """

    def __init__(self, texts: Iterator[str], closed: threading.Event) -> None:
        self.ahead: list[str] = []
        self.number = 1
        self.ended = False
        self._unfinished = ""
        self._failure: Exception | None = None
        self._closed = closed
        self._texts: queue.Queue[str | Exception | None] = queue.Queue(8)
        threading.Thread(target=self._pump, args=(texts,), daemon=True, name="read-ahead").start()

    def fill(self, timeout: float = float("inf")) -> bool:
        """Add what has arrived to `ahead`, waiting for a first line. Returns whether there was any."""
        before, deadline = len(self.ahead), time.monotonic() + timeout
        while len(self.ahead) == before and not self.ended and time.monotonic() < deadline:
            if self._closed.is_set():
                raise Closed
            if self._failure is not None:  # raised only now, because what came before the damage is good
                raise self._failure
            size = 0
            with contextlib.suppress(queue.Empty):
                while not (_is_block(size, len(self.ahead) - before) or self.ended or self._failure):
                    # A writer that sends kilobytes at once has more coming, and is given a moment.
                    wait = _PATIENCE if size == 0 else 0.002 * (size > 4096)
                    size += self._add(self._texts.get(timeout=wait))
        return len(self.ahead) > before

    def _add(self, text: str | Exception | None) -> int:
        if text is None:
            self.ahead += [self._unfinished] if self._unfinished else []
            self.ended = True
        elif isinstance(text, Exception):
            self._failure = text
        else:
            *whole, rest = text.split("\n")
            if whole:
                whole[0], self._unfinished = self._unfinished + whole[0], ""
                self.ahead += whole
            if len(self._unfinished) <= MAX_LINE_CHARACTERS:
                self._unfinished += rest
            return len(text)
        return 0

    def take(self, count: int) -> None:
        del self.ahead[:count]
        self.number += count

    def _pump(self, texts: Iterator[str]) -> None:
        try:
            for text in texts:
                if not self._put(text):
                    return
            self._put(None)
        except Exception as error:
            self._put(error)

    def _put(self, item: str | Exception | None) -> bool:
        while not self._closed.is_set():
            with contextlib.suppress(queue.Full):
                self._texts.put(item, timeout=_PATIENCE)
                return True
        return False


def _is_block(characters: int, lines: int) -> bool:
    """Wide rows get larger blocks, since much of the work on a batch is per column."""
    return characters >= BLOCK_CHARACTERS * (1 if lines >= 1000 else 8)


class Closed(Exception):
    """The reader was closed while it waited for input."""


def decoded(chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    first = next(chunks, b"")
    encoding = encoding or ("utf-16" if first[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("surrogateescape"), True)
    try:
        # Files that were joined with `cat` have byte-order marks in the middle too.
        yield decoder.decode(first).replace("\ufeff", "")
        for chunk in chunks:
            yield decoder.decode(chunk).replace("\ufeff", "")
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise FileError(f"it is not {encoding} text ({error}). Name its --encoding") from None
