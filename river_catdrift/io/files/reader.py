"""Any supported file, or standard input, as a stream of batches."""

from __future__ import annotations

import codecs
import contextlib
import copy
import dataclasses
import logging
import os
import re
import shutil
import stat
import tempfile
import threading
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

from xopen import xopen

from ...evolution import Rejected
from .batches import Batch, FileError, check_width, size
from .cells import Cells
from .csv import read_csv
from .json_array import as_lines
from .jsonl import check_not_wrapped, looks_like_json, read_jsonl
from .layout import SAMPLE_LINES, find_layout, n_columns
from .parquet import read_parquet
from .pattern import compiled, read_pattern
from .recording import Messages, is_recording, read_recording
from .text import BLOCK_CHARACTERS, Closed, Lines, decoded, fault_of
from .totals import without_totals
from .workbook import sheet_as_csv

_log = logging.getLogger(__name__)
_TITLE_WAIT = 0.5  # seconds for which a slow pipe may pause before its first lines are judged
_SAMPLE_WAITS = 4
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"

Item: TypeAlias = Batch | Messages | Rejected


class Reader:
    """A file's batches. Iterating reads the file once. `read_batches` explains the arguments.

    A table with more than `most_columns` is refused at once.

    Attributes
    ----------
    expected_rows
        An estimate of the file's rows, which improves as it is read, or None for a pipe.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        separator: str | None = None,
        decimal: str | None = None,
        header_line: int | None = None,
        encoding: str | None = None,
        pattern: str | re.Pattern[str] | None = None,
        as_names: Collection[str] = (),
        most_columns: int | None = None,
    ) -> None:
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"separator must be one character other than a quote, not {separator!r}")
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
        if header_line is not None and not 0 <= header_line <= SAMPLE_LINES:
            raise ValueError(f"header_line must be from 0 to {SAMPLE_LINES:,}, not {header_line!r}")
        try:
            codecs.encode("", encoding or "utf-8") + b"".decode(encoding or "utf-8").encode()
        except (LookupError, TypeError):
            raise ValueError(f"encoding must be one such as utf-8 or cp1252, not {encoding!r}") from None
        if pattern is not None and (separator, header_line) != (None, None):
            raise ValueError("a pattern names the columns, so it goes with no separator and no header line")
        self._pattern = None if pattern is None else compiled(pattern)
        self.path = os.fspath(path)
        self.name = "standard input" if self.path == "-" else self.path
        self.expected_rows: int | None = None
        self._layout: dict[str, Any] = dict(separator=separator, decimal=decimal, header_line=header_line)  # noqa: C408
        self._encoding, self._as_names, self._most_columns = encoding, as_names, most_columns
        self._closed = threading.Event()

    def close(self) -> None:
        """End the iteration, even if another thread is waiting in it for a pipe."""
        self._closed.set()

    def again(self) -> Reader | None:
        """A second reader of the same file, or None if it can be read only once."""
        if self.path == "-" or not os.path.isfile(self.path):
            return None
        twin = copy.copy(self)
        twin._closed = threading.Event()
        return twin

    def __iter__(self) -> Iterator[Item]:
        rows = 0
        try:
            for item in self._read():
                if isinstance(item, Rejected):
                    item = dataclasses.replace(item, row=rows)
                else:
                    rows += len(item) if isinstance(item, Messages) else size(item)
                yield item
                # A block's bad lines come first, and its rows must not be lost after those were reported.
                if self._closed.is_set() and not isinstance(item, Rejected):
                    return
        except Closed:
            return
        except FileError as error:
            raise FileError(f"Can't read {self.name}: {error}.") from None
        finally:
            self.close()

    def _read(self) -> Iterator[Item]:
        texts = decoded(self._chunks(), self._encoding)
        lines = Lines(texts if self._pattern else as_lines(texts), self._closed)
        try:
            _fill_sample(lines)
        except _IsParquet as parquet:
            with parquet.file:
                batches = read_parquet(parquet.file, self._as_names, self._most_columns)
                for batch, self.expected_rows in batches:
                    yield batch
            return
        sample = lines.ahead[:SAMPLE_LINES]
        is_told = self._pattern or self._layout["separator"] or self._layout["header_line"] is not None
        if not is_told and is_recording(sample):
            yield from read_recording(lines)
            return
        _check_encoding(sample)
        if self._pattern:
            yield from read_pattern(lines, self._pattern, Cells(self._as_names), self._layout["decimal"])
        elif {".jsonl", ".ndjson", ".json"} & set(Path(self.path.lower()).suffixes) or looks_like_json(
            sample
        ):
            check_not_wrapped(lines)
            yield from read_jsonl(lines)
        elif any(map(str.strip, sample)):
            check_width(n_columns(sample, self._layout["separator"]), self._most_columns)
            layout = find_layout(lines.ahead, **self._layout)
            if len(layout.names) == 1 and self._layout["separator"] is None:
                _log.warning("Reading %s as one column. If it has more, name its --separator.", self.name)
            yield from without_totals(read_csv(lines, layout, Cells(self._as_names)), layout)

    def _chunks(self) -> Iterator[bytes]:
        """The file's bytes, unpacked. This runs on the read-ahead thread, since even opening a pipe waits."""
        with contextlib.ExitStack() as stack:
            # Not sys.stdin: Python can't exit while a thread is waiting on that.
            raw = stack.enter_context(
                open(0 if self.path == "-" else self.path, "rb", closefd=self.path != "-")
            )
            status = os.fstat(raw.fileno())
            length = status.st_size if stat.S_ISREG(status.st_mode) else 0
            try:
                file, is_workbook = _unpacked(raw)
                stack.enter_context(file)
                if is_workbook:
                    decimal, chunks = sheet_as_csv(file, self._layout["decimal"])
                    self._layout = {**self._layout, "separator": ",", "decimal": decimal}
                    yield from chunks
                    return
                chunk = file.read1(BLOCK_CHARACTERS)
                if chunk == b"PAR1":  # a writer sends this much by itself
                    chunk += file.read1(BLOCK_CHARACTERS)
                if chunk.startswith(b"PAR1\x15"):
                    is_plain = length and file is raw
                    raise _IsParquet(
                        os.fdopen(os.dup(raw.fileno()), "rb") if is_plain else _spool(chunk, file)
                    )
                lines = 1
                while chunk:
                    if length:
                        lines += chunk.count(b"\n")
                        self.expected_rows = max(lines, lines * length // max(raw.tell(), 1))
                    yield chunk
                    chunk = file.read1(BLOCK_CHARACTERS)
            except (_IsParquet, FileError):
                raise
            except MemoryError:
                raise FileError("it is too large for the memory") from None
            except Exception as error:  # each decompressor has exceptions of its own
                raise FileError(f"it is damaged or cut short ({error})") from None


class _IsParquet(Exception):
    """Hands a file that is not text from the read-ahead thread to the reader."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file


def _unpacked(raw: Any) -> tuple[Any, bool]:
    """The file's content, and whether that is a workbook."""
    if (start := raw.peek(4)[:4]) not in (b"PK\x03\x04", _OLD_WORKBOOK):
        return xopen(raw, "rb", threads=0), False
    file = raw if raw.seekable() else _spool(b"", raw)
    if start == _OLD_WORKBOOK:
        return file, True
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX/" not in name]
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(names):
        file.seek(0)
        return file, True
    if len(names) != 1:
        raise FileError(f"it is an archive of {len(names)} files. Unpack the one that you want")
    return archive.open(names[0]), False


def _spool(start: bytes, file: IO[bytes]) -> IO[bytes]:
    """A copy on disk, for the formats that are read from their end."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    copy.write(start)
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    return copy


def _fill_sample(lines: Lines) -> None:
    """Read enough to judge the layout, without holding up a slow pipe for long."""
    waits = 0
    while not lines.ended and len(lines.ahead) < SAMPLE_LINES:
        found = [line for line in lines.ahead if line.strip()]
        if found and found[0].lstrip().startswith('{"'):
            if len(found) == 1:  # a second line, or the end, tells rows from one object around them
                lines.fill(_TITLE_WAIT)
            return
        if len(found) < 3:
            lines.fill()
        elif (waits := waits + 1) > _SAMPLE_WAITS or not lines.fill(_TITLE_WAIT):
            return


def _check_encoding(sample: list[str]) -> None:
    """A damaged line here and there is rejected. More mean another encoding, or no text at all."""
    faults = [(number, fault) for number, line in enumerate(sample, 1) if (fault := fault_of(line))]
    if len(faults) > 1 + len(sample) // 100 or (faults and len(sample) == 1):
        number, fault = faults[0]
        if any("\0" in line for line in sample):
            raise FileError(
                "it is not CSV, JSON, Parquet or a workbook, or it needs an --encoding such as utf-16-le"
            )
        raise FileError(f"line {number} can't be read: {fault}")
