"""An Apprise URL. It holds secrets, so nothing here quotes it, nor anything that Apprise says."""

from __future__ import annotations

import logging
import re
import urllib.parse

from ..core.errors import import_extra
from .alerts import Message

_LONGEST_BODY = 8000


class Receiver:
    """`number` is its place among the URLs, from 1, which is how messages name it."""

    def __init__(self, url: str, number: int) -> None:
        apprise = import_extra("apprise", "notify")
        logger = logging.getLogger("apprise")
        logger.propagate, logger.disabled = False, True  # while it may quote a URL that it can't read
        # Under a time limit of its own, Apprise sends from a thread that keeps the process from ending.
        asset = apprise.AppriseAsset(
            app_id="catdrift",
            app_desc="catdrift",
            async_mode=False,
            interpret_emojis=False,
            service_timeout=0,
        )
        try:
            service = apprise.Apprise.instantiate(url, asset) or apprise.Apprise.instantiate(
                _webhook(url), asset
            )
        except Exception:  # whose text may quote the URL
            service = None
        finally:
            logger.disabled = False
        if service is None:
            raise ValueError(
                f"notification URL {number} is none that Apprise takes, or a part of it is missing. Examples are "
                "https://HOST/PATH for a webhook, ntfys://TOPIC and mailtos://USER:PASSWORD@DOMAIN"
            )
        self.number, self.service = number, str(service.service_name)
        self.room: int = min(service.body_maxlen or _LONGEST_BODY, _LONGEST_BODY)
        self._title_room: int = service.title_maxlen
        self._apprise = apprise.Apprise(service, asset=asset)

    def __str__(self) -> str:
        return f"Notification receiver {self.number} ({self.service})"

    def send(self, message: Message) -> str | None:
        """Blocks, and returns why that failed, if it did."""
        title, body = message.title[: self._title_room or None], message.body
        if not self._title_room:  # Apprise then puts the title in the body
            body = body[: max(self.room - len(title) - 2, 0)]
        result = self._apprise.notify(body, title, message.type, body_format="text")
        if result:
            return None
        status = re.search(r"error=([1-5]\d\d)\b", " ".join(entry.message for entry in result.logs()))
        return f"it answered with status {status[1]}" if status else "it can't be reached, or refuses"


def _webhook(url: str) -> str:
    """A plain web address in Apprise's spelling, where a - marks the query's parts that are for the receiver."""
    parts = urllib.parse.urlsplit(url)
    scheme = {"http": "json", "https": "jsons"}.get(parts.scheme, parts.scheme)
    query = "&".join(f"-{part}" for part in parts.query.split("&") if part)
    return parts._replace(scheme=scheme, query=query).geturl()
