"""Python's garbage collector must not keep searching thousands of models that stay."""

from __future__ import annotations

import gc
import time

_LONG_SECONDS = 0.08
_MOST_FREEZES = 100


class ShortCollections:
    """Until `close`, whatever outlives a long collection is left out of later ones.

    It is still freed with its last reference. Only cycles stay, so now and then everything is searched again.
    """

    def __init__(self) -> None:
        self._began, self._n_freezes = 0.0, 0
        gc.callbacks.append(self._watch)

    def _watch(self, phase: str, info: dict[str, int]) -> None:
        if phase == "start":
            self._began = time.thread_time()
        elif time.thread_time() - self._began > _LONG_SECONDS:
            self._n_freezes += 1
            gc.freeze() if self._n_freezes % _MOST_FREEZES else gc.unfreeze()

    def close(self) -> None:
        gc.callbacks.remove(self._watch)
        if self._n_freezes:
            gc.unfreeze()
