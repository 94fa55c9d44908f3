"""`--config`: a TOML file that gives the options of `catdrift run` their defaults, and keys their own settings."""

from __future__ import annotations

import dataclasses
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from .models import choices

_FOR_KEYS = ("name", "ignore", "set", "routine", "notify", "home-assistant")


@dataclasses.dataclass
class KeySettings:
    """Each by topic filter, in the file's order. `learning` is `Processor`'s `per_key`."""

    learning: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    names: dict[str, str] = dataclasses.field(default_factory=dict)
    routes: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    shown: dict[str, bool] = dataclasses.field(default_factory=dict)


def load(context: click.Context, option: click.Parameter, path: Path | None) -> KeySettings:
    """Make the file's values the command's defaults. No message quotes the file, which may hold secrets."""
    if path is None:
        return KeySettings()
    try:
        table = _dashed(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        keys = _key_settings(table.pop("keys", {}))
        known = {each.opts[0].lstrip("-"): each for each in context.command.params if each is not option}
        _check_names(table, [*known, "keys"], "the file")
        context.default_map = {
            str(known[name].name): _default(context, known[name], name, value, path.parent)
            for name, value in table.items()
        }
    except UnicodeDecodeError:
        raise click.UsageError(f"{path} is not text in UTF-8.") from None
    except ValueError as error:
        raise click.UsageError(f"In {path}: {str(error).rstrip('.')}.") from None
    return keys


def _dashed(table: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("_", "-"): value for name, value in table.items()}


def _check_names(given: Iterable[str], known: Iterable[str], where: str, hint: str = "") -> None:
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{where} has no setting {unknown[0]!r}. {choices(unknown[0], known)}{hint}")


def _default(context: click.Context, option: click.Parameter, name: str, value: Any, folder: Path) -> Any:
    """A value as the command line would give it. A relative path starts from the file's folder."""
    if getattr(option, "is_flag", False):
        return _flag(name, value)
    if name == "set" and isinstance(value, dict):
        return [f"{argument}={own!r}" for argument, own in value.items()]
    is_list = option.multiple or option.nargs > 1
    if isinstance(value, list) and not is_list:
        raise ValueError(f"{name} takes one value, not a list")
    texts = _texts(name, value)
    if isinstance(option.type, click.Path) or (name == "source" and "://" not in texts[0] and texts != ["-"]):
        texts = [str(folder / Path(text).expanduser()) for text in texts]
    try:
        option.type_cast_value(context, found := texts if is_list else texts[0])
    except click.BadParameter as error:
        raise ValueError(f"{name}: {error.message}") from None
    return found


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{name} is true or false, without quotes")
    return value


def _texts(name: str, value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    if not all(type(each) in (str, int, float) for each in values):
        raise ValueError(f"{name} takes text or a number")
    return list(map(str, values))


def _key_settings(tables: Any) -> KeySettings:
    if not (isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())):
        raise ValueError('settings for keys are tables such as [keys."zigbee2mqtt/fridge"]')
    found = KeySettings()
    for topic_filter, table in tables.items():
        own = _dashed(table)
        hint = " A setting for the whole service goes above the first table."
        _check_names(own, _FOR_KEYS, f'[keys."{topic_filter}"]', hint)
        learning: dict[str, Any] = {}
        if "ignore" in own:
            learning["ignore"] = _texts("ignore", own["ignore"])
        if "routine" in own:
            learning["routine"] = _flag("routine", own["routine"])
        if "set" in own:
            if not isinstance(own["set"], dict):
                raise ValueError("a key's set is a table, such as set = { rows_per_false_alarm = 1e6 }")
            learning["arguments"] = {name.replace("-", "_"): value for name, value in own["set"].items()}
        found.learning |= {topic_filter: learning} if learning else {}
        if "name" in own:
            if not (isinstance(own["name"], str) and own["name"].isprintable()):
                raise ValueError("a key's name is one line of text")
            found.names[topic_filter] = own["name"]
        if "notify" in own:
            if own["notify"] is True:
                raise ValueError("a key's notify is false, or the URLs that get its alerts")
            found.routes[topic_filter] = _texts("notify", own["notify"] or [])
        if "home-assistant" in own:
            found.shown[topic_filter] = _flag("home-assistant", own["home-assistant"])
    return found
