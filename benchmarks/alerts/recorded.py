"""Recordings whose faults and drifts were labelled by their publishers. The methods get no times."""

import json
from collections import Counter

import numpy as np

from ..common import table
from .methods import alerts
from .run import ratio

FOLDERS = ("skab", "batadal", "nasa_msl")
LEAST_AFTERMATH = 32  # rows
LAG = 200  # cases


def faults_of(labels):
    """The first row of each fault, and the row after its last."""
    is_faulty = ~np.isin(labels.astype(str), ["0", "normal"])
    return np.flatnonzero(np.diff(is_faulty, prepend=False, append=False)).reshape(-1, 2).tolist()


def judge_faults(faults, found):
    """The faults that were missed, the alerts within a fault, and the false ones."""

    def is_excused(alert):
        return any(start <= alert.row < end + max(end - start, LEAST_AFTERMATH) for start, end in faults)

    missed = [(start, end) for start, end in faults if not any(start <= a.row < end for a in found)]
    within = [a for a in found if any(start <= a.row < end for start, end in faults)]
    return missed, within, [a for a in found if not is_excused(a)]


def judge_drifts(drifts, found, case_starts):
    """The drifts that were missed, and the false alerts. A drift takes the first alert near it."""
    missed, false = [], list(found)
    for row in drifts:
        cases = np.searchsorted(case_starts, [row, *(a.row for a in false)], side="right")
        if len(near := np.flatnonzero(abs(cases[1:] - cases[0]) <= LAG)):
            del false[near[0]]
        else:
            missed.append(row)
    return missed, false


def figures(count):
    hits, missed, false = count["hits"], count["missed"], count["false"]
    return f"{hits} of {hits + missed}", false, ratio(2 * hits, 2 * hits + missed + false)


def recorded(run):
    rows = []
    for method, make in run.methods.items():
        scores = []
        for folder in FOLDERS:
            count = Counter()
            for name in run.files(folder):
                frame, _, labels = run.feed(name)
                faults = faults_of(labels)
                missed, within, false = judge_faults(faults, alerts(make(), frame))
                count.update(hits=len(faults) - len(missed), missed=len(missed), false=len(false))
                count.update(within=len(within))
                for start, end in missed:
                    run.note(method, "missed", f"{name}: rows {start} to {end - 1}")
                if false:
                    run.note(method, "false", f"{name}: faults are {faults}", *false)
            if count:
                scores.append([*figures(count), ratio(count["within"], count["hits"])])
                rows.append([method, folder, *scores[-1]])
        if scores:
            rows.append([method, "mean", "", "", *np.mean([score[2:] for score in scores], axis=0)])
    table(["Recorded faults", "set", "found", "false alerts", "F1", "alerts a fault found"], rows)


def process(run):
    names, rows = run.files("process_logs"), []
    case_starts = json.loads((run.data / "feeds/process_logs/case_start_rows.json").read_text())
    for method, make in run.methods.items():
        count = Counter()
        for name in names:
            frame, _, segments = run.feed(name)
            drifts = (np.flatnonzero(np.diff(segments)) + 1).tolist()
            found = alerts(make(), frame)
            missed, false = judge_drifts(drifts, found, case_starts[name.partition("/")[2]])
            count.update(hits=len(drifts) - len(missed), missed=len(missed), false=len(false))
            for row in missed:
                run.note(method, "missed", f"{name}: row {row}")
            if false:
                run.note(method, "false", f"{name}: drifts are at {drifts}", *false)
        rows.append([method, *figures(count)])
    table(["Process logs", "found", "false alerts", "F1"], rows)
