"""What one run of the command was asked for, and the recordings that it reads."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..common import find


@dataclass(frozen=True)
class Run:
    data: Path | None
    methods: dict
    only: str = ""
    n_seeds: int | None = None
    first_seed: int = 0
    quick: bool = False
    listing: bool = False
    peers: bool = False

    def seeds(self, usual):
        return range(self.first_seed, self.first_seed + (self.n_seeds or (1 if self.quick else usual)))

    def chosen(self, names):
        return [name for name in names if re.search(self.only, name)]

    def note(self, method, verdict, case, *alerts):
        """With --list, print a miss or a false alert, and the alerts that go with it."""
        if self.listing:
            print(f"{method} {verdict} {case}", *alerts, sep="\n    ", flush=True)

    def files(self, folder):
        """The names of a folder's recordings, as `feed` takes them."""
        find(self.data, f"feeds/{folder}/*")  # ends the run with advice if there are none
        paths = sorted((self.data / "feeds" / folder).glob("*.csv*"))
        return self.chosen(f"{folder}/{path.name.partition('.')[0]}" for path in paths)

    def feed(self, name):
        """A recording's rows, their times in seconds or None, and their labels."""
        frame = pd.read_csv(find(self.data, f"feeds/{name}"))
        labels = frame.pop("class").to_numpy()
        if "time" not in frame:
            return frame, None, labels
        times = pd.to_datetime(frame.pop("time")).to_numpy("datetime64[s]").astype(np.float64)
        return frame, times, labels


def ratio(part, whole):
    return part / whole if whole else math.nan
