"""The methods under test, behind one interface.

`watch(frame, times)` learns the rows and returns the alarms that they raised. It may be called again with the rows
that follow, also on a deep copy, and rows are counted from the first call.
"""

from dataclasses import dataclass

import pandas as pd

from river_catdrift import drift

from .. import peers


@dataclass(frozen=True)
class Alarm:
    row: int
    columns: tuple = ()  # the most telling first
    drift: object = None  # from our own detectors
    routine: bool = False

    def __str__(self):
        return f"row {self.row} [{', '.join(map(str, self.columns))}] {self.drift or ''}"


def alerts(method, frame, times=None):
    """The alarms that a person would be told of."""
    return [alarm for alarm in method.watch(frame, times) if not alarm.routine]


class CatDrift:
    def __init__(self, **arguments):
        self.detector = drift.CatDrift(**arguments)

    def watch(self, frame, times=None):
        self.detector.update_many(frame, t=times)
        return [
            Alarm(event.row, tuple(found.attribute for found in event.findings), event, event.routine)
            for event in self.detector.events  # `drifts` has only the last 100
            if event.type == "drift"
        ]


class RowByRow:
    """Any detector with `update(x)` and `drift_detected`. It is given no times."""

    def __init__(self, detector):
        self.detector = detector
        self.n_rows = 0

    def watch(self, frame, times=None):
        names, alarms = list(frame), []
        for values in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
            self.detector.update({name: value for name, value in zip(names, values) if value is not None})
            if self.detector.drift_detected:
                alarms.append(Alarm(self.n_rows, tuple(getattr(self.detector, "changed", ()))))
            self.n_rows += 1
        return alarms


class AdwinBank(RowByRow):
    """The bank, told which columns are numbers with more than a few values."""

    def __init__(self):
        super().__init__(None)

    def watch(self, frame, times=None):
        if self.detector is None:
            numbers = [n for n in frame if pd.api.types.is_numeric_dtype(frame[n]) and frame[n].nunique() > 8]
            self.detector = peers.AdwinBank(numbers)
        return super().watch(frame)


METHODS = {"catdrift": CatDrift, "adwin": AdwinBank}
