"""`catdrift run` on a broker, and `catdrift status`."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import logging
import os
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from time import time as now
from typing import Any

from .. import aio
from ..aio.runtime.work import moment
from ..core.errors import import_extra
from ..evolution import Cluster
from ..evolution.wording import jsonable
from .outlets import Outlets
from .output import Output
from .printer import Printer
from .process import stopping
from .text import counted

_KEYS_SHOWN = 100
_EVENTS_SHOWN = 20
# Ctrl-C reaches the workers too, and we need them for the last snapshots.
_WORKER_SETUP = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


def run_mqtt(
    url: str,
    model: Any,
    *,
    key: str | None,
    time: Sequence[str],
    time_format: str | None,
    timezone: str | None,
    ignore: Sequence[str],
    topics: Sequence[str],
    exclude_topics: Sequence[str],
    state: Path | None,
    record: Path | None,
    publish: str | None,
    publish_labels: bool,
    one_model: bool,
    qos: int,
    client_id: str | None,
    in_flight: int = 20,
    routine: bool,
    keys_in_memory: int | None = None,
    report: Path | None,
    workers: int | None,
    scheduler: str | None,
    per_key: dict[str, dict[str, Any]],
    outlets: Outlets,
    **login: Any,
) -> None:
    if publish_labels and not publish:
        raise ValueError("--publish-labels needs --publish TOPIC.")
    broker = aio.Broker(url, **{name: value for name, value in login.items() if value is not None})
    source = aio.MQTT(
        broker, topics, exclude=exclude_topics, qos=qos, client_id=client_id, in_flight=in_flight
    )
    sinks = [
        *([] if publish is None else [aio.Publish(source, publish)]),
        *outlets.sinks(source, state, timezone),
    ]
    with Output() as output, dask_client(workers, scheduler) as client:
        printer = Printer(output)
        processor = aio.Processor(
            model,
            key=None if one_model else key or "topic:auto",
            time=list(time),
            time_format=time_format,
            timezone=timezone,
            record=record,
            ignore=ignore,
            per_key=per_key,
            labels=publish_labels,
            routine=routine,
            state=state,
            sinks=[printer, *sinks],
            client=client,
            keys_in_memory=keys_in_memory,
        )
        try:
            asyncio.run(serve(processor, source, output))
        finally:
            if printer.is_stuck:  # Python can't end while a thread has standard output
                os._exit(0 if state else 1)
        conclude(processor, output, report, title=", ".join(topics), timezone=timezone)


async def serve(processor: aio.Processor, source: aio.MQTT, output: Output) -> None:
    """Run until the processor is stopped, which SIGTERM and Ctrl-C do. Its sinks announce the events."""
    loop = asyncio.get_running_loop()

    def stop() -> None:
        processor.stop()
        if not source.subscribed.is_set():  # it may be waiting for a host that doesn't answer
            running.cancel()

    async def run() -> None:
        async with processor:
            if processor.rows:
                output.note(f"Going on after {counted(processor.rows, 'row')}.")
            progress = asyncio.create_task(_show_progress(processor, output))
            try:
                async for _ in processor.run(source):
                    pass
            finally:
                progress.cancel()

    running = asyncio.create_task(run())
    with stopping(lambda: loop.call_soon_threadsafe(stop)):
        await asyncio.wait([running])
    if not running.cancelled():
        running.result()


def conclude(processor: aio.Processor, output: Output, report: Path | None, **page: Any) -> None:
    models = processor.models()
    output.summary(
        rows=processor.rows,
        rejected=processor.rejected,
        drifts=processor.drifts,
        keys=len(models),
        left_out=processor.left_out,
        clusters={key: models.clusters(key) for key in itertools.islice(models, _KEYS_SHOWN)},
    )
    if report is not None and processor.rows:
        output.save_report(models, report, **page)


async def _show_progress(processor: aio.Processor, output: Output) -> None:
    while True:
        output.progress(processor.rows)
        await asyncio.sleep(0.25)


@contextlib.contextmanager
def dask_client(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    """A client of a new cluster on this machine, or of an existing one, or None if neither is asked for."""
    if not (workers or scheduler):
        yield None
        return
    distributed = import_extra("distributed", "dask")
    with contextlib.ExitStack() as stack:
        security = None
        if workers:
            no_pages = {f"distributed.{role}.http.routes": list[str]() for role in ("scheduler", "worker")}
            stack.enter_context(import_extra("dask", "dask").config.set(no_pages))
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={
                    "dashboard_address": "127.0.0.1:0"
                },  # its health page, else on every address
                memory_limit=0,  # Dask can't spill our models, and would only pause
                silence_logs=logging.ERROR,
                preload=[_WORKER_SETUP],
                protocol="tls://",
                security=(security := _temporary_security(distributed)),
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            client = distributed.Client(scheduler, timeout=10, security=security, set_as_default=False)
        except OSError as error:
            raise ConnectionError(f"Can't reach a Dask scheduler at {scheduler}.") from error
        yield stack.enter_context(client)


def _temporary_security(distributed: Any) -> Any:
    """A certificate that only our own processes have. Dask runs the code of whoever can connect."""
    import_extra("cryptography", "dask")
    return distributed.Security.temporary()


def status(folder: Path, key: str | None = None) -> None:
    with aio.StoredModels(folder) as stored, Output() as output:
        keys: list[Hashable] = list(stored)
        shown = keys[:_KEYS_SHOWN] if key is None else [each for each in keys if str(each) == key]
        if key is not None and not shown:
            raise ValueError(f"{folder} has no key {key!r}. It has {', '.join(map(repr, keys[:5]))}.")
        stored.prepare(shown)
        tasks = [stored.task(each) for each in shown]
        clusters: dict[Hashable, dict[int, Cluster]] = {m.key: m.adapter.clusters() for m in tasks}
        recent = {
            kind: [e for e in stored.recent(kind) if key is None or str(e["key"]) == key][-_EVENTS_SHOWN:]
            for kind in ("drift", "recovered", "silent", "rejected", "limit", "undelivered")
        }
        silent = [event for event in stored.silences() if key is None or str(event.key) == key]
        muted: list[dict[str, Any]] = [
            {"key": task.key, "attribute": name, "until": moment(task.corrections.mutes[name][0])}
            for task in tasks
            for name in task.corrections.muted(now())
        ]
        progress = stored.progress
        updated = moment(progress.time).astimezone(stored.timezone) if progress.time else None
        if not output.for_people:
            output.json(
                {
                    "type": "status",
                    "rows": progress.rows,
                    "rejected": progress.rejected,
                    "drifts": progress.drifts,
                    "keys": len(keys),
                    "updated": updated,
                    "states": [jsonable(stored.state(each)._asdict()) for each in shown],
                    "silent": [event.to_dict() for event in silent[:_KEYS_SHOWN]],
                    "muted": muted,
                    "clusters": [
                        {"key": k, **c.to_dict()} for k, found in clusters.items() for c in found.values()
                    ],
                    **{f"recent_{kind}": events for kind, events in recent.items()},
                }
            )
            return
        counts = [f"{counted(progress.rows, 'row')} learned", f"{progress.rejected:,} rejected"]
        counts += [counted(len(keys), "key")] * (keys != [None]) + [counted(progress.drifts, "drift")]
        output.note(
            f"{', '.join(counts)}." + (f" Last active {updated:%Y-%m-%d %H:%M:%S %Z}." if updated else "")
        )
        output.clusters(clusters)
        if silent:
            names = [
                f"{e.topic or e.key or 'the feed'} (incident {e.incident})" for e in silent[:_KEYS_SHOWN]
            ]
            output.note(f"Silent now: {', '.join(names)}.")
        for mute in muted:
            what = ": ".join(str(part) for part in (mute["key"], mute["attribute"]) if part is not None)
            output.note(
                f"Muted until {mute['until'].astimezone(stored.timezone):%Y-%m-%d %H:%M %Z}: {what or 'all'}."
            )
        changes = sorted(recent["drift"] + recent["recovered"], key=lambda e: (e["time"], e["row"]))
        for title, events in (
            ("Recent drifts", changes[-10:]),
            ("Recently rejected", recent["rejected"][-3:]),
            ("Limits reached", recent["limit"][-3:]),
            ("Not delivered", recent["undelivered"][-3:]),
        ):
            if events:
                output.note(f"{title}:")
            for event in events:
                who = "" if event["key"] is None or event["type"] == "rejected" else f"{event['key']}: "
                tag = "recovered" if event["type"] == "recovered" else event.get("severity")
                number = f" (incident {event['incident']})" if event.get("incident") else ""
                when = event["time"][:19].replace("T", " ")
                output.note(f"  {when}  {f'{tag:9}  ' if tag else ''}{who}{event['explanation']}{number}")
