"""What a processor is set up to do."""

from __future__ import annotations

import copy
import dataclasses
import functools
import logging
import pickle
from collections.abc import Callable, Hashable
from typing import Any

from ..core.stamps import TimeFormat
from .per_key import Rule, settings_for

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
    revision: int = 0  # how often the state folder's settings have changed
    first_settings: tuple[tuple[Hashable, ...], str] = ((), "")  # `hidden` and `clock` before they did
    per_key: tuple[Rule, ...] = ()
    _variants: dict[str, Config] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def of_key(self, key: Hashable) -> Config:
        """With the settings of the filters that match a key."""
        if not (own := settings_for(self.per_key, key)):
            return self
        if (name := repr(own)) not in self._variants:
            self._variants[name] = dataclasses.replace(
                self,
                blank=self.blank.clone(own["arguments"]) if "arguments" in own else self.blank,
                ignore=(*self.ignore, *own.get("ignore", ())),
                routine=own.get("routine", self.routine),
                per_key=(),
            )
        return self._variants[name]

    @property
    def hidden(self) -> frozenset[Hashable]:
        """The fields that models don't see."""
        return frozenset({self.key, self.time, self.clock_time, *self.ignore} - {None})

    @property
    def clock(self) -> str:
        """All that the rows' times depend on."""
        return repr((self.time, self.clock_time, self.form.pattern, str(self.form.zone)))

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
