"""How many planted faults `drift.compare` finds in a shuffled table, beside the usual tests and Evidently.

Evidently is measured on `adult` if it is installed. It takes some columns of the other tables for prose, and fails.
"""

import importlib.util
import os
import warnings
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
from scipy import signal, stats

from river_catdrift import drift

from .common import arguments, find, table
from .states import recordings, whole_table

LEVEL, SWING_ROWS = 0.05, 2000
# The rows of the reference, and of each current batch.
TUNING = {"adult": (5000, (200, 1000))}
HELD_OUT = {
    "kdd": (5000, (200, 1000)),
    "iot23_mirai": (5000, (200, 1000)),
    "steel_plant_meter": (5000, (200, 1000)),
    "credit_approval": (490, (200,)),
    "anneal": (698, (200,)),
}
RECORDINGS = ("steel_plant_meter.*", "batadal/train1_no_attacks.*", "homes/ordonez_b.*", "homes/kasteren_a.*")


def whole(data, name):
    if name == "kdd":
        return pd.read_csv(find(data, "kddcup99_10pct")).drop(columns="class").sample(50_000, random_state=0)
    if name in ("iot23_mirai", "steel_plant_meter"):
        return next(recordings(data, f"{name}.*"))[0]
    return whole_table(data, name)[0]


def missing(column, everything, rng):
    return column.mask(rng.random(len(column)) < 0.05)


def sentinel(column, everything, rng):
    return column.mask(rng.random(len(column)) < 0.02, -999)


def renamed(column, everything, rng):
    """The value whose share is nearest to 1%."""
    value = (np.log(everything.value_counts(normalize=True) / 0.01)).abs().idxmin()
    return column.replace(value, f"{value} (renamed)")


def _like(numbers, everything):
    """Whole numbers stay whole, so that a fault doesn't give itself away by its decimals."""
    return numbers.round() if (everything.dropna() % 1 == 0).all() else numbers


def moved(column, everything, rng):
    return _like(column + 0.25 * everything.std(), everything)


def doubled(column, everything, rng):
    return _like(2 * column - everything.mean(), everything)


def mixed(column, everything, rng):
    """A tenth of the rows take a value drawn evenly from those that there are."""
    return column.mask(rng.random(len(column)) < 0.1, rng.choice(everything.dropna().unique(), len(column)))


def faults(rows):
    """Each kind of fault, with the columns that it suits."""
    numbers = [name for name in rows.select_dtypes("number") if rows[name].nunique() > 12]
    words = [name for name in rows.select_dtypes(exclude="number") if rows[name].nunique() > 1]
    rare = [name for name in words if rows[name].value_counts(normalize=True).between(0.003, 0.05).any()]
    return {
        "5% missing": (missing, [name for name in rows if rows[name].notna().mean() > 0.5]),
        "a sentinel in 2%": (sentinel, numbers),
        "a rare category renamed": (renamed, rare),
        "mean moved by 0.25 sd": (moved, numbers),
        "doubled spread": (doubled, numbers),
        "a many-valued column's mix": (mixed, [name for name in words if rows[name].nunique() >= 7]),
    }


def ours(reference, current):
    found = drift.compare(reference, current, level=LEVEL)
    return set(found["attribute"][found["drifted"]])


def p_value(before, after):
    """Kolmogorov-Smirnov for numbers, and chi-square for the rest, where being missing is one more value."""
    if pd.api.types.is_numeric_dtype(before) and before.nunique() > 5:
        return stats.ks_2samp(before.dropna(), after.dropna(), method="asymp").pvalue
    counts = pd.concat([some.value_counts(dropna=False) for some in (before, after)], axis=1).fillna(0)
    return stats.chi2_contingency(counts).pvalue


def usual_tests(reference, current):
    """Plain, and with Bonferroni's correction."""
    found = {name: p_value(reference[name], current[name]) for name in reference}
    return [{name for name in found if found[name] < level} for level in (LEVEL, LEVEL / len(found))]


def evidently(reference, current):
    """Its `DataDriftPreset`, which picks a test and a threshold for each column."""
    os.environ |= {"DO_NOT_TRACK": "1", "ITERATIVE_DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
    from evidently import Report
    from evidently.presets import DataDriftPreset

    # It refuses an empty column, and needs text as objects.
    names = [name for name in reference if reference[name].notna().any() and current[name].notna().any()]
    words = dict.fromkeys(reference[names].select_dtypes(exclude="number"), object)
    before, after = (some[names].astype(words).reset_index(drop=True) for some in (reference, current))
    results = Report([DataDriftPreset()], include_tests=True).run(after, before).dict()["tests"]
    failed = [one["metric_config"]["params"] for one in results if one["status"].value == "FAIL"]
    return {params["column"] for params in failed if "column" in params}


def verdicts(reference, current, with_evidently):
    found = [ours(reference, current), *usual_tests(reference, current)]
    return found + ([evidently(reference, current)] if with_evidently else [])


def planted(data, sets, n_trials, with_evidently):
    """The share of faults whose column is named, and of comparisons in which a sound column is."""
    hits, false = defaultdict(list), []
    for name, (n_reference, sizes) in sets.items():
        rows = whole(data, name)
        for kind, (plant, columns) in faults(rows).items():
            for trial in range(n_trials * bool(columns)):
                rng, size = np.random.default_rng([trial, len(kind)]), sizes[trial % len(sizes)]
                drawn, column = rows.sample(n_reference + size, random_state=rng), rng.choice(columns)
                reference, current = drawn[:n_reference], drawn[n_reference:].copy()
                current[column] = plant(current[column], rows[column], rng)
                found = verdicts(reference, current, with_evidently)
                hits[kind].append([column in some for some in found])
                false.append([bool(some - {column}) for some in found])
    yield from ((kind, *np.mean(some, axis=0)) for kind, some in hits.items())
    yield "all faults", *np.mean([np.mean(some, axis=0) for some in hits.values()], axis=0)
    yield f"any false finding, in {len(false)} comparisons", *np.mean(false, axis=0)


def in_order(data):
    """The share of columns that are named, for each tenth of a recording's second half against its first half."""
    for pattern in RECORDINGS:
        rows = next(recordings(data, pattern))[0]
        half, tenth = len(rows) // 2, len(rows) // 10
        batches = [rows[start : start + tenth] for start in range(half, len(rows) - tenth + 1, tenth)]
        found = [list(map(len, verdicts(rows[:half], batch, False))) for batch in batches]
        yield pattern.rstrip(".*"), *np.mean(found, axis=0) / rows.shape[1]


def slow_swings(n_trials):
    """The share of comparisons with a finding, where nothing changes but the reference spans few swings."""

    def wandering(rng, n_rows, n_swings):
        kept, kicks = np.exp(-n_swings / SWING_ROWS), rng.normal(size=n_rows)
        kicks[1:] *= np.sqrt(1 - kept**2)
        return signal.lfilter([1], [1, -kept], kicks)

    def cycle(rng, n_rows, n_swings):
        return np.sqrt(2) * np.sin(2 * np.pi * (np.arange(n_rows) * n_swings / SWING_ROWS + rng.random()))

    shapes = {
        "a number": lambda swing, noise: swing + 0.1 * noise,
        "a number under as much noise": lambda swing, noise: swing + noise,
        "a number under four times the noise": lambda swing, noise: swing + 4 * noise,
        "a category's share": lambda swing, noise: np.where(swing + noise > 0, "on", "off"),
    }
    for name, shape in shapes.items():
        found = []
        for trial, source, n_swings, size in product(
            range(n_trials), (wandering, cycle), (1, 2), (400, 2000)
        ):
            rng, n_rows = np.random.default_rng([trial, n_swings, size]), SWING_ROWS + size
            rows = pd.DataFrame({"x": shape(source(rng, n_rows, n_swings), rng.normal(size=n_rows))})
            found.append(list(map(bool, verdicts(rows[:SWING_ROWS], rows[SWING_ROWS:], False))))
        yield name, *np.mean(found, axis=0)


def heavy_tails(data, n_trials):
    """A frozen detector on up to 20,000 sound rows of a shuffled table, after references of 2,000 and of 10,000."""
    for name in ("kdd", "iot23_mirai"):
        rows, n_drifts, is_drifting = whole(data, name), 0, []
        for trial, size in product(range(n_trials), (2000, 10_000)):
            drawn, detector = rows.sample(frac=1, random_state=trial)[: size + 20_000], drift.CatDrift()
            detector.update_many(drawn[:size])
            n_drifts -= detector.freeze().n_drifts
            for start in range(size, len(drawn), 500):
                detector.update_many(drawn[start : start + 500])
                is_drifting.append(detector.drifting)
            n_drifts += detector.n_drifts
        yield name, f"{500 * len(is_drifting):,}", n_drifts, np.mean(is_drifting)


def frozen(data, name, n_trials):
    """After a reference of 10,000 rows come 5,000 sound ones, 5,000 with a fault, and 3,000 sound ones again."""
    rows, step, false = whole(data, name), 100, []
    for kind, (plant, columns) in faults(rows).items():
        delays, holds, ends = [], [], []
        for trial in range(n_trials):
            rng = np.random.default_rng([trial, len(kind)])
            drawn, column = rows.sample(23_000, random_state=rng), rng.choice(columns)
            faulty, detector = drawn[15_000:20_000].copy(), drift.CatDrift()
            faulty[column] = plant(faulty[column], rows[column], rng)
            detector.update_many(drawn[:10_000])
            n_drifts, is_named = detector.freeze().n_drifts, []
            detector.update_many(drawn[10_000:15_000])
            false.append(detector.n_drifts - n_drifts)
            for start in range(0, len(faulty), step):
                detector.update_many(faulty[start : start + step])
                is_named.append(column in [found.attribute for found in detector.differences])
            detector.update_many(drawn[20_000:])
            if any(is_named):
                delays.append(step * (np.argmax(is_named) + 1))
                holds.append(np.mean(is_named[np.argmax(is_named) :]))
                ends.append(not detector.drifting)
        yield kind, len(delays) / n_trials, f"{np.median(delays):.0f}", np.mean(holds), np.mean(ends)
    yield f"drifts in {5000 * len(false):,} sound rows", sum(false), "", "", ""


def main():
    options = arguments(__doc__, ("tuning", "held-out", "recordings", "swings", "frozen", "tails"))
    warnings.simplefilter("ignore")
    header = ["compare", "KS and chi-square", "the same, Bonferroni"]
    for section, sets, n_trials in (("tuning", TUNING, 50), ("held-out", HELD_OUT, 10)):
        if section in (options.only or [section]):
            with_evidently = sets is TUNING and importlib.util.find_spec("evidently") is not None
            lines = planted(options.data, sets, 2 if options.quick else n_trials, with_evidently)
            table([section, *header, *["Evidently"] * with_evidently], lines)
    if "recordings" in (options.only or ["recordings"]):
        table(["recordings", *header], in_order(options.data))
    if "swings" in (options.only or ["swings"]):
        table(["one or two swings", *header], slow_swings(1 if options.quick else 25))
    if "tails" in (options.only or ["tails"]):
        header = ["frozen", "sound rows", "drifts", "share of the time drifting"]
        table(header, heavy_tails(options.data, 1 if options.quick else 3))
    if "frozen" in (options.only or ["frozen"]):
        header = ["frozen", "named", "median rows", "share of the time since", "over within 3,000 rows"]
        table(header, frozen(options.data, "adult", 1 if options.quick else 10))


if __name__ == "__main__":
    main()
