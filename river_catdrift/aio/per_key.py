"""Settings for the keys that match a topic filter."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

from .filters import filter_pattern, matches

Rule: TypeAlias = tuple[str, dict[str, Any]]  # a topic filter and its settings

_NAMES = ("ignore", "routine", "arguments")


def settings_for(rules: Iterable[Rule], key: Hashable) -> dict[str, Any]:
    """Those of all the filters that match a key. A later one wins, and adds to `ignore` and `arguments`.

    >>> rules = [("plugs/#", {"ignore": ("voltage",), "routine": True}), ("+/tv", {"ignore": ("current",)})]
    >>> settings_for(rules, "plugs/tv")
    {'ignore': ('voltage', 'current'), 'routine': True}
    """
    found: dict[str, Any] = {}
    for topic_filter, settings in rules:
        if key is not None and matches(topic_filter, str(key)):
            earlier, found = found, found | settings
            if "ignore" in earlier.keys() & settings:
                found["ignore"] = (*earlier["ignore"], *settings["ignore"])
            if "arguments" in earlier.keys() & settings:
                found["arguments"] = earlier["arguments"] | settings["arguments"]
    return found


def check_rules(per_key: Mapping[str, Mapping[str, Any]], blank: Any, key: Hashable) -> tuple[Rule, ...]:
    """`Processor`'s argument as rules, or a ValueError that names the filter."""
    if per_key and key is None:
        raise ValueError("settings by key need a key, and there is one model for all rows")
    rules = []
    for topic_filter, given in per_key.items():
        filter_pattern(topic_filter)
        settings = dict(given)
        if unknown := [name for name in settings if name not in _NAMES]:
            raise ValueError(
                f"{topic_filter!r} has no setting {unknown[0]!r}. There are: {', '.join(_NAMES)}"
            )
        if (ignore := settings.get("ignore")) is not None:
            settings["ignore"] = (ignore,) if isinstance(ignore, str) else tuple(ignore)
        try:
            blank.clone(settings.get("arguments"))
        except (TypeError, ValueError) as error:
            raise ValueError(f"can't set up the model for {topic_filter!r}: {error}") from None
        if "arguments" in settings and settings["arguments"].get("seed", getattr(blank, "seed", 0)) is None:
            raise ValueError(f"the model for {topic_filter!r} needs a seed, so that a restart makes it again")
        rules.append((topic_filter, settings))
    return tuple(rules)
