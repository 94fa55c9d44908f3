"""Does `rows_per_false_alarm` hold on independent rows? Every alarm here is false, routine or not."""

import numpy as np
import pandas as pd

from ..common import table
from .methods import CatDrift

BUDGETS = (2_000, 20_000, 200_000)
STREAM_SIZE = 50_000  # several streams, since a young model has false alarms of its own kind


def categories(rng, n):
    shares = rng.dirichlet(np.ones(5), size=6)
    return {f"c{i}": rng.choice(list("abcde"), n, p=p) for i, p in enumerate(shares)}


def numbers(rng, n):
    return {"normal": rng.normal(20, 2, n), "uniform": rng.random(n).round(3), "count": rng.poisson(3, n)}


def heavy_tails(rng, n):
    return {"latency": rng.lognormal(3, 1, n).round(1), "error": rng.standard_t(3, n)}


def rare_values(rng, n):
    return {
        "flag": rng.random(n) < 0.002,
        "page": np.char.add("page", np.minimum(rng.zipf(1.5, n), 500).astype(str)),
        "gappy": np.where(rng.random(n) < 0.01, np.nan, rng.normal(size=n)),
    }


KINDS = {
    "one number": lambda rng, n: {"x": rng.normal(size=n)},
    "categories": categories,
    "numbers": numbers,
    "heavy tails": heavy_tails,
    "rare values": rare_values,
    "30 columns": lambda rng, n: {
        f"x{i}": rng.normal(size=n) if i % 2 else rng.random(n) < 0.3 for i in range(30)
    },
}


def independent(run):
    def count(method, kind, arguments):
        n_alarms = 0
        for seed in run.seeds(4):
            frame = pd.DataFrame(KINDS[kind](np.random.default_rng(seed), STREAM_SIZE))
            if alarms := run.methods[method](**arguments).watch(frame):
                run.note(method, "false", f"{kind}, seed {seed}, {arguments}", *alarms)
            n_alarms += len(alarms)
        return n_alarms

    kinds, n_rows, rows = run.chosen(KINDS), STREAM_SIZE * len(run.seeds(4)), []
    for method, make in run.methods.items():
        if not issubclass(make, CatDrift):
            rows.append([method, "", "", *(count(method, kind, {}) for kind in kinds)])
            continue
        for budget in BUDGETS:
            counts = [count(method, kind, {"rows_per_false_alarm": budget}) for kind in kinds]
            rows.append([method, f"{budget:,}", f"{n_rows / budget:g}", *counts])
    table([f"False alarms in {n_rows:,} independent rows", "rows_per_false_alarm", "allowed", *kinds], rows)
