"""From a change to the drift that users read, in the light of the stream's past."""

from __future__ import annotations

import numpy as np

from ...core.counts import Labels
from ...evolution import Drift
from .alarms import Change
from .fit import Fit
from .regimes import Regimes


def announce(
    change: Change, row: int, fit: Fit, newborn: list[int], calm_counts: Labels, regimes: Regimes
) -> Drift | None:
    """Start a new stretch. Returns its drift, unless that only carries on the last one.

    The clusters `newborn` had no rows before the change. `calm_counts` are the lanes' since the last alarm.
    """
    kind, values, mixes = change.kind, change.values, change.mixes
    onset, shares = row + 1 - change.n_after, mixes.changes(fit)
    if kind == "shares" and shares and shares[0].cluster in newborn:
        kind = "new_cluster"  # a refit found it before the test did
    if kind == "new_cluster":
        shares = tuple(sorted(shares, key=lambda share: share.cluster not in newborn and share.cluster >= 0))
    magnitude = min(mixes.moved, 1.0)
    seen_before, routine = None, False
    if kind == "attribute" and values:
        magnitude = max(magnitude, abs(values[0].after - values[0].before))
        if change.of_content:
            seen_before, routine = regimes.revisit(values[0], values[min(1, len(values) - 1)], onset)
    is_sequel = regimes.continues(mixes.rises, change.n_after, row) and not change.of_content
    recalled = regimes.change(np.maximum(calm_counts - mixes.after, mixes.before), mixes.after, onset)
    if is_sequel:
        return None
    if kind in ("shares", "vanished_cluster"):
        seen_before, routine = recalled
    return Drift(
        row=row,
        onset=onset,
        kind=kind,
        shares=shares,
        values=values,
        magnitude=magnitude,
        gradual=change.gradual,
        seen_before=seen_before,
        routine=routine,
    )
