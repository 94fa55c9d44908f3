"""A trained model at a glance, as HTML for a notebook. It takes the notebook's own style, and needs no extra."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

from .clusters import Cluster
from .drifts import Drift
from .wording import clock, percents

_MOST_CLUSTERS, _MOST_DRIFTS = 12, 5


def overview(
    title: str, n_rows: int, clusters: Iterable[Cluster], drifts: Sequence[Drift], n_drifts: int
) -> str:
    """The largest clusters, and the latest drifts."""
    ranked = sorted(clusters, key=lambda cluster: (cluster.dormant, -cluster.share))
    states = [
        (cluster.id, "dormant" if cluster.dormant else percents(cluster.share)[0], cluster.name)
        for cluster in ranked[:_MOST_CLUSTERS]
    ]
    changes = [
        (f"row {drift.row:,}" if drift.time is None else clock(drift.time, None), drift.severity, drift)
        for drift in drifts[: -_MOST_DRIFTS - 1 : -1]
    ]
    counts = ", ".join(
        f"{n:,} {thing}{'s' * (n != 1)}"
        for n, thing in ((n_rows, "row"), (len(ranked), "cluster"), (n_drifts, "drift"))
    )
    return (
        f"<div><p><strong>{escape(title)}</strong>: {counts}</p>"
        + _table(("cluster", "share", "what sets it apart"), states, len(ranked))
        + _table(("drift at", "severity", "what changed"), changes, n_drifts)
        + "</div>"
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[object]], n_all: int) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{escape(str(it))}</{tag}>' for it in cells)
            + "</tr>"
        )

    if not rows:
        return ""
    body = "".join(line("td", row) for row in rows)
    more = f"<p>and {n_all - len(rows):,} more</p>" if n_all > len(rows) else ""
    # The classes keep Jupyter from reading the dollar signs in users' values as mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead>{line("th", header)}</thead>'
        f"<tbody>{body}</tbody></table>{more}"
    )
