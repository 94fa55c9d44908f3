"""Our models with River's clustering metrics, and with real times."""

import datetime as dt
import random

import pandas as pd
import pytest
from river import metrics as river_metrics
from river.evaluate import progressive_val_score

from river_catdrift import cluster, compose, metrics
from tests.planted import planted


def test_silhouette_measures_clusters_of_numbers():
    rng = random.Random(1)
    rows = [
        ({"x": rng.gauss(20 * k, 1), "y": rng.gauss(-9 * k, 1)}, None) for k in rng.choices([0, 1], k=600)
    ]
    assert 0 < progressive_val_score(rows, cluster.CatStream(), river_metrics.Silhouette()).get() < 0.2


def test_category_utility_scores_a_retrained_clusterer():
    rows = list(zip(*planted([0, 1, 2], 600)))
    wrapped, bare = (
        progressive_val_score(rows, model, metrics.CategoryUtility()).get()
        for model in (compose.RetrainOnDrift(cluster.CatStream()), cluster.CatStream())
    )
    assert wrapped == pytest.approx(bare) and bare > 1


@pytest.mark.parametrize("form", [list, pd.Series, pd.DatetimeIndex])
def test_a_lineage_is_stamped_with_datetimes(form):
    times = [dt.datetime(2026, 3, 2, tzinfo=dt.UTC) + dt.timedelta(minutes=row) for row in range(100)]
    model = cluster.CatStream()
    model.learn_many(planted([0, 1], 100)[0])
    model.lineage.stamp(0, form(times))
    assert model.lineage.time_at(40) == times[40]
