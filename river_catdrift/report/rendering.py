"""The templates, and the parts of a page that the file and the live report share."""

from __future__ import annotations

import functools
import importlib.resources
from collections.abc import Sequence
from typing import Any, NamedTuple

from .. import __version__
from ..core.errors import import_extra
from ..evolution.plain import in_plain_words
from ..evolution.wording import condition, duration
from . import clock, diagram, shares, standing, style, summary
from .history import History, date_text, zone_text
from .sparks import ONSET, sparks


class Detail(NamedTuple):
    """The most of each thing that is shown for one model."""

    drifts: int
    windows: int
    cards: int
    columns: int


FULL, KEY, LEAST = Detail(500, 40, 100, 2048), Detail(40, 16, 24, 60), Detail(10, 4, 12, 20)


def model_sections(history: History, detail: Detail, prefix: str, *, with_verdict: bool = True) -> str:
    drifts = history.notable(detail.drifts)
    return render(
        "model.html",
        h=history,
        prefix=prefix,
        with_verdict=with_verdict,
        sentences=summary.of_model(history),
        drifts=drifts,
        cards=history.cards()[: detail.cards],
        n_columns=detail.columns,
        n_windows=min(detail.windows, len(history.windows)),
        timeline=clock.timeline(history),
        shares=shares.figure(history, drifts) if history.timeline else None,
        diagram=diagram.figure(history, detail.windows) if history.windows else None,
    )


def about(histories: Sequence[History]) -> list[str]:
    """The facts under the title."""
    facts = sorted({history.method for history in histories})
    facts.append(style.counted(sum(history.n_rows for history in histories), "row"))
    if timed := [history for history in histories if history.timed]:
        start, end = min(h.time(0) for h in timed), max(h.time(h.n_rows) for h in timed)
        zone = zone_text(end)
        facts.append(f"{date_text(start, end - start)} to {date_text(end, end - start)} {zone}")
    return facts


def render(template: str, **context: Any) -> str:
    return encodable(_templates().get_template(template).render(context))


def macro(template: str, name: str) -> Any:
    """For a part that is made a thousand times, this is far quicker than a template of its own."""
    return getattr(_templates().get_template(template).module, name)


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # a key or a title may hold lone surrogates


@functools.cache
def _templates() -> Any:
    jinja2 = import_extra("jinja2", "report")
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.filters.update(percent=style.percent, counted=style.counted, clipped=style.clipped)
    templates.filters.update(duration=duration, date=date_text, plain=in_plain_words)
    templates.globals.update(style=style, clock=clock, summary=summary, standing=standing)
    templates.globals.update(condition=condition, sparks=sparks, ONSET=ONSET, version=__version__)
    return templates


@functools.cache
def plotly() -> str:
    package = importlib.resources.files(import_extra("plotly", "report"))
    return (package / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
