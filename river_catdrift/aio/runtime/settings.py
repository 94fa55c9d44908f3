"""The settings that a state folder remembers, and going on with other ones."""

from __future__ import annotations

import dataclasses
import importlib.metadata
import re
from collections.abc import Hashable, Iterator
from typing import Any

from river import base

from ...base import Model
from ...cluster.catstream import CatStreamView
from ...compose.parts import parts
from ...core import state
from ...core.errors import StateError
from ...core.stamps import TimeFormat
from ...io.store import Store
from ..config import Config, log
from .fields import covers, topic_key


def stored_config(store: Store) -> Config:
    """What the last run on a folder was set up to do, without its decoder."""
    if (record := store.note("plan")) is None:
        raise StateError(f"the store in {store.folder} is empty: no service has started on it")
    return Config(store.note("blank"), **record["fields"], form=TimeFormat(*record.get("times", ())))


def can_replay(store: Store) -> bool:
    """Whether the journal can be read without code of the user's."""
    return not store.note("plan")["own_decoder"]


class Settings:
    """A config beside the one that a store was last used with. Raises if they can't share a folder.

    Attributes
    ----------
    earlier
        The stored config if it differs. The journal must be replayed by that.
    is_rekeyed
        Whether keys are now found in another way.
    """

    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        self._new = {name: _text(value) for name, _, _, value in _arguments(config.blank)} | {
            "model": " ".join(type(part).__name__ for part in _estimators(config.blank)),
            "key": repr(config.key),
            "time": repr(config.time),
            "clock time": repr(config.clock_time),
            "time format": repr(config.form.pattern),
            "time zone": str(config.form.zone),
            "ignore": _text(set(config.ignore)),
            "settings by key": repr(list(config.per_key)),
        }
        self._river = importlib.metadata.version("river")
        record = store.note("plan") or {"settings": self._new, "river": self._river}
        self._old: dict[str, str] = {"settings by key": "[]"} | record["settings"]
        # Only arguments that both know are compared: a later release may have added some.
        self._changed = [name for name, was in self._old.items() if self._new.get(name, was) != was]
        self.is_rekeyed = "key" in self._changed
        self.earlier: Config | None = None
        if "model" in self._changed:
            raise self._refusal("model")
        if "fields" not in record:
            return
        stored = stored_config(store)
        if self.is_rekeyed and not _finds_the_same_keys(stored.key, config.key, store):
            raise self._refusal("key")
        if record["river"] != self._river and not isinstance(config.blank, Model):
            log.warning("The models were stored with River %s, not %s.", record["river"], self._river)
        self._river, config.revision = record["river"], stored.revision + bool(self._changed)
        config.first_settings = (
            stored.first_settings if stored.revision else (tuple(stored.hidden), stored.clock)
        )
        if not any(name.startswith("model") for name in self._changed):
            config.blank = stored.blank  # it holds the seed that was drawn, so a replay makes the same models
        if self._changed:
            reporting = {name: getattr(config, name) for name in ("decoder", "labels", "outliers", "routine")}
            self.earlier = dataclasses.replace(stored, **reporting)

    def _change(self, name: str) -> str:
        return f"{name} was {self._old[name]} and is now {self._new[name]}"

    def _refusal(self, name: str) -> StateError:
        return StateError(
            f"the store in {self._store.folder} was made with another {name}: {self._change(name)}. "
            "Go back to that, or use a new folder"
        )

    def save(self) -> None:
        """Make the config the store's. The journal must be empty if there is an `earlier` one."""
        config, store = self._config, self._store
        names = ("key", "time", "ignore", "clock_time", "routine", "revision", "first_settings", "per_key")
        record = {
            "settings": self._new,
            "river": self._river,
            "fields": {name: getattr(config, name) for name in names},
            "times": (config.form.pattern, config.form.zone),
            "own_decoder": config.decoder is not None,
        }
        with store.transaction(sync=True):
            if self.is_rekeyed and topic_key(config.key, False):
                store.keys_to_text()
            store.set_notes(plan=record, blank=config.blank)
        if self._changed:
            log.info("Going on with other settings: %s.", "; ".join(map(self._change, self._changed)))
        for name, part, argument, _ in _arguments(config.blank):
            if name in self._changed and not _can_change(part, argument):
                log.warning("%s can't change in a model that has learned. It holds for new keys only.", name)


def _finds_the_same_keys(old: Any, new: Any, store: Store) -> bool:
    """Models belong to their keys' values. An export has those in a column, and a feed perhaps in its topics."""
    if None in (old, new):
        return "topic:auto" in (old, new)  # which has a model without a key too
    is_only_history = store.note("files") is not None and store.note("session") is None
    by_topic = [topic_key(key, False) is not None for key in (old, new)]
    return is_only_history or by_topic[0] != by_topic[1] or {old, new} == {"topic", "topic:auto"}


def adopt_settings(model: Any, config: Config) -> None:
    """Give a model that has learned the config's arguments, as far as they can change."""
    wanted = {name: value for name, _, _, value in _arguments(config.blank)}
    for name, part, argument, value in list(_arguments(model)):
        if _text(wanted.get(name, value)) != _text(value) and _can_change(part, argument):
            if isinstance(part, CatStreamView) and argument == "types":
                part.types = wanted[name]
            else:
                part.mutate({argument: wanted[name]})
    for part in parts(model):
        if isinstance(part, CatStreamView):
            _retype(part, config.hidden)


def _can_change(part: Any, argument: str) -> bool:
    return argument in part._mutable_attributes or (isinstance(part, CatStreamView) and argument == "types")


def _retype(model: CatStreamView, hidden: frozenset[Hashable]) -> None:
    """Rebuild the model from its lasting core, as another revision would, which keeps its ids and history.

    It is told to ignore the attributes that no longer reach it, or their absence would make new clusters.
    """
    engine = model._engine
    types = {
        **(model.types or {}),
        **{name: "ignore" for name in engine.encoder.slots if covers(hidden, name)},
    }
    if types != engine.types:
        tag, core = state.pack(engine)
        model._engine = state.unpack((tag, core | {"types": state.pack(types), "cache": None}))


def _estimators(model: object) -> list[base.Base]:
    return [part for part in parts(model) if isinstance(part, base.Base)]


def _arguments(model: object) -> Iterator[tuple[str, Any, str, Any]]:
    """Each argument's full name, estimator, own name and value."""
    for position, part in enumerate(_estimators(model)):
        prefix = "model" if part is model else f"model[{position}]"
        if len(list(parts(part))) == 1:  # the steps of a pipeline come in their own right
            for argument, value in part._get_params().items():
                yield f"{prefix}.{argument}", part, argument, value


def _text(value: object) -> str:
    """A repr that is the same in every process."""
    if isinstance(value, set | frozenset):
        return f"[{', '.join(sorted(map(_text, value)))}]"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", getattr(value, "__qualname__", None) or repr(value))
