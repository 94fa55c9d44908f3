"""Output for people. Users' text is never taken for markup or for terminal commands."""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Mapping
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from ..evolution import Cluster, Drift, Event
from .text import counted, printable

_MOST_REJECTED = 10
_MOST_KEYS = 8
_MOST_CLUSTERS = 20
_SEVERITY_STYLES = {"high": "bold red", "medium": "bold yellow", "low": "yellow"}
_STYLES = {"recovered": "green", "silent": "bold yellow", "rejected": "red", "set_aside": "cyan"}
_STYLES |= {"limit": "bold yellow", "undelivered": "red"}
_SCORES = ("purity", "adjusted Rand", "pairwise F", "clusters per class")
_ROUTINE = ("evolved", "dormant", "returned")  # a drift's sentence has those that matter


class Terminal:
    def __init__(self, *, stderr: bool) -> None:
        self._console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
        self._progress: progress.Progress | None = None
        self._rejected = 0

    def say(self, text: str, style: str = "") -> None:
        self._console.print(printable(text), style=style, soft_wrap=True)

    def event(self, event: Event) -> None:
        if event.type in _ROUTINE:
            return
        if event.type == "rejected":
            self._rejected += 1
            if self._rejected == _MOST_REJECTED + 1:
                self.say("Further rejected rows are only counted. Pipe the output to see them all.", "red")
            if self._rejected > _MOST_REJECTED:
                return
        when = f"{event.time:%Y-%m-%d %H:%M:%S}" if event.time else f"row {event.row:>9,}"
        if event.type == "rejected" and not event.time:
            when = " " * len(when)  # its sentence has the line, which is not the row
        label, style = event.type.replace("_", " "), _STYLES.get(event.type)
        if isinstance(event, Drift):
            label, style = f"drift {event.severity}", _SEVERITY_STYLES[event.severity]
        grid = Table.grid(
            Column(style="dim", no_wrap=True),
            Column(style=style or "dim", width=12),
            Column(style="" if style else "dim", overflow="fold"),
            padding=(0, 2),
        )
        who = "" if event.key is None or getattr(event, "silence", None) is not None else f"{event.key}: "
        number = f" (incident {n})" if event.time and (n := getattr(event, "incident", None)) else ""
        grid.add_row(when, label, printable(f"{who}{event}{number * (event.type != 'accepted')}"))
        self._console.print(grid)

    def progress(self, rows: int, fraction: float | None) -> None:
        if self._progress is None:
            ahead = [progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()]
            self._progress = progress.Progress(
                progress.SpinnerColumn("line"),
                progress.TextColumn("{task.description}"),
                *([progress.TimeElapsedColumn()] if fraction is None else ahead),
                console=self._console,
                transient=True,
                refresh_per_second=5,
                redirect_stdout=self._console.stderr is False,
            )
            self._progress.add_task("", total=None if fraction is None else 1.0)
            self._progress.start()
        task = self._progress.task_ids[0]
        self._progress.update(task, description=counted(rows, "row"), completed=fraction or 0)

    def end_progress(self) -> None:
        if self._progress is not None:
            self._progress.stop()
            self._progress = None

    def clusters(self, by_key: Mapping[Hashable, Mapping[int, Cluster]]) -> None:
        keyed = list(by_key) != [None]
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        if keyed:
            table.add_column("key", overflow="fold")
        table.add_column("cluster", justify="right")
        table.add_column("share", justify="right")
        table.add_column("what sets it apart", overflow="fold")
        for key in list(by_key)[:_MOST_KEYS]:
            found = by_key[key].values()
            most = _MOST_CLUSTERS // 4 if len(by_key) > 1 else _MOST_CLUSTERS
            rows = [
                (str(c.id), _share(c), c.name or _typical(c))
                for c in heapq.nsmallest(most, found, key=lambda c: (c.dormant, -c.share, -c.last_seen))
            ]
            rows += [("", "", f"and {len(found) - most:,} more")] * (len(found) > most)
            for position, row in enumerate(rows):
                table.add_row(*map(printable, [key if position == 0 else ""] * keyed + [*row]))
        if table.row_count:
            self._console.print(table)
            if len(by_key) > _MOST_KEYS:
                self.say(f"These are the first {_MOST_KEYS} keys. The piped output and the report have more.")

    def totals(
        self,
        rows: int,
        rejected: int,
        by_key: Mapping[Hashable, Mapping[int, Cluster]],
        more: Mapping[str, Any],
    ) -> None:
        found = [cluster for clusters in by_key.values() for cluster in clusters.values()]
        dormant = sum(cluster.dormant for cluster in found)
        parts = [f"{counted(rows, 'row')} learned", f"{rejected:,} rejected"]
        parts += [f"{sum(more['left_out'].values()):,} left out"] if more.get("left_out") else []
        keys = more.get("keys", len(by_key))
        parts += [counted(keys, "key")] if by_key and list(by_key) != [None] else []
        if keys == len(by_key):  # otherwise these are the clusters of some keys only
            parts += [counted(len(found), "cluster") + (f" ({dormant:,} dormant)" if dormant else "")]
        parts += [counted(more["drifts"], "drift")] if "drifts" in more else []
        self.say(f"{'Stopped early: ' if more.get('interrupted') else ''}{', '.join(parts)}.", "bold")
        if scores := more.get("scores"):
            self.say(f"Against {scores['target']!r}, each row predicted before it was learned:")
            table = Table("", *(Column(title, justify="right") for title in _SCORES), box=None)
            for name, title in (("windows", "mean per 500 rows"), ("overall", "whole stream")):
                if scores[name]:
                    table.add_row(title, *(f"{score:.2f}" for score in scores[name].values()))
            self._console.print(table if table.row_count else "No row had a value in that column.")


def _share(cluster: Cluster) -> str:
    return "dormant" if cluster.dormant else "<1%" if cluster.share < 0.005 else f"{cluster.share:.0%}"


def _typical(cluster: Cluster) -> str:
    return ", ".join(f"{name}={value}"[:60] for name, value in list(cluster.representative.items())[:3])
