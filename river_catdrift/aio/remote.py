"""Correcting the models in a state folder from another process, through the store and no open port."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time

from ..core.errors import StateError
from ..io.store import InUse, Store
from .runtime.commands import Command
from .runtime.coordinator import Coordinator
from .runtime.settings import can_replay, stored_config

_ANSWER_SECONDS = 20


def leave_command(folder: str | os.PathLike[str], command: Command) -> bool:
    """Have the folder's service follow a command, or do so here if none runs. Raises a ValueError if it is refused.

    Returns False if it is still waiting, for a busy service or for the next start.
    """
    with contextlib.closing(Store(folder, read_only=True)) as store:
        config, is_readable = stored_config(store), can_replay(store) or not any(store.journal())
    if is_readable:
        with contextlib.suppress(InUse):
            coordinator = Coordinator(config, config.model_maker()(), folder, None, is_guest=True)
            asyncio.run(_obey(coordinator, command))
            return True
    with contextlib.closing(Store(folder, guest=True)) as store:
        if not store.has("commands"):
            raise StateError(f"the service on {folder} is of an earlier version, which takes no commands")
        with store.transaction(sync=True):
            number = store.add_command(vars(command))
        deadline = time.monotonic() + _ANSWER_SECONDS
        while (waiting := store.commands().get(number)) and waiting[1] is None:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
        if waiting is not None:
            with store.transaction(sync=False):
                store.end_command(number)
            raise ValueError(waiting[1])
    return True


async def _obey(coordinator: Coordinator, command: Command) -> None:
    try:
        await coordinator.resume()
        await coordinator.obey_left_commands()
        await coordinator.obey(command)
    except KeyError as error:
        raise ValueError(error.args[0]) from None
    finally:
        await coordinator.close()
