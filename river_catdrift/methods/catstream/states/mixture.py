"""A mixture of independent categorical attributes, on a weighted sample of rows."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ....core.codebook import FIRST_CODE, Codebook, Codes
from ....core.costs import one_hot
from ....core.counts import Floats, Labels, table_cells

# The share of a cluster's values that may be anything, so that one odd value never puts a row out.
_NOISE = 0.02
_RARE = 2.5  # rows
# A row is taken for something new if that explains it this many nats better than every cluster does.
_NOVELTY = np.log(100)


class Mixture:
    """Count tables here have a row per cluster, and a column per code from `FIRST_CODE` on and then per period.

    When a row came is fitted as one more attribute, the last, because the rows of one state come and go
    together. It helps to find the clusters, and takes no part in labelling.
    """

    def __init__(self, codes: Codes, periods: Floats, weights: Floats, codebook: Codebook) -> None:
        self.n_codes, self.n_attributes = len(codebook) - FIRST_CODE, codes.shape[1]
        period_codes = np.arange(self.n_codes, self.n_codes + periods.shape[1], dtype=np.int32)
        self.cells = np.hstack([codes - FIRST_CODE, np.broadcast_to(period_codes, periods.shape)])
        self.amounts = np.hstack([np.ones(codes.shape, np.float32), periods], dtype=np.float32)
        self.weights = weights
        self._weighted = (self.amounts * weights[:, None]).ravel()
        self.starts = np.append(codebook.starts - FIRST_CODE, self.n_codes)
        self.n_first = int(self.starts[1])  # the first attribute's codes, of which every row has one
        self.owners = np.append(codebook.owners[FIRST_CODE:], [self.n_attributes] * periods.shape[1])
        self.rows = one_hot(self.cells, len(self.owners), amounts=self.amounts)
        self.totals = self.counts(np.zeros(len(codes), np.intp))[0]
        n_values = np.bincount(self.owners)[self.owners]
        self.overall: Floats = (self.totals + 0.5 / n_values) / (self.margins(self.totals) + 0.5)
        self.newcomer: Floats = 0.9 * self.overall + 0.1 / n_values
        # An attribute with many rare values keeps bringing new ones, which must not count against large clusters.
        self.openness = np.maximum(self.per_attribute((self.totals > 0) & (self.totals < _RARE)), 1)
        self.n_values = int(np.count_nonzero(self.totals[: self.n_codes]))
        self.n_varying = int((self.per_attribute(self.totals > 0)[:-1] > 1).sum())

    def per_attribute(self, per_code: NDArray[Any]) -> Floats:
        return np.add.reduceat(per_code, self.starts, axis=-1, dtype=np.float64)

    def margins(self, counts: Floats) -> Floats:
        """For each count, the total of its attribute."""
        return self.per_attribute(counts).take(self.owners, axis=-1)

    def counts(self, labels: Labels) -> Floats:
        n_clusters, width = int(labels.max()) + 1, len(self.owners)
        cells = table_cells(self.cells, labels, width)
        return (
            np.bincount(cells.ravel(), self._weighted, n_clusters * width)
            .reshape(n_clusters, width)
            .astype(float, copy=False)
        )

    def sizes(self, counts: NDArray[Any]) -> Floats:
        return np.add.reduce(counts[..., : self.n_first], -1)  # type: ignore[no-any-return]

    def prior_weights(self, counts: Floats) -> Floats:
        """For each code, how many rows' worth its overall share counts: many, if the clusters hardly differ in it."""
        if len(counts) < 2:
            return self.openness[self.owners]  # type: ignore[no-any-return]
        size = self.sizes(counts).mean()
        expected = self.margins(counts) * self.overall + 1e-9
        chi_square = self.per_attribute(((counts - expected) ** 2 / expected).sum(axis=0) * (self.totals > 0))
        freedom = np.maximum(self.per_attribute(self.totals > 0) - 1, 1e-9) * (len(counts) - 1)
        spread = np.maximum(chi_square / freedom - 1, 1e-9) / size
        return np.maximum(np.minimum(1 / spread - 1, size + 1), self.openness)[self.owners]  # type: ignore[no-any-return]

    def probabilities(self, counts: Floats, prior: Floats | float) -> Floats:
        return (counts + prior * self.overall) / (self.margins(counts) + prior)

    def polish(self, labels: Labels, n_rounds: int) -> Labels:
        """Soft EM from the given labels. Clusters that lose all their rows leave no gap in the numbering."""
        if not n_rounds or not labels.any():
            return renumbered(labels)
        counts = self.counts(labels)
        prior = self.prior_weights(counts)
        for rounds_left in reversed(range(n_rounds)):
            scores = self.rows @ np.log(self.probabilities(counts, prior).T, dtype=np.float32, order="C")
            scores += np.log(self.sizes(counts) + 1e-9, dtype=np.float32)
            previous, labels = labels, scores.argmax(axis=1)
            if not rounds_left or (labels != previous).sum() <= len(labels) // 500:
                break
            shares = np.exp(np.maximum(scores - scores[np.arange(len(labels)), labels][:, None], -30))
            shares *= (self.weights / np.einsum("nk->n", shares))[:, None]
            counts = (self._columns @ shares).T.astype(np.float64)
        return renumbered(labels)

    @cached_property
    def _columns(self) -> Any:
        return self.rows.T

    def evidence(self, counts: Floats) -> Floats:
        """The log marginal likelihood of each cluster's rows, by attribute."""
        prior, log_gamma_prior, log_gamma_openness = self._priors
        terms = np.zeros(counts.shape)
        filled = (counts.ravel() > 1e-9).nonzero()[0]
        codes = filled % len(prior)
        terms.put(filled, gammaln(counts.take(filled) + prior.take(codes)) - log_gamma_prior.take(codes))
        by_attribute = self.per_attribute(terms) - gammaln(self.per_attribute(counts) + self.openness)
        return by_attribute + log_gamma_openness  # type: ignore[no-any-return]

    @cached_property
    def _priors(self) -> tuple[Floats, Floats, Floats]:
        prior = self.overall * self.openness[self.owners]
        return prior, gammaln(prior), gammaln(self.openness)

    def cohesion(self, counts: Floats) -> Floats:
        """How much better each cluster explains its rows than chance does, in nats."""
        by_attribute = self.evidence(counts) - self.per_attribute(counts * np.log(self.newcomer))
        return by_attribute[:, :-1].sum(axis=1)  # type: ignore[no-any-return]

    def by_code(self, table: Floats) -> Floats:
        """A table with the codebook's columns."""
        return np.hstack([np.zeros((len(table), FIRST_CODE)), table[:, : self.n_codes]])

    def costs(self, counts: Floats) -> Floats:
        """The nats that each code costs in each cluster, and in a last lane that stands for anything new."""
        fitted = (1 - _NOISE) * self.probabilities(
            counts, self.prior_weights(counts)
        ) + _NOISE * self.newcomer
        costs = -np.log(np.vstack([fitted, self.newcomer]))
        # A value that has never been missing before says nothing by its absence.
        costs[:, self.starts[self.totals[self.starts] == 0]] = 0
        sizes = self.sizes(counts)
        novelty = min(_NOVELTY, -0.55 * np.log(_NOISE) * self.n_attributes)
        priors = np.log(sizes.max() / sizes) / 2
        # Every row has one code of the first attribute, so that can carry each lane's prior.
        costs[:, self.owners == 0] += np.append(priors, novelty + priors.mean())[:, None]
        return self.by_code(np.maximum(costs, 0))


def renumbered(labels: Labels) -> Labels:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
