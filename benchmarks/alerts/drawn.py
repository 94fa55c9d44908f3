"""Streams drawn from labelled sets. Their concepts recur by design, so routine drifts count as alarms too."""

import random
from collections import Counter

import numpy as np
import pandas as pd

from river_catdrift import datasets, drift, metrics

from .. import peers
from ..common import FIVE_SETS, OTHER_SETS, labelled, table
from .methods import RowByRow

CHANGE_AT, SOON = 3000, 200


def is_slow(method):
    return isinstance(method, RowByRow)


def frame_of(stream):
    return stream.frame("pandas", categorical=True)


def by_set(run, title, cell):
    """Print a table of `cell(method's name, set's name, its rows)`."""
    if names := run.chosen(FIVE_SETS):
        rows = [[m, *(cell(m, name, labelled(run.data, name)) for name in names)] for m in run.methods]
        table([title, *names], rows)


def scored(run, label, case, method, stream, tolerance=500):
    alarms, points = method.watch(frame_of(stream)), stream.change_points
    ends = [min(point + tolerance, after) for point, after in zip(points, [*points[1:], np.inf])]
    hits = [next((a for a in alarms if point <= a.row < end), None) for point, end in zip(points, ends)]
    if missed := [point for point, hit in zip(points, hits) if hit is None]:
        run.note(label, "missed", f"{case}: rows {missed}")
    if false := [a for a in alarms if a not in hits]:
        run.note(label, "false", f"{case}: changes are at {points}", *false)
    return metrics.score_alarms(points, [a.row for a in alarms], tolerance=tolerance)


def mix(run):
    def score(label, name):
        total = metrics.DriftScore()
        for seed in run.seeds(3 if is_slow(makers[label](2)) else 10):
            stream = datasets.ClassMix(labelled(run.data, name), seed=seed)
            method = makers[label](len(set(stream.classes())))
            total += scored(run, label, f"{name}, seed {seed}", method, stream)
        return total

    makers = {label: lambda k, make=make: make() for label, make in run.methods.items()}
    if run.peers:
        makers["CDD, told k"] = lambda k: RowByRow(drift.CDD(k, seed=0))
        makers["chi-square, windows of 250"] = lambda k: RowByRow(peers.ChiSquareWindows())
    for names in filter(None, map(run.chosen, (FIVE_SETS, OTHER_SETS))):
        rows = []
        for label in makers:
            scores = [score(label, name) for name in names]
            cells = [f"{s.precision:.2f} / {s.recall:.2f} / {s.delay:.0f}" for s in scores]
            pooled, delay = sum(scores), np.mean([s.delay for s in scores])
            rows.append([label, *cells, f"{pooled.precision:.3f} / {pooled.recall:.3f} / {delay:.1f}"])
        table(["Class mixes: precision / recall / median delay", *names, "pooled"], rows)


def false_alarms(run, kind):
    def cell(label, name, rows):
        method = run.methods[label]()
        size = (100_000 if is_slow(method) else 2_000_000) // (10 if run.quick else 1)
        if alarms := method.watch(frame_of(kind(rows, n_rows=size, seed=run.first_seed))):
            run.note(label, "false", name, *alarms)
        return f"{len(alarms)} in {size:,}"

    by_set(run, f"{kind.__name__} rows: false alarms", cell)


def steady(run):
    false_alarms(run, datasets.Steady)


def sticky(run):
    def cell(label, name, rows):
        make, score = run.methods[label], metrics.DriftScore()
        for seed in run.seeds(1 if is_slow(make()) else 5):
            stream = datasets.StickyClassMix(rows, seed=seed)
            score += scored(run, label, f"{name}, seed {seed}", make(), stream, tolerance=5000)
        return f"{score.precision:.2f} / {score.recall:.2f} / {score.delay:.0f}"

    false_alarms(run, datasets.Sticky)
    by_set(run, "Sticky class mixes: precision / recall within 5,000 rows / median delay", cell)


def one_attribute_changed(rows, seed):
    """A class holds a fifth of the rows. Its most constant attribute takes another of its values."""
    rng = random.Random(seed)
    target = rng.choice([y for y, _ in Counter(y for _, y in rows).most_common(4)])
    inside, outside = [x for x, y in rows if y == target], [x for x, y in rows if y != target]
    values = {name: sorted({x[name] for x, _ in rows if name in x}) for name in rows[0][0]}
    modes = {
        name: Counter(x.get(name) for x in inside).most_common(1)[0]
        for name in values
        if len(values[name]) > 1
    }
    name = max(modes, key=lambda name: (round(modes[name][1] / len(inside), 1), rng.random()))
    new = rng.choice([value for value in values[name] if value != modes[name][0]])
    stream = []
    for row in range(CHANGE_AT + 1000):
        is_inside = rng.random() < 0.2
        x = rng.choice(inside if is_inside else outside)
        stream.append({**x, name: new} if is_inside and row >= CHANGE_AT else x)
    return pd.DataFrame(stream), lambda alarm: alarm.columns[:1] == (name,)


def half_rewired(rows, seed):
    stream = datasets.Rewired(rows, n_rows=CHANGE_AT + 1000, change_at=CHANGE_AT, seed=seed)
    return frame_of(
        stream
    ), lambda alarm: bool(alarm.columns and alarm.drift) and alarm.drift.kind == "dependence"


def rewired(run):
    for title, make_stream in (("Rewired", half_rewired), ("One attribute", one_attribute_changed)):

        def cell(label, name, rows, title=title, make_stream=make_stream):
            n_found = n_named = 0
            for seed in run.seeds(10):
                frame, is_named = make_stream(rows, seed)
                alarms = run.methods[label]().watch(frame)
                soon = [a for a in alarms if CHANGE_AT <= a.row < CHANGE_AT + SOON]
                n_found += bool(soon)
                if soon and is_named(soon[0]):
                    n_named += 1
                else:
                    run.note(
                        label, "misnamed" if soon else "missed", f"{title}, {name}, seed {seed}", *alarms
                    )
            return f"{n_found} / {n_named}"

        by_set(run, f"{title}, of {len(run.seeds(10))}: found within {SOON} rows / named as such", cell)


def gradual(run):
    def cell(label, name, rows):
        n_found = most = 0
        for seed in run.seeds(10):
            stream = datasets.Gradual(rows, seed=seed)
            start = stream.change_points[0]
            alarms = [a for a in run.methods[label]().watch(frame_of(stream)) if a.row >= start]
            most = max(most, len(alarms))
            if alarms and alarms[0].row < start + stream.shift_size:
                n_found += 1
            else:
                run.note(label, "missed", f"{name}, seed {seed}", *alarms)
        return f"{n_found} / {most}"

    by_set(run, f"A shift over 2,000 rows, of {len(run.seeds(10))}: found before its end / most alarms", cell)
