"""What a processor is set up to do, and whether a store was set up for the same."""

from __future__ import annotations

import copy
import dataclasses
import functools
import importlib.metadata
import logging
import pickle
import re
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from river import base

from ..base import Model
from ..compose.parts import parts
from ..core.errors import StateError
from ..core.stamps import TimeFormat
from ..io.store import Store
from .runtime.fields import topic_key

log = logging.getLogger("river_catdrift")

Decoder = Callable[[str, bytes], Any]


@dataclasses.dataclass
class Config:
    """Each new key gets a copy of `blank`, the untrained model. The rest are `Processor`'s arguments."""

    blank: Any
    key: Hashable = None
    time: Hashable = None
    ignore: tuple[Hashable, ...] = ()
    decoder: Decoder | None = None
    labels: bool = False
    outliers: bool = False
    routine: bool = True
    states: bool = False
    keys_in_memory: int | None = None
    form: TimeFormat = TimeFormat()
    clock_time: Hashable = None  # if the field `time` has only the date

    @property
    def hidden(self) -> frozenset[Hashable]:
        """The fields that models don't see."""
        return frozenset({self.key, self.time, self.clock_time, *self.ignore} - {None})

    def why_unstorable(self) -> str | None:
        try:
            pickle.dumps(self.blank)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            return str(error)
        return None

    def model_maker(self) -> Callable[[], Any]:
        if self.why_unstorable():
            return functools.partial(copy.deepcopy, self.blank)
        return functools.partial(pickle.loads, pickle.dumps(self.blank))  # several times faster

    def record_in(self, store: Store) -> bool:
        """Record the config in a store, if it was made for the same model. Returns whether the key changed."""
        settings = dict(_described("model", self.blank))
        settings |= {"key": repr(self.key), "time": repr(self.time), "ignore": _text(set(self.ignore))}
        river = importlib.metadata.version("river")
        record = store.note("plan")
        if record is None:
            record = {"settings": settings, "river": river}
        else:
            _check_same(record["settings"], settings, store)
            if record["river"] != river and not isinstance(self.blank, Model):
                log.warning("The models were stored with River %s, not %s.", record["river"], river)
            # The stored copy holds the seed that was drawn, so that a replay makes the same models.
            self.blank = store.note("blank")
        with store.transaction(sync=True):
            store.mark_format()
            is_rekeyed = bool(record["settings"]["key"] != settings["key"])
            if is_rekeyed and topic_key(self.key, False):
                store.keys_to_text()
            fields = {
                "key": self.key,
                "time": self.time,
                "ignore": self.ignore,
                "clock_time": self.clock_time,
            }
            record |= {"settings": settings, "fields": fields, "times": (self.form.pattern, self.form.zone)}
            store.set_notes(plan={**record, "own_decoder": self.decoder is not None}, blank=self.blank)
        return is_rekeyed


def _check_same(old: dict[str, str], new: dict[str, str], store: Store) -> None:
    # Only arguments that both know are compared: a later release may have added some.
    changed = [name for name, was in old.items() if new.get(name, was) != was]
    changes = [f"{name} was {old[name]} and is now {new[name]}" for name in changed]
    # Models belong to their keys' values, however those were found. But a journal must be read as it was meant.
    if changes and set(changed) <= {"key", "time", "ignore"} and not any(store.journal()):
        log.info("Going on with other settings: %s.", "; ".join(changes))
    elif changes:
        raise StateError(
            f"the store in {store.folder} was made with other settings: {'; '.join(changes[:4])}. "
            "Go back to those, or use a new folder"
        )


def _described(name: str, item: object) -> Iterator[tuple[str, str]]:
    estimators = [part for part in parts(item) if isinstance(part, base.Base)]
    yield name, " ".join(type(part).__name__ for part in estimators)
    for position, part in enumerate(estimators):
        prefix = name if part is item else f"{name}[{position}]"
        # The steps of a pipeline are described in their own right.
        if len(list(parts(part))) == 1:
            for argument, value in part._get_params().items():
                yield f"{prefix}.{argument}", _text(value)


def _text(value: object) -> str:
    """A repr that is the same in every process."""
    if isinstance(value, set | frozenset):
        return f"[{', '.join(sorted(map(_text, value)))}]"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", getattr(value, "__qualname__", None) or repr(value))
