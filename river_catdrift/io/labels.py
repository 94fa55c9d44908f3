"""The CSV file of each row and its cluster."""

from __future__ import annotations

import contextlib
import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Self

from xopen import xopen

from ..evolution.wording import jsonable
from .files.batches import Batch, FileError, Rows
from .files.cells import marks_of

MAX_COLUMNS = 16_384  # as many as a spreadsheet shows
REJECTED = -2
_BLOCK_CELLS = 1 << 19
_FORMULA = re.compile(r"\s*(?:=|[-+@].)|[\t\r]", re.DOTALL)


class LabelsWriter:
    """Writes batches as their file had them, plus a `cluster` column. Use it in a `with` block.

    The file is first touched by the first batch, so a run that fails at its start destroys nothing.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        suffixes = {suffix.lower() for suffix in self.path.suffixes[-2:]}
        if suffixes & {".parquet", ".json", ".jsonl", ".ndjson", ".xlsx", ".zip"}:
            raise FileError(f"Labels are written as CSV. Name the file .csv or .tsv, not {self.path.name}.")
        self._separator = "\t" if ".tsv" in suffixes else ","
        self._names: dict[str, None] = {}
        self._header_is_short = False
        self._file: IO[str] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            with self._named_in_errors():
                self._file.close()
                if self._header_is_short and self.path.is_file():
                    self._widen()

    def write(self, batch: Batch, labels: Sequence[int]) -> None:
        """Append a batch. A row that the model rejected has an empty `cluster`."""
        if isinstance(batch, Rows) and batch.original is not None:
            batch = Rows(batch.original)
        table = batch if isinstance(batch, Rows) else [batch]
        if new := {name: None for row in table for name in row if name not in self._names}:
            if isinstance(batch, Rows) and len(self._names) + len(new) > MAX_COLUMNS:
                raise FileError(f"Can't write {self.path}: the rows have more than {MAX_COLUMNS:,} keys.")
            self._names.update(new)
            self._header_is_short = self._file is not None
        if self._file is None:
            self._file = _open(self.path, "wt")
            self._writer(self._file).writerow(self._header())
        clusters = iter(["" if label == REJECTED else label for label in labels])
        with self._named_in_errors():
            for columns in self._blocks(batch):
                self._writer(self._file).writerows(zip(*map(_texts, columns), clusters))
            self._file.flush()

    @contextlib.contextmanager
    def _named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = error.filename or str(self.path)
            raise

    def _blocks(self, batch: Batch) -> Iterator[Iterable[Sequence[Any]]]:
        """The batch's columns. Sparse rows come a few at a time, since each gets a cell for every key."""
        if not isinstance(batch, Rows):
            yield batch.original().values()
            return
        step = _BLOCK_CELLS // max(len(self._names), 1)
        for start in range(0, len(batch), step):
            rows = batch[start : start + step]
            yield [[row.get(name) for row in rows] for name in self._names]

    def _writer(self, file: IO[str]) -> Any:
        return csv.writer(file, delimiter=self._separator)

    def _header(self) -> list[str]:
        renamed = "cluster"
        while renamed in self._names:
            renamed = f"input_{renamed}"
        return [*(_text(renamed if name == "cluster" else name) for name in self._names), "cluster"]

    def _widen(self) -> None:
        """Write the file anew, for keys that JSON Lines brought after the header was written."""
        path, header = self.path.resolve(), self._header()
        csv.field_size_limit(2**31 - 1)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            wider = Path(folder, self.path.name)
            with _open(self.path, "rt") as old, _open(wider, "wt") as new:
                rows, writer = csv.reader(old, delimiter=self._separator), self._writer(new)
                next(rows)
                writer.writerow(header)
                writer.writerows([*row[:-1], *[""] * (len(header) - len(row)), row[-1]] for row in rows)
            wider.chmod(path.stat().st_mode)
            wider.replace(path)


def _open(path: Path, mode: Any) -> IO[str]:
    file: IO[str] = xopen(path, mode, threads=0, newline="")
    return file


def _texts(cells: Sequence[Any]) -> Sequence[Any]:
    kinds = set(map(type, cells))
    if kinds <= {int, float, type(None)}:
        return cells
    if kinds <= {str, type(None)} and not any(map(_FORMULA.match, filter(None, set(cells)))):
        return cells
    return list(map(_text, cells))


def _text(value: Any) -> str:
    """A cell's text. A spreadsheet would run the likes of =A1, so those get an apostrophe in front."""
    if not isinstance(value, str):
        try:
            value = jsonable(value)
            if not isinstance(value, str):
                return "" if value is None else json.dumps(value, ensure_ascii=False)
        except RecursionError:
            return ""
    return f"'{value}" if _FORMULA.match(value) and not marks_of(value.strip()) else value
