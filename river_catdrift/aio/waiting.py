"""Waiting in ways that neither lose work nor hold up the event loop or the end of the process."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
_TURN_SECONDS = 0.03


async def uninterrupted(function: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
    """Run to the end, and only then pass on any cancellation that came meanwhile."""
    cancelled = None
    for _ in range(2):  # a loop that shuts down cancels every task, perhaps before it has begun
        task = asyncio.create_task(function(*arguments))
        while not task.done():
            try:
                await asyncio.wait([task])
            except asyncio.CancelledError as error:
                cancelled = error
        if not task.cancelled():
            break
    result = task.result()
    if cancelled is not None:
        raise cancelled
    return result


async def in_turns(steps: Iterable[T]) -> AsyncIterator[T]:
    """Take steps, and let the loop do its other work now and then. For use inside `uninterrupted`."""
    began = time.perf_counter()
    for step in steps:
        yield step
        if time.perf_counter() - began > _TURN_SECONDS:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0)
            began = time.perf_counter()


def in_thread(function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    """Like `asyncio.to_thread`, but a call that blocks for good doesn't keep the program from ending."""
    outcome = concurrent.futures.Future[T]()
    outcome.set_running_or_notify_cancel()

    def call() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return asyncio.wrap_future(outcome)


async def outlasting(future: asyncio.Future[T]) -> T:
    """Wait for a future whatever is cancelled meanwhile. For use inside `uninterrupted`."""
    while not future.done():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([future])
    return future.result()
