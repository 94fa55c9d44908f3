"""The streams that are timed, in each form that an interface takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from river_catdrift import datasets

from ..common import labelled, load

_CHUNK_CELLS = 4_000_000


@dataclass
class Stream:
    """`frame` has categoricals, or numbers. `k` is for the methods that must be told."""

    frame: pd.DataFrame
    k: int
    own_rows: Callable[[], list[dict]] | None = None

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def is_numeric(self) -> bool:
        return self.frame.shape[1] == self.frame.select_dtypes("number").shape[1]

    def head(self, n_rows: int) -> "Stream":
        return Stream(self.frame[:n_rows], self.k, self.own_rows and (lambda: self.own_rows()[:n_rows]))

    def chunks(self) -> Iterator[list[dict]]:
        """The rows, some at a time, since two million dicts take gigabytes."""
        if self.own_rows:
            yield self.own_rows()
            return
        names, size = list(self.frame), _CHUNK_CELLS // self.frame.shape[1]
        for start in range(0, len(self), size):
            columns = (column.tolist() for _, column in self.frame[start : start + size].items())
            yield [dict(zip(names, values)) for values in zip(*columns)]

    def as_frame(self, library: str, categorical: bool):
        texts = self.frame.select_dtypes("category")
        if library == "pandas":
            return self.frame if categorical else self.frame.astype(dict.fromkeys(texts, "str"))
        return pl.from_pandas(self.frame).cast({} if categorical else dict.fromkeys(texts, pl.String))


def class_mix(data: Path | None, name: str, n_rows: int, concept_size: int = 1000) -> Stream:
    mix = datasets.ClassMix(
        labelled(data, name), n_concepts=n_rows // concept_size, concept_size=concept_size, seed=1
    )
    return Stream(mix.frame("pandas", categorical=True), len(set(mix.classes())), mix.rows)


def planted(n_rows: int, n_attributes: int, kind: str = "categories", period: int = 5000) -> Stream:
    """Six states that nothing was tuned on, with fresh noise in each row. Their shares change in each `period`."""
    rng = np.random.default_rng(0)
    periods = [rng.choice(6, period, p=rng.dirichlet(np.ones(6))) for _ in range(0, n_rows, period)]
    states, columns = np.concatenate(periods)[:n_rows], {}
    for place, by_state in enumerate(rng.integers(6, size=(n_attributes, 6))):
        values = by_state[states]
        if kind == "numbers":
            columns[f"a{place}"] = values + rng.normal(0, 0.2, n_rows)
        else:
            noisy = np.where(rng.random(n_rows) < 0.1, rng.integers(6, size=n_rows), values)
            columns[f"a{place}"] = pd.Categorical.from_codes(noisy, list("uvwxyz"))
    if kind == "an ever new id":
        columns["a0"] = [f"id{row}" for row in range(n_rows)]
    return Stream(pd.DataFrame(columns), 6)


def kdd(data: Path | None, n_rows: int) -> Stream:
    """Every value is a string, as `stream.iter_csv` gives it."""
    rows = [x for x, _ in load(data, "kddcup99_10pct")][:n_rows]
    return Stream(pd.DataFrame(rows, dtype="category"), 23, lambda: rows)
