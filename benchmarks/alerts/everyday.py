"""Are everyday faults named in time, and is the steady feed before them left alone?"""

import itertools
import math
import statistics
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..common import table
from .faults import COMPANIONS, FAULT_AT, LISTED, OTHERS, ROW
from .methods import alerts
from .run import ratio

COLUMN = "reading"
TIMES = pd.Timestamp("2024-01-01").timestamp() + 60.0 * ROW


@dataclass(frozen=True)
class Trial:
    delay: float  # infinite if the column was never named
    in_time: bool
    n_false: int
    n_after: int


def feed(fault, companion, seed):
    rng = np.random.default_rng([seed, zlib.crc32(f"{fault} {companion}".encode())])
    _, column = (LISTED | OTHERS)[fault]
    return pd.DataFrame({COLUMN: column(rng), **COMPANIONS[companion](rng)})


def trials(run, method, fault):
    within, _ = (LISTED | OTHERS)[fault]
    for companion, seed in itertools.product(COMPANIONS, run.seeds(3)):
        found = alerts(run.methods[method](), feed(fault, companion, seed), TIMES)
        false, after = [a for a in found if a.row < FAULT_AT], [a for a in found if a.row >= FAULT_AT]
        delay = next((a.row - FAULT_AT for a in after if COLUMN in a.columns), math.inf)
        case = f"{fault}, beside {companion}, seed {seed}"
        if false:
            run.note(method, "false", case, *false)
        if delay >= within:
            run.note(method, "missed", f"{case}: delay {delay}, allowed {within}", *after)
        elif len(after) > 1:
            run.note(method, "repeated", case, *after)
        yield Trial(delay, delay < within, len(false), len(after))


def everyday(run):
    for title, faults in (("Everyday faults", LISTED), ("Others like them", OTHERS)):
        if names := run.chosen(faults):
            results = {m: {name: list(trials(run, m, name)) for name in names} for m in run.methods}
            table(
                [f"{title}: named in time / median delay", "rows allowed", *results],
                ([name, faults[name][0], *(cell(r[name]) for r in results.values())] for name in names),
            )
            table(
                [title, "named in time", "at all", "false alerts", "in 100,000 rows", "alerts a fault"],
                ([m, *totals([t for some in r.values() for t in some])] for m, r in results.items()),
            )


def cell(some):
    return f"{sum(t.in_time for t in some)} of {len(some)} / {statistics.median(t.delay for t in some):.0f}"


def totals(some):
    named, n_false = [t for t in some if t.delay < math.inf], sum(t.n_false for t in some)
    return (
        sum(t.in_time for t in some) / len(some),
        len(named) / len(some),
        n_false,
        n_false * 100_000 / (FAULT_AT * len(some)),
        ratio(sum(t.n_after for t in named), len(named)),
    )
