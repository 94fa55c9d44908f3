"""A key's snapshot of format 1, which kept daily routines beside the model."""

from __future__ import annotations

from typing import Any

from ...base import Model
from ...core import format1, state


def migrate_task(stored: dict[str, Any], models: list[Model[Any]]) -> dict[str, Any]:
    """The key's own fields. Its routines go to those of its `models` that watch them."""
    from ...methods.catstream.engine import CatStreamEngine
    from ...methods.catstream.lasting import add_habits

    state.require(stored, ["habits"], "snapshot")
    state.require(stored["habits"][1], ["habits"], "part 'habits'")
    habits = []
    for thing, (tag, habit) in stored["habits"][1]["habits"].items():
        state.require(habit, format1.FIELDS[tag].split(), f"part {tag!r}")
        if isinstance(thing, tuple):  # the others are clusters, whose hours follow from their values'
            known = {"hours": habit["by_hour"], "since": habit["since"], "n_visits": habit["n_visits"]}
            habits.append({"attribute": thing[0], "value": thing[1], **known})
    for engine in (model._engine for model in models):
        if habits and isinstance(engine, CatStreamEngine):
            add_habits(engine, habits)
    rest = {name: value for name, value in stored.items() if name != "habits"}
    return state.load({"format": 1, "model": rest})  # type: ignore[no-any-return]
