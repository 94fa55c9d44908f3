"""`catdrift run` on a file or on standard input."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import aio, io
from ..core.stamps import TimeFormat
from ..evolution import Rejected
from ..io.files.layout import NOT_A_TABLE
from ..io.labels import REJECTED
from .inputs import Input, Roles
from .output import Output
from .process import stopping
from .scores import Scores
from .text import counted

_HOPELESS_ROWS = 1000
_FEW_LINES = 10


def run_file(
    source: str,
    model: Any,
    *,
    ignore: Sequence[str],
    target: str | None,
    key: str | None,
    time: Sequence[str],
    time_format: str | None,
    timezone: str | None,
    pivot: Sequence[str] | None,
    labels: Path | None,
    report: Path | None,
    workers: int | None,
    scheduler: str | None,
    separator: str | None,
    **layout: Any,
) -> None:
    if (workers or scheduler) and key is None:
        raise ValueError("Workers share the keys between them, so --workers and --scheduler need a --key.")
    roles, form = Roles(ignore, target, key, time, pivot or ()), TimeFormat.of(time_format, timezone)
    as_names = [*roles.named("key", "target"), *roles.pivot[:1], *(time if form.is_textual else ())]
    separator = "\t" if separator in ("tab", r"\t") else separator
    reader = io.Reader(source, separator=separator, as_names=as_names, **layout)

    with contextlib.ExitStack() as stack:
        output = stack.enter_context(Output())
        client = None
        if workers or scheduler:
            from .service import dask_client

            client = stack.enter_context(dask_client(workers, scheduler))
        run = _Run(reader, output, stack.enter_context(io.LabelsWriter(labels)) if labels else None)
        if source == "-" and sys.stdin.isatty():
            output.note("Reading rows from the keyboard. Ctrl-D ends them.")
        try:
            with stopping(reader.close) as signals:
                given = Input(reader, roles, form, output.note, keep_order=labels is not None)
                items = given.open()
                run.scores = Scores(roles.target, roles.key) if roles.target is not None else None
                processor = aio.Processor(
                    model,
                    key=roles.key,
                    time=roles.time[0] if roles.time else None,
                    ignore=list(roles.named("ignore", "target")),
                    on_batch=run.on_batch,
                    client=client,
                )
                asyncio.run(run.learn(processor, items, timed=bool(roles.time)))
        except BaseException:
            if labels and run.seen:
                output.note(f"{labels} is incomplete: it ends after {counted(run.seen, 'row')}.")
            raise

        if run.first_rejected and not processor.rows:
            raise ValueError(run.nothing_learned())
        if processor.rejected > max(processor.rows, _FEW_LINES) and not roles.pivot:
            raise ValueError(
                f"Most lines of {reader.name} were rejected. {run.first_rejected} {NOT_A_TABLE}."
            )
        models = processor.models()
        clusters = {each: models[each].clusters for each in models}
        output.summary(
            rows=processor.rows,
            rejected=processor.rejected,
            drifts=processor.drifts,
            interrupted=bool(signals),
            scores=run.scores and run.scores.to_dict(),
            clusters=clusters,
        )
        if not processor.rows:
            output.note(f"There are no rows in {reader.name}.")
        elif not any(clusters.values()):
            output.note("The model needs more rows than these to form its first clusters.")
        if run.first_rejected and not output.for_people:
            output.note(f"{counted(processor.rejected, 'row')} rejected. The first: {run.first_rejected}")
        if labels and run.seen:
            output.note(f"Wrote the labels to {labels}.")
        if report is not None and processor.rows:
            output.save_report(models, report, title=Path(reader.name).name)
    if signals:
        sys.exit(128 + signals[0])


@dataclasses.dataclass
class _Run:
    reader: io.Reader
    output: Output
    labels: io.LabelsWriter | None
    scores: Scores | None = None
    seen: int = 0
    any_learned: bool = False
    first_rejected: Rejected | None = None

    async def learn(self, processor: aio.Processor, items: Iterator[Any], *, timed: bool) -> None:
        async with processor:
            try:
                async for event in processor.run(items):
                    if isinstance(event, Rejected):
                        self.first_rejected = self.first_rejected or event
                        if self.seen >= _HOPELESS_ROWS and not self.any_learned:
                            raise ValueError(self.nothing_learned())
                    # When a file's row was read says nothing about the row, and would differ on each run.
                    self.output.event(event if timed else dataclasses.replace(event, time=None))
            finally:
                self.reader.close()

    def on_batch(self, batch: Any, labels: Any) -> None:
        labels = labels.tolist()
        if self.labels:
            self.labels.write(batch, labels)
        if self.scores:
            self.scores.update(batch, labels)
        self.seen += len(labels)
        self.any_learned = self.any_learned or any(label != REJECTED for label in labels)
        expected = self.reader.expected_rows
        self.output.progress(self.seen, min(self.seen / expected, 1.0) if expected else None)

    def nothing_learned(self) -> str:
        return f"No row of {self.reader.name} could be learned. {self.first_rejected}"
