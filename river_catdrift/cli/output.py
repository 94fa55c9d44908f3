"""What the commands print: sentences and tables on a terminal, and JSON Lines anywhere else."""

from __future__ import annotations

import json
import logging
import os
import stat
import sys
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ..aio import as_json
from ..evolution import Cluster, Event
from ..evolution.wording import jsonable
from .text import printable

if TYPE_CHECKING:
    from .terminal import Terminal

ClustersByKey = Mapping[Hashable, Mapping[int, Cluster]]


class Output:
    """A command's output. Inside its `with` block, the package's log goes to standard error."""

    def __init__(self) -> None:
        self.for_people = sys.stdout.isatty()
        self._log = _Notes(self)
        self._terminal: Terminal | None = None
        # Progress beside a pipe would garble what the next command prints on the same terminal.
        if self.for_people or (sys.stderr.isatty() and stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)):
            from .terminal import Terminal

            self._terminal = Terminal(stderr=not self.for_people)

    def __enter__(self) -> Self:
        logger = logging.getLogger("river_catdrift")
        logger.setLevel(logging.INFO)
        logger.addHandler(self._log)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("river_catdrift").removeHandler(self._log)
        if self._terminal:
            self._terminal.end_progress()

    def event(self, event: Event) -> None:
        if self._terminal and self.for_people:
            self._terminal.event(event)
        else:  # flushed, because the next command in a pipe may be waiting to raise an alarm
            print(as_json(event), flush=True)

    def progress(self, rows: int, fraction: float | None = None) -> None:
        if self._terminal:
            self._terminal.progress(rows, fraction)

    def note(self, text: str) -> None:
        """A remark for the user that is no part of the results."""
        if self._terminal and sys.stderr.isatty():
            self._terminal.say(text)
        else:
            print(printable(text), file=sys.stderr, flush=True)

    def json(self, item: Mapping[str, Any]) -> None:
        print(json.dumps(jsonable(item)), flush=True)

    def clusters(self, clusters: ClustersByKey) -> None:
        """Show a table of clusters, to people only."""
        if self._terminal and self.for_people:
            self._terminal.clusters(clusters)

    def summary(self, *, rows: int, rejected: int, clusters: ClustersByKey, **more: Any) -> None:
        """The last line of a run. People also see `drifts`, `scores` and `interrupted` from `more`."""
        if self._terminal:
            self._terminal.end_progress()
        if self._terminal and self.for_people:
            self._terminal.clusters(clusters)
            self._terminal.totals(rows, rejected, clusters, more)
        else:
            listed = [{"key": key, **c.to_dict()} for key, found in clusters.items() for c in found.values()]
            self.json({"type": "summary", "rows": rows, "rejected": rejected, **more, "clusters": listed})

    def save_report(self, models: Mapping[Hashable, Any], path: Path, *, title: str, **more: Any) -> None:
        """Write the report of `{key: model}`, where the key of a single model is None."""
        from ..report import Report

        Report(models, title=title, **more).save(path)
        self.note(f"Wrote the report to {path}.")


class _Notes(logging.Handler):
    def __init__(self, output: Output) -> None:
        super().__init__()
        self._output = output

    def emit(self, record: logging.LogRecord) -> None:
        self._output.note(record.getMessage())
