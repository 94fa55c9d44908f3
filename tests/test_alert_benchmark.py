"""The alert benchmark counts hits, misses and false alerts by its documented rules."""

import numpy as np
import pandas as pd

from benchmarks.alerts import everyday, planted, recorded
from benchmarks.alerts.methods import Alarm
from benchmarks.alerts.run import Run


class OnHighValues:
    """Alerts at each value over 1."""

    n_rows = 0

    def watch(self, frame, times=None):
        first, self.n_rows = self.n_rows, self.n_rows + len(frame)
        return [Alarm(first + row, ("x",)) for row in np.flatnonzero(frame["x"] > 1).tolist()]


def test_an_everyday_hit_names_the_column_in_time():
    class Scripted:
        def watch(self, frame, times):
            return [Alarm(50), Alarm(60, routine=True), Alarm(10_000, ("mode",)), Alarm(10_002, ("reading",))]

    run = Run(None, {"scripted": Scripted}, n_seeds=1)
    assert set(everyday.trials(run, "scripted", "status 400 to 404")) == {everyday.Trial(2, True, 1, 2)}
    assert set(everyday.trials(run, "scripted", "flag turns true")) == {everyday.Trial(2, False, 1, 2)}


def test_an_alert_that_comes_anyway_is_no_hit():
    frame = pd.DataFrame({"x": 2 * (np.arange(300) == 205)})
    plants = [planted.Plant("jump", "x", start, frame[start : start + 10] + 2) for start in (200, 100)]
    outcomes = planted.outcomes(OnHighValues(), frame, np.arange(300), plants)
    assert [(plant.start, is_named) for plant, is_named, _ in outcomes] == [(100, True), (200, False)]


def test_an_alert_soon_after_a_recorded_fault_is_neither_hit_nor_false():
    faults = recorded.faults_of(np.repeat([0, 1, 0, 1], [100, 10, 200, 50]))
    missed, within, false = recorded.judge_faults(faults, [Alarm(row) for row in (99, 110, 141, 142, 359)])
    assert (missed, within, false) == ([(100, 110)], [Alarm(359)], [Alarm(99), Alarm(142)])


def test_a_process_drift_has_one_hit_within_200_cases():
    found = [Alarm(row) for row in (2990, 3000, 5000, 11_010)]
    missed, false = recorded.judge_drifts([5000, 9000], found, range(0, 20_000, 10))
    assert (missed, false) == ([9000], [Alarm(2990), Alarm(5000), Alarm(11_010)])
