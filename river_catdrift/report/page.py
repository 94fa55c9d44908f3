"""The report, put together within its size limit."""

from __future__ import annotations

import datetime as dt
import functools
import html
import importlib.resources
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..compose import find_model
from ..core.errors import import_extra
from ..core.stamps import TimeFormat
from ..evolution import Event
from ..evolution.wording import condition
from . import diagram, ranking, shares, style, summary
from .history import History, date_text

MAX_BYTES = 9_500_000
MAX_LISTED_KEYS = 2000
MAX_DETAILED_KEYS = 100


class Detail(NamedTuple):
    """The most of each thing that is shown for one model."""

    drifts: int
    windows: int
    cards: int


_FULL, _KEY, _LEAST = Detail(500, 40, 100), Detail(40, 16, 24), Detail(10, 4, 12)


class Report:
    """One self-contained HTML page that shows a stream's states, when they changed, and what changed.

    It works offline, displays in Jupyter, and stays under 10 MB. It shows the models as they are when it is
    made. It needs the `report` extra.

    Parameters
    ----------
    model
        One of this package's clusterers or detectors, a pipeline that holds one, or a dict of those by key.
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
        room = MAX_BYTES - _size(_render("page.html", title=self.title, body="", plotly=_plotly()))
        keyed = isinstance(model, Mapping) and list(model) != [None]
        models = model if isinstance(model, Mapping) else {None: model}
        events = _by_key(drifts, keyed)
        histories = [
            History(_ours(held, key), events.get(key, ()), key, zone) for key, held in models.items()
        ]
        self._sentences = summary.of_keys(histories) if keyed else summary.of_model(histories[0])
        self._body = _keys(histories, self._sentences, room) if keyed else _single(histories[0], room)
        self._about = _about(histories)

    def html(self) -> str:
        """The whole page."""
        return _render("page.html", title=self.title, about=self._about, body=self._body, plotly=_plotly())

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


def _about(histories: list[History]) -> list[str]:
    facts = sorted({history.method for history in histories})
    facts.append(style.counted(sum(history.n_rows for history in histories), "row"))
    if timed := [history for history in histories if history.timed]:
        start, end = min(h.time(0) for h in timed), max(h.time(h.n_rows) for h in timed)
        facts.append(f"{date_text(start, end - start)} to {date_text(end, end - start)} {timed[0].zone}")
    return facts


def _model(history: History, detail: Detail, prefix: str) -> str:
    drifts = history.notable(detail.drifts)
    return _render(
        "model.html",
        h=history,
        prefix=prefix,
        sentences=summary.of_model(history),
        drifts=drifts,
        cards=history.cards()[: detail.cards],
        n_windows=min(detail.windows, len(history.windows)),
        shares=shares.figure(history, drifts) if history.timeline else None,
        diagram=diagram.figure(history, detail.windows) if history.windows else None,
    )


def _single(history: History, room: int) -> str:
    for detail in (_FULL, _KEY, _LEAST):
        if _size(body := _model(history, detail, "m")) <= room:
            break
    return body


def _keys(histories: list[History], sentences: list[str], room: int) -> str:
    """List the keys briefly in two thirds of the room at most, then give the first ones their full page."""
    ranked = ranking.rank(histories)
    rows, used = [], 0
    for number, entry in enumerate(ranked[:MAX_LISTED_KEYS], 1):
        row = _render("key.html", entry=entry, number=number, detail=None)
        if used + _size(row) > room * 2 // 3:
            break
        rows.append(row)
        used += _size(row)
    frame = functools.partial(_render, "keys.html", sentences=sentences, ranked=ranked)
    used = _size(frame(rows=rows))
    for number, entry in enumerate(ranked[: min(len(rows), MAX_DETAILED_KEYS)], 1):
        detail = _model(entry.history, _KEY, f"k{number}")
        row = _render("key.html", entry=entry, number=number, detail=detail, open=len(ranked) == 1)
        used += _size(row) - _size(rows[number - 1])
        if used > room:
            break
        rows[number - 1] = row
    return frame(rows=rows)


def _size(text: str) -> int:
    return len(text.encode())


def _render(template: str, **context: Any) -> str:
    text: str = _templates().get_template(template).render(context)
    return text.encode(errors="backslashreplace").decode()  # a key or a title may hold lone surrogates


@functools.cache
def _templates() -> Any:
    jinja2 = import_extra("jinja2", "report")
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.filters.update(percent=style.percent, counted=style.counted, clipped=style.clipped)
    templates.globals.update(style=style, condition=condition, version=__version__)
    return templates


@functools.cache
def _plotly() -> str:
    package = importlib.resources.files(import_extra("plotly", "report"))
    return (package / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
