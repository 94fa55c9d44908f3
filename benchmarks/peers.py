"""What a River user would write today."""

from collections import Counter

import numpy as np
from river import cluster, drift, preprocessing
from scipy import stats


def one_hot_kmeans(k, halflife=0.2, mu=0.3):
    # With River's default start, mu=0 and sigma=1, one centre takes every row.
    return preprocessing.OneHotEncoder() | cluster.KMeans(k, halflife=halflife, mu=mu, sigma=0.01, seed=0)


class AdwinBank:
    """One ADWIN for each value of each attribute, all reset at an alarm.

    Each of `numbers` has one for its level instead, and one for whether it is missing.
    """

    MAX_VALUES = 64  # of one attribute; an id would otherwise cost thousands of updates a row

    def __init__(self, numbers=()):
        self.levels = {name: drift.ADWIN() for name in numbers}
        self.detectors = {(name, None): drift.ADWIN() for name in numbers}
        self.n_values = Counter(dict.fromkeys(numbers, self.MAX_VALUES))
        self.drift_detected, self.changed = False, []

    def update(self, x):
        for pair in x.items():
            if pair not in self.detectors and self.n_values[pair[0]] < self.MAX_VALUES:
                self.detectors[pair] = drift.ADWIN()
                self.n_values[pair[0]] += 1
        self.changed = []
        for (name, value), detector in self.detectors.items():
            detector.update(x.get(name) == value)
            if detector.drift_detected:
                self.changed.append(name)
        for name, detector in self.levels.items():
            if name in x:
                detector.update(x[name])
                if detector.drift_detected:
                    self.changed.append(name)
        self.drift_detected = bool(self.changed)
        if self.drift_detected:
            self.detectors = {pair: drift.ADWIN() for pair in self.detectors}
            self.levels = {name: drift.ADWIN() for name in self.levels}


class ChiSquareWindows:
    """A chi-square test for each attribute between adjacent windows, with Bonferroni's correction."""

    def __init__(self, window_size=250, level=0.05):
        self.window_size, self.level = window_size, level
        self.previous, self.current = [], []
        self.drift_detected = False

    def update(self, x):
        self.current.append(x)
        self.drift_detected = False
        if len(self.current) == self.window_size:
            if self.previous:
                names = {name for row in self.previous + self.current for name in row}
                self.drift_detected = min(map(self._p_value, names)) < self.level / len(names)
            self.previous, self.current = self.current, []

    def _p_value(self, name):
        old, new = (Counter(row.get(name) for row in rows) for rows in (self.previous, self.current))
        first, second = np.array([(old[value], new[value]) for value in old | new]).T
        return stats.chi2.sf(((first - second) ** 2 / (first + second)).sum(), max(len(first) - 1, 1))
