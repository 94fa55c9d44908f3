"""The pages of a running service: a list of its devices, and one page for each. Both keep themselves up to date."""

from __future__ import annotations

import datetime as dt
import urllib.parse
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from . import ranking
from .history import History, zone_text
from .page import MAX_LATEST, MAX_LISTED_KEYS
from .rendering import Detail, about, encodable, macro, model_sections, render
from .standing import Standing
from .style import counted

_DETAIL = Detail(100, 40, 64, 200)


def address_of(key: Hashable) -> str:
    """What stands for a key in a page's address, as it does in a command."""
    return "-" if key is None else str(key)


class Frame(NamedTuple):
    """What each page starts with. `troubles` are sentences on what keeps the service from doing its job."""

    title: str
    zone: dt.tzinfo
    troubles: Sequence[str]


def overview(frame: Frame, standings: Sequence[Standing], n_rows: int, n_unread: int, find: str = "") -> str:
    """`n_unread` devices are still being read from the store. Only those whose name holds `find` are listed."""
    ranked = ranking.rank(standings)
    found = [entry for entry in ranked if find.lower() in entry.standing.label.lower()]
    row = macro("key.html", "live_row")
    body = render(
        "keys.html",
        noun="device",
        zone=frame.zone,
        ranked=ranked,
        n_found=len(found),
        n_unread=n_unread,
        find=find,
        latest=ranking.latest(standings, MAX_LATEST),
        link=_link,
        live=True,
        rows=[encodable(row(entry, _link(entry.standing))) for entry in found[:MAX_LISTED_KEYS]],
    )
    facts = [counted(len(standings) + n_unread, "device"), counted(n_rows, "row")]
    return _page(frame, body, about=[*facts, f"times in {zone_text(dt.datetime.now(frame.zone))}"])


def device(frame: Frame, history: History, *, is_alone: bool) -> str:
    title = frame.title if history.key is None and is_alone else history.standing.label
    facts = about([history]) + [str(history.key)] * (history.key is not None and title != str(history.key))
    body = model_sections(history, _DETAIL, "m")
    return _page(frame._replace(title=title), body, about=facts, has_parent=not is_alone)


def _page(frame: Frame, body: str, **more: Any) -> str:
    return render("page.html", title=frame.title, troubles=frame.troubles, body=body, live=True, **more)


def _link(standing: Standing) -> str:
    return f"?key={urllib.parse.quote(address_of(standing.key), errors='surrogatepass')}"
