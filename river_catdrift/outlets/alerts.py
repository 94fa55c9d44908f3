"""Which events are worth a notification, and the words for one of them or for a storm."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from ..evolution import Drift, Event, Recovered, Silent
from ..evolution.plain import in_plain_words
from ..evolution.wording import clock, duration, listed, short
from ..report.standing import last_heard
from ..report.style import clipped, counted

Kind: TypeAlias = Literal["high", "silent", "medium", "back", "over"]

# By urgency: Apprise's type, and what a title says of several.
_KINDS: dict[Kind, tuple[str, str, str]] = {
    "high": ("failure", "new change", ""),
    "silent": ("warning", "device", " fell silent"),
    "medium": ("warning", "change", " seen before"),
    "back": ("success", "device", " came back"),
    "over": ("success", "change", " ended"),
}
_SPELLED_OUT = 10  # alerts in a storm's message
_TOGETHER = 3  # silences of one incident, from which they share a sentence
_MENTION = re.compile(r"(?<=<)(?=[!@#])|(?<=@)(?=(everyone|here|channel|all|room)\b)")


class Alert(NamedTuple):
    """`when` is the time of the event, with its date, as the receiver reads it."""

    kind: Kind
    device: str
    headline: str
    text: str
    when: str
    incident: int | None


class Message(NamedTuple):
    title: str
    body: str
    type: str


def is_alert(event: Event) -> bool:
    return isinstance(event, Silent) or (isinstance(event, Drift | Recovered) and not event.routine)


def alert_of(event: Event, device: str, state: str) -> Alert:
    """For an event that `is_alert`, whose times are in the receiver's zone. `state` may be empty."""
    when = f"row {event.row}" if event.time is None else clock(event.time, None)
    latest = f' Its latest state is "{state}".' if state else ""
    if isinstance(event, Drift):
        text = in_plain_words(event)
        kind: Kind = "high" if event.severity == "high" else "medium"
        text += latest * (f'"{state}"' not in text)
        return Alert(kind, device, f"{_subject(event)} changed", text, when, event.incident)
    if isinstance(event, Silent):
        if event.offline:
            return Alert(
                "silent", device, "offline", f"It says that it is offline.{latest}", when, event.incident
            )
        since = "" if (heard := last_heard(event)) is None else f" since {clock(heard, event.time)}"
        text = f"It has sent nothing{since}. Its pauses usually last up to {duration(event.usual)}.{latest}"
        return Alert("silent", device, "silent", text, when, event.incident)
    assert isinstance(event, Recovered)
    if event.silence is not None:
        text = f"It sends again, after {duration(event.silence)} of silence.{latest}"
        return Alert("back", device, "back", text, when, event.incident)
    return Alert("over", device, "back to normal", f"{event}{latest}", when, event.incident)


def _subject(drift: Drift) -> str:
    if drift.hours:
        return "the daily routine"
    names = ["the rate of messages" if f.attribute is None else short(f.attribute) for f in drift.findings]
    return listed(names if len(names) < 3 else [names[0], f"{len(names) - 1} more"]) or "the mix of states"


def message_of(alerts: Sequence[Alert], n_older: int, room: int) -> Message:
    """One message of at most `room` characters. `n_older` further alerts are only counted."""
    if len(alerts) == 1 and not n_older:
        (alert,) = alerts
        number = "" if alert.incident is None else f", incident {alert.incident}"
        title, body = f"{alert.device}: {alert.headline}", f"{alert.text}\n({alert.when}{number})"
        return Message(_defused(title), clipped(_defused(body), room), _KINDS[alert.kind][0])
    counts = Counter(alert.kind for alert in alerts)
    kinds = [kind for kind in _KINDS if counts[kind]]
    title = ", ".join(counted(counts[kind], _KINDS[kind][1]) + _KINDS[kind][2] for kind in kinds)
    lines = [f"{counted(n_older, 'earlier alert')} could not be sent in time."] * bool(n_older)
    return Message(title, clipped(_defused("\n\n".join(lines + _lines(alerts))), room), _KINDS[kinds[0]][0])


def _lines(alerts: Sequence[Alert]) -> list[str]:
    """The most urgent first. Past the first few, an alert gets only its device's name."""
    groups: dict[object, list[Alert]] = defaultdict(list)
    for index, alert in enumerate(alerts):
        is_shared = alert.kind in ("silent", "back") and alert.incident is not None
        groups[(alert.kind, alert.incident) if is_shared else index].append(alert)
    lines: list[str] = []
    rest: dict[Kind, list[str]] = defaultdict(list)
    for group in sorted(groups.values(), key=lambda group: list(_KINDS).index(group[0].kind)):
        first, names = group[0], [alert.device for alert in group]
        if len(lines) >= _SPELLED_OUT:
            rest[first.kind] += names
        elif len(group) >= _TOGETHER:
            what = f"{counted(len(group), 'device')}{_KINDS[first.kind][2]} together"
            lines.append(f"{what} ({first.when}): {_some(names, 100)}.")
        else:
            lines += [f"{alert.device}, {alert.headline} ({alert.when}): {alert.text}" for alert in group]
    for kind, names in rest.items():
        _, noun, verb = _KINDS[kind]
        lines.append(f"{counted(len(names), f'more {noun}')}{verb}: {_some(names, 200)}.")
    return lines


def _some(names: list[str], most: int) -> str:
    names = list(dict.fromkeys(names))
    return listed(names[:most] + [f"{len(names) - most:,} more"] * (len(names) > most))


def _defused(text: str) -> str:
    """A value such as @everyone must not call a whole chat. An invisible space keeps it text."""
    return _MENTION.sub("\u200b", text.encode(errors="backslashreplace").decode())
