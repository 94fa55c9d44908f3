"""Why a row got its cluster and its outlier score."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from .events import called
from .wording import condition, jsonable, listed, short

_SPELLED_OUT = 3  # values of each sort in a sentence
_TELLING = 0.2  # nats
_ORDINARY = 0.25  # nine rows in ten score less


@dataclass(frozen=True, slots=True, kw_only=True)
class Reason:
    """One of a row's values. A missing one is None.

    Attributes
    ----------
    support
        The natural log of how much likelier the value is in the nearest cluster than in the whole stream.
        Below 0, it speaks against that cluster.
    oddness
        Its part in the outlier score. Over a row these add up to more than 1 in about one row in ten.
    usual
        What the ordinary rows that are most like this one hold instead.
    """

    attribute: Hashable
    value: Any
    support: float
    oddness: float
    usual: Any

    def __str__(self) -> str:
        return condition(self.attribute, self.value)


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """What `explain_one` says of a row. `str()` of it is a few sentences.

    Attributes
    ----------
    cluster, score
        What `predict_one` and `score_one` give.
    nearest, name
        The cluster that fits best, even if it doesn't fit, and its name. Before warm-up, -1.
    reasons
        One for each attribute that isn't set aside, the oddest first.
    """

    cluster: int
    nearest: int
    name: str
    score: float
    reasons: tuple[Reason, ...] = ()

    @property
    def supporting(self) -> tuple[Reason, ...]:
        """The values that speak for the nearest cluster, the strongest first."""
        return self._with_sign(1)

    @property
    def opposing(self) -> tuple[Reason, ...]:
        """The values that speak against it, the strongest first."""
        return self._with_sign(-1)

    def _with_sign(self, sign: int) -> tuple[Reason, ...]:
        telling = [reason for reason in self.reasons if sign * reason.support > _TELLING]
        return tuple(sorted(telling, key=lambda reason: -abs(reason.support)))

    def to_dict(self) -> dict[str, Any]:
        return {**jsonable(self), "explanation": str(self)}

    def __str__(self) -> str:
        if self.nearest < 0:
            return "There are no clusters yet."
        nearest = called(self.nearest, self.name)
        sentences = [
            f"The row is in {nearest}"
            if self.cluster >= 0
            else f"The row fits no cluster; the nearest is {nearest}"
        ]
        for side, reasons in (("For", self.supporting), ("Against", self.opposing)):
            if reasons:
                sentences.append(f"{side} it: {listed(reasons[:_SPELLED_OUT])}")
        odd = [
            f"{reason}, where similar rows "
            + ("lack it" if reason.usual is None else f"have {short(reason.usual)}")
            for reason in self.reasons[:_SPELLED_OUT]
            if reason.oddness > self.reasons[0].oddness / 3 and reason.value != reason.usual
        ]
        if odd and self.score > _ORDINARY:
            sentences.append(f"Oddest: {'; '.join(odd)}")
        return ". ".join(sentences) + "."
