"""What can be asked of a processor, while it runs or afterwards."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Hashable, Mapping
from typing import Any

from ..core.values import Row
from ..evolution import Event
from .config import Config
from .runtime import batches, fields
from .runtime.coordinator import Coordinator
from .views import Clusters, Models


class Queries:
    _config: Config
    _kept: Coordinator | None
    _exits: contextlib.AsyncExitStack | None  # None unless the processor is open
    _turn: asyncio.Lock

    @property
    def _coordinator(self) -> Coordinator:
        if self._kept is None:
            raise RuntimeError("the store isn't open yet: use the processor in `async with`")
        return self._kept

    @property
    def rows(self) -> int:
        """The number of rows learned, by all keys, and by earlier runs on the same store."""
        return self._coordinator.progress.rows

    @property
    def rejected(self) -> int:
        return self._coordinator.progress.rejected

    @property
    def drifts(self) -> int:
        """The number of drifts found, routine ones included."""
        return self._coordinator.progress.drifts

    @property
    def undelivered(self) -> list[Event]:
        """The events that a failed sink didn't get. With `state`, the next run sends them first."""
        return list(self._coordinator.unsent)

    def models(self) -> Models:
        """The models by key, fetched when asked for. Without a key, the one model is under None."""
        coordinator = self._coordinator
        return Models(
            lambda: [*coordinator.executor.keys, *coordinator.store.keys()], coordinator.executor.find
        )

    def keys(self) -> list[Hashable]:
        return list(self.models())

    def model(self, key: Hashable = None) -> Any:
        """A key's model, to look at. Teaching it anything would go unrecorded."""
        return self.models()[key]

    def clusters(self, key: Hashable = None) -> Clusters:
        """A key's clusters by id, as they are between two batches. Awaiting the result is optional."""
        return self.models().clusters(key)

    async def predict(self, x: Row, key: Hashable = None) -> int:
        """The cluster of a row, by the model of `key` or of the key in the row. An unknown key gives -1."""
        config = self._config
        if not isinstance(x, Mapping):
            raise TypeError(f"x must be a dict, not a {type(x).__name__}")
        if config.key is not None and (key is not None or config.key != "topic:auto"):
            key = fields.as_key(config.key, fields.field_of(x, config.key) if key is None else key)
        (x,) = batches.without([x], config.hidden)
        if self._exits is None:
            return self.models().predict(key, x)
        async with self._turn:
            return await self._coordinator.executor.predict(key, x)
