"""The report, put together within its size limit."""

from __future__ import annotations

import datetime as dt
import functools
import html
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..aio.views import Models
from ..compose import find_model
from ..core.stamps import TimeFormat
from ..evolution import Event, Silent
from ..evolution.zones import in_zone
from . import ranking, summary
from .history import History
from .rendering import FULL, KEY, LEAST, about, encodable, macro, model_sections, plotly, render
from .standing import Standing, label_of, lapses_among

MAX_BYTES = 9_500_000
MAX_LISTED_KEYS = 2000
MAX_DETAILED_KEYS = 100
MAX_LATEST = 8


class Report:
    """One self-contained HTML page that shows what is wrong now, a stream's states, and what changed.

    It works offline, displays in Jupyter, and stays under 10 MB. It shows the models as they are when it is
    made. It needs the `report` extra.

    Parameters
    ----------
    model
        One of this package's clusterers or detectors, a pipeline that holds one, or a dict of those by key.
        `Processor.models()` and `StoredModels` also give each key's silences, present state and corrections.
    title
        The page's heading.
    drifts
        A model remembers its last 100 drifts. To explain older ones too, pass the events that you collected:
        all in one iterable, where each has its `key`, or in a dict by key. A `Silent` event marks its key as
        silent, a `Recovered` marks its drift as over, and other events are ignored.
    timezone
        The zone in which times are shown, such as `"Europe/Berlin"`. By default UTC.

    Examples
    --------
    >>> from river.datasets import Phishing
    >>> from river_catdrift import cluster, datasets, report
    >>> model = cluster.MDDL(n_clusters=2, seed=1)
    >>> model.learn_many(datasets.ClassMix(Phishing(), n_concepts=4, seed=1).rows())
    >>> page = report.Report(model, title="Phishing")
    >>> print(page)
    After 4,000 rows, the stream has 2 states. ...
    >>> page.save("phishing.html")  # doctest: +SKIP
    """

    def __init__(
        self,
        model: Any,
        *,
        title: str | None = None,
        drifts: Iterable[Event] | Mapping[Any, Iterable[Event]] | None = None,
        timezone: str | dt.tzinfo | None = None,
    ) -> None:
        zone = TimeFormat.of(None, timezone).zone
        self.title = "How the stream evolved" if title is None else str(title)
        room = MAX_BYTES - _size(render("page.html", title=self.title, body="", plotly=plotly()))
        keyed = isinstance(model, Mapping) and list(model) != [None]
        events = _by_key(drifts, keyed)
        if isinstance(model, Models):
            histories, unheard = _of_service(model, events, zone)
        else:
            models, unheard = model if isinstance(model, Mapping) else {None: model}, []
            histories = [History(_ours(held, key), events[key], key, zone) for key, held in models.items()]
        self._about = about(histories)
        if keyed:
            self._sentences = summary.of_keys(histories)
            self._body = _keys(histories, unheard, self._sentences, zone, room)
        else:
            self._sentences, self._body = summary.of_model(histories[0]), _single(histories[0], room)

    def html(self) -> str:
        """The whole page."""
        return render("page.html", title=self.title, about=self._about, body=self._body, plotly=plotly())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).write_bytes(self.html().encode())

    def __str__(self) -> str:
        return " ".join(self._sentences)

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: {self}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page and the notebook can't disturb each other.
        page = self.html().replace("&", "&amp;").replace('"', "&quot;")
        return (
            f'<iframe title="{html.escape(self.title)}" sandbox="allow-scripts" '
            f'style="width:100%;height:800px;border:0" srcdoc="{page}"></iframe>'
        )


def _ours(held: Any, key: Hashable) -> Any:
    model = find_model(held)
    if model is None:
        what = "model" if key is None else f"the model of key {key!r}"
        raise TypeError(f"{what} must be or hold a river_catdrift model, not a {type(held).__name__}")
    return model


def _by_key(drifts: Any, keyed: bool) -> dict[Hashable, list[Event]]:
    groups = drifts.items() if isinstance(drifts, Mapping) else [(None, drifts or ())]
    events: dict[Hashable, list[Event]] = defaultdict(list)
    for key, group in groups:
        for event in group:
            if not isinstance(event, Event):
                raise TypeError(f"drifts must hold events, not a {type(event).__name__}")
            events[(event.key if key is None else key) if keyed else None].append(event)
    return events


def _of_service(
    models: Models, events: dict[Hashable, list[Event]], zone: dt.tzinfo
) -> tuple[list[History], list[Standing]]:
    """Each key's history, and the standing of devices that have only ever said that they are offline."""
    silences: dict[Hashable, list[Silent]] = defaultdict(list)
    for silence in models.silences():
        silences[silence.key].append(in_zone(silence, zone))
    for lapse in lapses_among(models.recent("recovered")):
        events[lapse.key].append(lapse)
    histories = []
    for key in models:
        task = models.task(key)
        _ours(task.adapter.model, key)
        histories.append(History.of_task(task, events[key], silences.pop(key, []), zone))
    return histories, [Standing(key=k, label=label_of(k), silences=tuple(own)) for k, own in silences.items()]


def _single(history: History, room: int) -> str:
    for detail in (FULL, KEY, LEAST):
        if _size(body := model_sections(history, detail, "m")) <= room:
            break
    return body


def _keys(
    histories: list[History], unheard: list[Standing], sentences: list[str], zone: dt.tzinfo, room: int
) -> str:
    """List the keys briefly in two thirds of the room at most, then give the first ones their full page."""
    by_key = {history.key: history for history in histories}
    standings = [*(history.standing for history in histories), *unheard]
    ranked = ranking.rank(standings)
    numbers = {entry.standing.key: number for number, entry in enumerate(ranked, 1)}

    def row(entry: ranking.Ranked, detail: str | None = None) -> str:
        key = entry.standing.key
        made = macro("key.html", "row")(entry, by_key.get(key), numbers[key], detail, len(ranked) == 1)
        return encodable(made)

    rows, used = [], 0
    for entry in ranked[:MAX_LISTED_KEYS]:
        if (used := used + _size(brief := row(entry))) > room * 2 // 3:
            break
        rows.append(brief)
    frame = functools.partial(
        render,
        "keys.html",
        noun="key",
        zone=zone,
        sentences=sentences,
        ranked=ranked,
        n_found=len(ranked),
        latest=ranking.latest(standings, MAX_LATEST),
        link=lambda standing: f"#key-{numbers[standing.key]}",
        caveat=summary.caveat(histories[0]) if histories else "",
    )
    used = _size(frame(rows=rows))
    for index, entry in enumerate(ranked[: min(len(rows), MAX_DETAILED_KEYS)]):
        if (history := by_key.get(entry.standing.key)) is not None:
            full = row(entry, model_sections(history, KEY, f"k{index + 1}", with_verdict=False))
            if (used := used + _size(full) - _size(rows[index])) > room:
                break
            rows[index] = full
    return frame(rows=rows)


def _size(text: str) -> int:
    return len(text.encode())
