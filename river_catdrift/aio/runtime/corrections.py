"""What a key's owner has muted or accepted, and which alerts that holds back."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Hashable, Iterable

from ...core.state import stored
from ...evolution import Drift, Event, Finding, Outlier, Recovered
from .fields import covers

_MOST = 100  # of the drifts that are accepted, and of those that are held back and still open
_OF_SHARES = ("new value", "share")


@stored("corrections")
@dataclasses.dataclass
class Corrections:
    """
    Attributes
    ----------
    mutes
        By attribute, or None for the whole key: until when by our clock, and until when by the data's.
    accepted
        Drifts that are normal.
    held_back
        The incidents that were not told, and whose ends therefore aren't either.
    settling
        By attribute, or None for the rows' times: the row until which a change of settings explains its findings.
    deferred
        The parts of drifts that wait for a mute to end.
    """

    mutes: dict[Hashable, tuple[float, float]] = dataclasses.field(default_factory=dict)
    accepted: list[Drift] = dataclasses.field(default_factory=list)
    held_back: list[int] = dataclasses.field(default_factory=list)
    settling: dict[Hashable, int] = dataclasses.field(default_factory=dict)
    deferred: tuple[Drift, ...] = ()

    def accept(self, drift: Drift) -> None:
        self.deferred = tuple(each for each in self.deferred if each.incident != drift.incident)
        self.accepted = [*self.accepted, drift][-_MOST:]

    def muted(self, now: float, time: float = float("-inf")) -> list[Hashable]:
        return [name for name, (ours, theirs) in self.mutes.items() if now < ours and time < theirs]

    def told(
        self, event: Event, now: float, time: float, is_noise: Callable[[Finding], bool]
    ) -> Event | None:
        """An event without what is muted, or None if nothing is left of it."""
        if isinstance(event, Recovered):
            return None if event.incident in self.held_back else event
        if isinstance(event, Outlier):
            return None if None in self.muted(now, time) else event
        if not isinstance(event, Drift):
            return event
        muted = self.muted(now, time)
        self._defer(event, muted)
        told = self._told(event, muted, is_noise)
        if told is None and event.incident is not None:
            self.held_back = [*self.held_back, event.incident][-_MOST:]
        return told

    def overdue(
        self, open_incidents: Collection[int], muted: list[Hashable], is_noise: Callable[[Finding], bool]
    ) -> list[Drift]:
        """Take what is no longer muted of the deferred drifts. Those that are over by now are never told."""
        waiting, self.deferred, due = self.deferred, (), []
        for drift in (each for each in waiting if each.incident in open_incidents):
            self._defer(drift, muted)
            if (told := self._told(drift, muted, is_noise)) is not None:
                self.held_back = [incident for incident in self.held_back if incident != drift.incident]
                due.append(told)
        return due

    def _defer(self, drift: Drift, muted: list[Hashable]) -> None:
        if not muted or drift.incident is None:
            return
        if None not in muted:
            findings = tuple(finding for finding in drift.findings if covers(muted, finding.attribute))
            values = tuple(move for move in drift.values if covers(muted, move.attribute))
            if not (findings if drift.findings else values):
                return
            drift = dataclasses.replace(drift, findings=findings, values=values)
        self.deferred = (*self.deferred, drift)[-_MOST:]

    def _told(self, drift: Drift, muted: list[Hashable], is_noise: Callable[[Finding], bool]) -> Drift | None:
        settling = [name for name, row in self.settling.items() if drift.onset < row]
        if None in muted or (None in settling and drift.kind == "timing"):
            return None
        findings = tuple(
            finding
            for finding in drift.findings
            if not (is_noise(finding) or covers([*muted, *settling], finding.attribute))
        )
        values = tuple(move for move in drift.values if not covers([*muted, *settling], move.attribute))
        if (not findings if drift.findings else drift.values and not values) or self._is_accepted(
            drift, findings
        ):
            return None
        if (len(findings), len(values)) == (len(drift.findings), len(drift.values)):
            return drift
        return dataclasses.replace(drift, findings=findings, values=values)

    def _is_accepted(self, drift: Drift, findings: Iterable[Finding]) -> bool:
        """Whether each thing that it finds was found in an accepted drift too."""
        return bool(drift.findings) and all(
            any(_is_like(finding, drift, earlier) for earlier in self.accepted) for finding in findings
        )


def _is_like(finding: Finding, drift: Drift, accepted: Drift) -> bool:
    """A number must move the same way, and at most half as far again. A value must be the same one."""
    move = finding.after - finding.before
    for earlier in accepted.findings:
        if earlier.attribute != finding.attribute:
            continue
        reach = earlier.after - earlier.before
        if finding.what in _OF_SHARES and earlier.what in _OF_SHARES:
            # The model may name the value that gave way, and not the one that came.
            regime = accepted.onset if accepted.seen_before is None else accepted.seen_before
            is_same = finding.value == earlier.value and move * reach > 0
            if is_same or (move < 0 and drift.seen_before == regime):
                return True
        elif (finding.what, finding.value) == (earlier.what, earlier.value) and move * reach > 0:
            if finding.what not in ("level", "spread", "rate"):
                return True
            if 0 < (finding.after - earlier.before) / reach <= 1.5:
                return True
    return False
