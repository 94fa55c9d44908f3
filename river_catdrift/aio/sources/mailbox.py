"""The bounded queue between a source and the processor."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import threading
import time
from collections import deque
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from typing import Any

from ...io import Columns, Messages, Rows
from ..config import log
from ..runtime.batches import bytes_per_row, is_batch, size
from .messages import Message, as_message
from .spool import Spool

_FLAT = frozenset({str, int, float, bool, type(None)})
_ROW_BYTES = 1 << 13  # that count as one row
_WEIGHED = 63  # flat rows that pass between two that are weighed


class Mailbox:
    """Filled by a thread or a task, and emptied a batch at a time.

    A row costs a copy and an append: no lock, await or wrapper. Larger items weigh as many rows as they hold.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.closed = False
        self.error: BaseException | None = None
        self._items: deque[Any] = deque()
        self._added = self._removed = 0  # weight beyond one an item; each side writes only its own
        self._loop = asyncio.get_running_loop()
        self._waiting = self._has_warned = False
        self._spool = Spool()
        self._filled, self._emptied, self._emptied_async = asyncio.Event(), threading.Event(), asyncio.Event()

    @property
    def is_empty(self) -> bool:
        return not (self._items or self._spool.n_messages)

    @property
    def has_items_in_memory(self) -> bool:
        return bool(self._items)

    def is_full(self) -> bool:
        return len(self._items) + self._added - self._removed >= self.capacity and not self.closed

    def _wake(self) -> None:
        self._waiting = False
        with contextlib.suppress(RuntimeError):  # a blocked source may outlive the loop
            self._loop.call_soon_threadsafe(self._filled.set)

    def close(self, error: BaseException | None = None) -> None:
        """Take nothing more. What is inside can still be taken out. Any thread may call this."""
        self.error, self.closed = self.error or error, True
        self._emptied.set()
        self._wake()

    def _add(self, item: Any) -> None:
        if type(item) is not Message:
            item = _own_copy(item)
        if extra := _extra_weight(item):
            self._added += extra
        self._items.append(item)
        if self._waiting:
            self._wake()

    def put(self, item: Any) -> None:
        """Add an item from a thread, then block for as long as the mailbox is full."""
        self._add(item)
        self._wait_for_room()

    def offer(self, message: Message, is_needed: Callable[[], bool] = bool) -> None:
        """Add a message from a connection's thread, which must go on to answer the broker.

        If there is no room within a second, or the thread `is_needed` sooner, the message waits on disk.
        """
        for _ in range(100) if self.is_full() and not self._spool.n_messages else ():
            self._emptied.clear()
            if not self.is_full() or is_needed() or self._emptied.wait(0.01):
                break
        if not (self._spool.n_messages or self.is_full()):
            self._add(message)
        elif self._spool.add(message):
            if self._waiting:
                self._wake()
        else:
            if not self._has_warned:
                log.warning(
                    "No more messages can wait here, so the broker must hold them. At QoS 0 it won't."
                )
            self._has_warned = True
            while self._spool.n_messages and not self.closed:
                time.sleep(0.05)
            if not self.closed:
                self.put(message)

    def _wait_for_room(self) -> None:
        while self.is_full():
            self._emptied.clear()
            if self.is_full():
                self._emptied.wait()

    def _weigh(self, row: dict[Any, Any]) -> None:
        """A large row stands for those since the last that was weighed."""
        self._added += bytes_per_row([row]) // _ROW_BYTES * (_WEIGHED + 1)

    def fill(self, source: Iterable[Any]) -> None:
        """Read a source to its end, in a thread."""
        items, append, is_flat = self._items, self._items.append, _FLAT.issuperset
        try:
            for item in source:
                if type(item) is dict and is_flat(map(type, item.values())):
                    append(item.copy())
                    if self._waiting:
                        self._wake()
                    if not len(items) & _WEIGHED:
                        self._weigh(item)
                    if len(items) + self._added - self._removed >= self.capacity:
                        self._wait_for_room()
                else:
                    self.put(item)
                if self.closed:
                    break
        except BaseException as error:
            self.close(error)
        self.close()

    async def fill_async(self, source: AsyncIterable[Any]) -> None:
        items, is_flat = self._items, _FLAT.issuperset
        try:
            async for item in source:
                if type(item) is dict and is_flat(map(type, item.values())):
                    items.append(item.copy())
                    if self._waiting:
                        self._wake()
                    if not len(items) & _WEIGHED:
                        self._weigh(item)
                    elif len(items) < self.capacity and not self.closed:
                        continue
                else:
                    self._add(item)
                while self.is_full():
                    self._emptied_async.clear()
                    await self._emptied_async.wait()
                if self.closed:
                    break
        except Exception as error:
            self.close(error)
        finally:
            self.close()

    async def wait(self, timeout: float) -> None:
        """Until there is something to take, the mailbox is closed, or the time is up."""
        self._filled.clear()
        self._waiting = True
        if not self.is_empty or self.closed:
            await asyncio.sleep(0)
        else:
            timer = self._loop.call_later(timeout, self._filled.set)
            try:
                await self._filled.wait()
            finally:
                timer.cancel()
        self._waiting = False

    def take(self) -> list[Any]:
        added, pop = self._added, self._items.popleft
        taken = [pop() for _ in range(len(self._items))]
        self._removed = added
        if not taken and self._spool.n_messages:
            taken = self._spool.take(self.capacity)
            self._spool.tidy()
        self._emptied.set()
        self._emptied_async.set()
        return taken

    def discard(self) -> None:
        """Drop the messages that are still on disk. The broker sends those again that it can."""
        if self._spool.n_messages:
            log.warning("Stopped with %d messages waiting. Those at QoS 0 are lost.", self._spool.n_messages)
        self._spool.tidy(is_last=True)


def _own_copy(item: Any) -> Any:
    """The item as it is now, whatever the source does with it later."""
    if (message := as_message(item, time.time())) is not None:
        return message
    if isinstance(item, Columns | Rows | Messages):  # our own reader never touches a batch again
        return item
    if type(item) is tuple and len(item) == 2 and isinstance(item[0], Mapping):
        item = item[0]  # River's data sets yield (x, y)
    if isinstance(item, list):
        return [_row_copy(row) for row in item]
    return copy.copy(item) if is_batch(item) else _row_copy(item)


def _row_copy(row: Any) -> Any:
    if not isinstance(row, Mapping):
        return row
    if _FLAT.issuperset(map(type, row.values())):
        return dict(row)
    try:
        return {name: value if type(value) in _FLAT else copy.deepcopy(value) for name, value in row.items()}
    except (RecursionError, TypeError):  # the model will reject it, and say why
        return dict(row)


def _extra_weight(item: Any) -> int:
    """A payload weighs four times its bytes, since it is also journalled and decoded."""
    if type(item) is Message:
        return len(item.payload) * 4 // _ROW_BYTES
    if type(item) is Messages:
        return len(item) + sum(len(message.payload) for message in item) * 4 // _ROW_BYTES
    if type(item) is dict:
        return bytes_per_row([item]) // _ROW_BYTES
    if not (is_batch(item) and (n_rows := size(item))):
        return 0
    is_of_rows = not isinstance(item, list) or isinstance(item[0], Mapping)
    return n_rows * (1 + (bytes_per_row(item) // _ROW_BYTES if is_of_rows else 0))
