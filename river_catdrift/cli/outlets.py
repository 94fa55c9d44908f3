"""The sinks that `--notify`, `--home-assistant` and `--http` ask for."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .config import KeySettings
from .options import is_typed

if TYPE_CHECKING:
    from .. import aio

NOTIFY_VARIABLE = "CATDRIFT_NOTIFY"


@dataclasses.dataclass
class Outlets:
    keys: KeySettings
    notify: Sequence[str] = dataclasses.field(repr=False)
    home_assistant: bool
    discovery_prefix: str
    http: str | None
    http_hosts: Sequence[str]

    @classmethod
    def taken_from(cls, given: dict[str, Any], keys: KeySettings) -> Outlets:
        """From the command's options, which lose them."""
        outlets = cls(keys, *(given.pop(field.name) for field in dataclasses.fields(cls)[1:]))
        if not is_typed("notify"):
            outlets.notify = os.environ.get(NOTIFY_VARIABLE, "").split() or outlets.notify
        if outlets.http_hosts and outlets.http is None:
            raise click.UsageError("--http-host needs --http.")
        return outlets

    def sinks(self, source: aio.MQTT, state: Path | None, timezone: str | None) -> list[aio.Sink]:
        keys, found = self.keys, list["aio.Sink"]()
        wants_notify = self.notify or any(keys.routes.values())
        if not (wants_notify or self.home_assistant or self.http is not None):
            return found
        from .. import outlets

        shared: dict[str, Any] = {"timezone": timezone, "names": keys.names}
        title = ", ".join(source.topics)
        if self.http is not None:
            found.append(outlets.Web(self.http, hosts=self.http_hosts, title=title, **shared))
        if wants_notify:
            found.append(outlets.Notify(self.notify, folder=state, routes=keys.routes, **shared))
        if self.home_assistant:
            service, prefix = source.client_id or title, self.discovery_prefix
            found.append(
                outlets.HomeAssistant(
                    source.broker, service=service, prefix=prefix, shown=keys.shown, **shared
                )
            )
        return found
