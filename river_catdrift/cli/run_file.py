"""`catdrift run` on a file or on standard input."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from .. import aio, cluster, io
from ..aio.filters import filter_pattern
from ..core.stamps import TimeFormat
from ..evolution import Recovered, Rejected
from ..io.files.layout import NOT_A_TABLE
from ..io.labels import REJECTED
from . import options
from .history import History
from .inputs import Input, Roles
from .output import Output
from .process import stopping
from .scores import Scores
from .service import dask_client
from .text import counted

_HOPELESS_ROWS = 1000
_FEW_LINES = 10
_MOST_COLUMNS = 16_384  # a workbook's. A row may fill 2,048 of them, except for DCSTREAM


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
    state: Path | None,
    exclude_topics: Sequence[str],
    one_model: bool,
    routine: bool,
    per_key: dict[str, dict[str, Any]],
    **layout: Any,
) -> None:
    roles, form = Roles(ignore, target, key, time, pivot or ()), TimeFormat.of(time_format, timezone)
    as_names = [*roles.named("key", "target"), *roles.pivot[:1], *(time if form.is_textual else ())]
    separator = "\t" if separator in ("tab", r"\t") else separator
    most = None if isinstance(model, cluster.DCSTREAM) else _MOST_COLUMNS
    reader = io.Reader(source, separator=separator, as_names=as_names, most_columns=most, **layout)

    with contextlib.ExitStack() as stack:
        output = stack.enter_context(Output())
        history = None
        if state is not None and reader.again() is not None:
            history = stack.enter_context(History(source, state))
            if history.is_known:
                output.note(f"{state} has already learned {reader.name}, so nothing was done.")
                return
        run = _Run(reader, output, stack.enter_context(io.LabelsWriter(labels)) if labels else None)
        if source == "-" and sys.stdin.isatty():
            output.note("Reading rows from the keyboard. Ctrl-D ends them.")
        try:
            with stopping(reader.close) as signals:
                given = Input(reader, roles, form, output.note, keep_order=labels is not None)
                if given.is_recording:
                    _refuse(
                        "is for tables, not for a recorded feed", target=target, labels=labels, pivot=pivot
                    )
                    roles.key = None if one_model else key or "topic:auto"
                else:
                    options.refuse(options.FEEDS, "is for a broker or its recording, not for a table")
                if (workers or scheduler) and roles.key is None:
                    raise ValueError(
                        "Workers share the keys between them, so --workers and --scheduler need a --key."
                    )
                items = _without_topics(given.open(), exclude_topics)
                items = history.unlearned(items) if history else items
                run.scores = Scores(roles.target, roles.key) if roles.target is not None else None
                client = stack.enter_context(dask_client(workers, scheduler))
                processor = aio.Processor(
                    model,
                    key=roles.key,
                    # A table's times have been read by now, and are in one column.
                    time=list(time if given.is_recording else roles.time[:1]),
                    time_format=time_format if given.is_recording else None,
                    timezone=timezone,
                    routine=routine or not given.is_recording,
                    state=history.draft if history else state,
                    ignore=list(roles.named("ignore", "target")),
                    per_key=None if roles.key is None else per_key,
                    on_batch=run.on_batch,
                    client=client,
                )
                asyncio.run(run.learn(processor, items, timed=given.is_timed or bool(roles.time)))
        except BaseException:
            if labels and run.seen:
                output.note(f"{labels} is incomplete: it ends after {counted(run.seen, 'row')}.")
            raise

        if history and history.n_known:
            known = f"{state} has already learned {counted(history.n_known, 'message')} of {reader.name}"
            if not (history.n_new or signals):
                output.note(f"{known}, and there are no others, so nothing was done.")
                return
            output.note(f"{known}, which were skipped.")
        rows, rejected, drifts = (now - before for now, before in zip(_counts(processor), run.before))
        if run.first_rejected and not rows:
            raise ValueError(run.nothing_learned())
        if rejected > max(rows, _FEW_LINES) and not (roles.pivot or given.is_recording):
            raise ValueError(
                f"Most lines of {reader.name} were rejected. {run.first_rejected} {NOT_A_TABLE}."
            )
        models = processor.models()
        clusters = {each: models[each].clusters for each in models}
        output.summary(
            rows=rows,
            rejected=rejected,
            drifts=drifts,
            **({"left_out": processor.left_out} if given.is_recording else {}),
            interrupted=bool(signals),
            scores=run.scores and run.scores.to_dict(),
            clusters=clusters,
        )
        if not rows:
            output.note(f"There are no rows in {reader.name}.")
        elif not any(clusters.values()):
            output.note("The model needs more rows than these to form its first clusters.")
        if run.first_rejected and not output.for_people:
            output.note(f"{counted(rejected, 'row')} rejected. The first: {run.first_rejected}")
        if labels and run.seen:
            output.note(f"Wrote the labels to {labels}.")
        if report is not None and processor.rows:
            output.save_report(
                models, report, title=Path(reader.name).name, drifts=run.lapses, timezone=timezone
            )
        if history and signals:
            output.note(f"{state} is as it was before, since the file was not read to its end.")
        elif history:
            history.keep()
            output.note(f"Kept {counted(len(clusters), 'model')} in {state}.")
    if signals:
        sys.exit(128 + signals[0])


def _refuse(why: str, **given: object) -> None:
    if names := [name for name, value in given.items() if value]:
        raise click.UsageError(f"--{names[0].replace('_', '-')} {why}.")


def _without_topics(items: Iterator[Any], filters: Sequence[str]) -> Iterator[Any]:
    excluded = re.compile("|".join(map(filter_pattern, filters)) or "(?!)", re.DOTALL)
    for item in items:
        if isinstance(item, io.Messages):
            item[:] = [message for message in item if not excluded.fullmatch(message.topic)]
        yield item


def _counts(processor: aio.Processor) -> tuple[int, ...]:
    return processor.rows, processor.rejected, processor.drifts


@dataclasses.dataclass
class _Run:
    reader: io.Reader
    output: Output
    labels: io.LabelsWriter | None
    scores: Scores | None = None
    before: tuple[int, ...] = ()  # the counts of earlier runs on the same folder
    seen: int = 0
    any_learned: bool = False
    first_rejected: Rejected | None = None
    lapses: deque[Recovered] = dataclasses.field(default_factory=lambda: deque(maxlen=10_000))

    async def learn(self, processor: aio.Processor, items: Iterator[Any], *, timed: bool) -> None:
        async with processor:
            self.before = _counts(processor)
            try:
                async for event in processor.run(items):
                    if isinstance(event, Rejected):
                        self.first_rejected = self.first_rejected or event
                        if self.seen >= _HOPELESS_ROWS and not self.any_learned:
                            raise ValueError(self.nothing_learned())
                    elif isinstance(event, Recovered) and event.silence is not None:
                        self.lapses.append(event)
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
