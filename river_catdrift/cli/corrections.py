"""`catdrift name`, `accept`, `mute` and `forget`."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from . import options
from .text import printable

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(min|[smhdw])")
_NO_KEY = "-"
_EPILOG = f"This also works while the service runs. KEY is {_NO_KEY} for the model without a key."


def _seconds(context: click.Context, parameter: click.Parameter, text: str) -> float:
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not text or _PART.sub("", text).strip():
        raise click.BadParameter(f"{text!r} is no duration, such as 90s, 30m, 2h or 7d.")
    return sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(text))


def _correction(function: Callable[..., None]) -> click.Command:
    with_key = click.argument("key")(function)
    return click.command(epilog=_EPILOG)(
        click.argument("folder", metavar="DIR", type=options.FOLDER)(with_key)
    )


def _leave(folder: Path, done: str, verb: str, key: str, *arguments: Any) -> None:
    from ..aio.remote import leave_command
    from ..aio.runtime.commands import Command

    if leave_command(folder, getattr(Command, verb)(None if key == _NO_KEY else key, *arguments)):
        click.echo(printable(done), err=True)
    else:
        click.echo(f"No service has answered. The command waits in {folder} until one does.", err=True)


@_correction
@click.argument("cluster", type=int)
@click.argument("text")
def name(folder: Path, key: str, cluster: int, text: str) -> None:
    """Give a cluster a name, which is then used everywhere.

    An empty TEXT takes the name back.
    """
    done = (
        f"Named cluster {cluster} {text!r}." if text else f"Cluster {cluster} is named by its values again."
    )
    _leave(folder, done, "name", key, cluster, text)


@_correction
@click.argument("incident", type=int)
def accept(folder: Path, key: str, incident: int) -> None:
    """Take a drift or a silence for normal, so that its like is not told again.

    INCIDENT is its number, which `catdrift status` shows.
    """
    _leave(folder, f"Accepted incident {incident} as normal.", "accept", key, incident)


@_correction
@click.argument("duration", callback=_seconds)
@click.argument("column", required=False)
def mute(folder: Path, key: str, duration: float, column: str | None) -> None:
    """Tell nothing of a key, or of one of its columns, for a while.

    DURATION is such as 90s, 30m, 2h or 7d, and 0 ends a mute. The key still learns.
    """
    _leave(folder, f"{'Muted' if duration else 'Unmuted'} {column or key!r}.", "mute", key, duration, column)


@_correction
def forget(folder: Path, key: str) -> None:
    """Drop all that is known of a key, such as a device that was taken away."""
    _leave(folder, f"Forgot {key!r}.", "forget", key)


COMMANDS = (name, accept, mute, forget)
