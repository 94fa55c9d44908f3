"""MQTT's topic filters."""

from __future__ import annotations

import re


def filter_pattern(topic_filter: str) -> str:
    """A topic filter as a regular expression."""
    levels = topic_filter.split("/")
    if not topic_filter or "\0" in topic_filter or "#" in levels[:-1]:
        levels = ["?#"]
    if any(len(level) > 1 and ("#" in level or "+" in level) for level in levels):
        raise ValueError(
            f"{topic_filter!r} is no topic filter: + stands for one whole level, and # for all the last ones"
        )
    pattern = "/".join("[^/]*" if level == "+" else re.escape(level) for level in levels if level != "#")
    return pattern if levels[-1] != "#" else f"{pattern}(/.*)?" if len(levels) > 1 else ".*"


def matches(topic_filter: str, topic: str) -> bool:
    return re.fullmatch(filter_pattern(topic_filter), topic, re.DOTALL) is not None
