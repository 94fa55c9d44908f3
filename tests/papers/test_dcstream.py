import datetime as dt
import json
import math
import pickle
import random
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import metrics as river_metrics
from river import preprocessing

from river_catdrift import cluster, evaluate
from river_catdrift.core.errors import RowError
from river_catdrift.evolution import Born, Dormant, Merged, Returned, SetAside, Split

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

A, B, C = (0, 0), (20, 5), (5, 30)


def blobs(centres, n, seed=0, spread=1.0):
    rng = random.Random(seed)
    return [
        {f"x{i}": rng.gauss(value, spread) for i, value in enumerate(centres[row % len(centres)])}
        for row in range(n)
    ]


def documents(n, seed=0, topics=(0, 1, 2)):
    rng = random.Random(seed)
    return [
        {f"topic{topics[row % len(topics)]}-{rng.randrange(60)}": rng.randint(1, 3) for _ in range(12)}
        | {f"common{rng.randrange(300)}": 1 for _ in range(12)}
        for row in range(n)
    ]


def fitted(rows, window_size=200, **settings):
    model = cluster.DCSTREAM(window_size, seed=0, **settings)
    model.learn_many(rows)
    return model


def at(centre):
    return {f"x{i}": value for i, value in enumerate(centre)}


def seen(model):
    return model.n_rows, model.clusters, model.micro_clusters, model.drifts, model.lineage


def happened(model, kind):
    return [event for event in model.lineage if isinstance(event, kind)]


def agreement(labels, n_classes):
    classes = [row % n_classes for row in range(len(labels))]
    return evaluate.score_labels(classes, labels).overall.adjusted_rand


@pytest.mark.parametrize("centres", [[(3,)], [A], [A, B, C], [(0,) * 40, (3,) * 40]])
def test_it_finds_the_number_of_clusters_and_stays_quiet(centres):
    model = fitted(blobs(centres, 4000))
    large = [found for found in model.clusters.values() if found.share > 0.05]
    assert len(large) == len(centres)
    assert model.n_drifts == 0
    for centre in centres:
        found = model.clusters[model.predict_one(at(centre))]
        assert found.representative == pytest.approx(at(centre), abs=0.2)
        assert found.share == pytest.approx(1 / len(centres), abs=0.03)


def test_labels_begin_with_the_first_full_window():
    model = fitted(blobs([A, B], 199))
    assert (model.predict_one(at(A)), model.clusters, model.window_summary) == (-1, {}, None)
    assert model.macro_clusters() == {}
    model.learn_one(at(B))
    assert agreement(model.window_labels, 2) == 1
    assert model.predict_one(at((500, 500))) == -1


def test_windows_are_divided_by_length_only_where_lengths_differ():
    assert fitted(blobs([(1, 1), (50, 50), (100, 100)], 300), 300).window_summary.subsets == 3
    one_hot = fitted([{name: 1} for name in "abcd"] * 50)
    assert (one_hot.window_summary.subsets, len(one_hot.clusters)) == (1, 4)
    assert fitted(blobs([A, B], 200), max_subsets=1).window_summary.subsets == 1


def test_a_monotonous_window_is_one_micro_cluster():
    model = fitted(blobs([A, B], 2000))
    assert not model.window_summary.monotonous
    model.learn_many([at(C)] * 200)
    assert model.window_summary.monotonous
    assert set(model.window_labels) == {model.predict_one(at(C))} != {-1}


@pytest.mark.parametrize("scaling", ["auto", "standard", "documents", "none"])
@pytest.mark.parametrize("row", [{}, {"a": 0}, {"a": 7, "b": -1}])
def test_one_row_for_ever_is_one_cluster_and_no_alarm(row, scaling):
    model = fitted([row] * 1000, scaling=scaling)
    assert (len(model.clusters), model.n_drifts, set(model.window_labels)) == (1, 0, {0})


def test_a_cluster_that_comes_apart_splits_and_that_is_a_drift():
    model = fitted(blobs([(0, 0)], 1000, spread=5))
    model.learn_many(blobs([(-4, 0), (4, 0)], 200, spread=0.5))
    (split,) = happened(model, Split)
    assert set(split.into) == {model.predict_one(at((-4, 0))), model.predict_one(at((4, 0)))}
    assert model.lineage.parents(split.into[1]) == {split.cluster}
    assert model.drift_detected and model.drifts[-1].kind == "split_merge"


def test_clusters_that_grow_together_merge_under_the_older_id():
    model = fitted(blobs([(-4, 0), (4, 0)], 200, spread=0.5))
    for window, spread in enumerate([0.7, 1, 1.4, 1.8, 2.2] + [2.6, 3, 3.5, 4, 4.5] * 4):
        model.learn_many(blobs([(-4, 0), (4, 0)], 200, seed=window + 1, spread=spread))
    assert any(event.cluster == 0 and 1 in event.sources for event in happened(model, Merged))
    assert model.predict_one(at((-4, 0))) == model.predict_one(at((4, 0))) == 0
    assert "split_merge" in [drift.kind for drift in model.drifts]


def test_a_cluster_fades_expires_and_returns_under_its_id():
    model = fitted(blobs([A, B], 400))
    b = model.predict_one(at(B))
    weights = []
    for window in range(4):
        assert not model.clusters[b].dormant
        model.learn_many(blobs([A], 200, seed=window + 1))
        weights += [micro.weight for micro in model.micro_clusters if micro.id == b]
    assert weights == [0.5, 0.25, 0.125, 0.0625]
    assert model.clusters[b].dormant and [event.cluster for event in happened(model, Dormant)] == [b]
    model.learn_many(blobs([A, B], 200, seed=9))
    assert [event.cluster for event in happened(model, Returned)] == [b]
    assert (model.drifts[-1].seen_before, model.drifts[-1].onset) == (1, 1201)


def test_an_outlier_is_promoted_once_it_has_enough_rows():
    model = fitted(blobs([A, B], 400), outlier_factor=0.05)
    for window in range(3):
        assert model.predict_one(at(C)) == -1
        model.learn_many(blobs([A, B], 196, seed=window + 1) + [at(C)] * 4)
        summary = model.window_summary
        assert (summary.outliers, summary.novel) == [(1, 0), (0, 0), (0, 1)][window]
    assert model.predict_one(at(C)) == happened(model, Born)[-1].cluster == 2
    assert model.clusters[2].first_seen == 596


def test_a_new_cluster_is_a_drift_that_names_it():
    model = fitted(blobs([A, B], 500) + blobs([C], 100))
    (drift,) = model.drifts
    assert (drift.kind, drift.onset, drift.row, drift.magnitude) == ("new_cluster", 500, 599, 0.5)
    trait = model.clusters[drift.shares[0].cluster].distinguishing[0]
    assert trait.attribute == "x1" and 30 in trait.value and 5 not in trait.value
    json.dumps([event.to_dict() for event in model.events], allow_nan=False)


def test_names_stay_within_the_values_seen():
    rows = [
        {"count": i % 7 // 6, "size": 40} if i % 2 else {"count": 500 + i % 30, "size": 1032}
        for i in range(200)
    ]
    model = fitted(rows, max_subsets=1, merge_threshold=2.5)
    names = [set(model.clusters[model.predict_one(row)].name.split(", ")) for row in rows[:2]]
    assert names == [{"size=1032", "count 496 or more"}, {"size=40", "count up to 5.28"}]


def test_macro_clusters_group_near_micro_clusters_and_change_nothing():
    centres = [(0, 0), (10, 0), (100, 100), (110, 100)]
    model = fitted(blobs(centres, 800))
    before = pickle.dumps(model)
    ids = [model.predict_one(at(centre)) for centre in centres]
    groups = model.macro_clusters(2)
    assert len(set(ids)) == 4
    assert [groups[i] for i in ids] == [min(ids[:2])] * 2 + [min(ids[2:])] * 2
    assert {i: found.group for i, found in model.clusters.items()} == model.macro_clusters()
    assert set(model.macro_clusters(1).values()) == {0}
    assert pickle.dumps(model) == before


def test_documents_are_clustered_by_topic_whatever_their_length():
    rows = documents(1200)
    model = fitted(rows, 300)
    longer = [{term: 9 * count for term, count in row.items()} for row in rows]
    assert agreement(model.predict_many(rows), 3) > 0.99
    assert list(model.predict_many(longer)) == [model.predict_one(row) for row in rows]
    assert model.clusters[model.predict_one(rows[1])].name.startswith("topic1-")
    assert model.predict_one({"unheard": 3}) == model.predict_one({}) == -1
    assert model.n_drifts == 0
    model.learn_many(documents(300, topics=[7]))
    assert model.drift_detected


def test_empty_documents_take_no_other_rows():
    rows = documents(600)
    model = fitted([row if i % 5 else {} for i, row in enumerate(rows)], 300)
    assert agreement(model.predict_many(rows), 3) > 0.95


@pytest.mark.parametrize("scales", [(1e-9, 1e-9), (1e300, 1e300), (-1e-300, 1e12)])
def test_scale_does_not_matter(scales):
    rows = blobs([A, B, C], 1000)
    scaled = [{key: value * scale for (key, value), scale in zip(row.items(), scales)} for row in rows]
    assert agreement(fitted(scaled).predict_many(scaled), 3) > 0.99


def test_without_scaling_a_small_column_counts_for_little():
    rows = blobs([(0, 0), (0, 20), (20, 0), (20, 20)], 600)
    rows = [{"x0": row["x0"], "x1": row["x1"] / 1e4} for row in rows]
    assert (len(fitted(rows, scaling="none").clusters), len(fitted(rows).clusters)) == (2, 4)


@pytest.mark.parametrize("wild", [math.inf, -math.inf, 1e300, 10**400])
def test_wild_values_harm_no_other_row(wild):
    rows = blobs([(0, 0), (20, 0)], 1000)
    model = fitted([row | {"x0": wild} if i % 97 == 0 else row for i, row in enumerate(rows)])
    assert agreement(model.predict_many(rows), 2) > 0.98
    json.dumps([list(micro.center.values()) for micro in model.micro_clusters], allow_nan=False)


def test_every_spelling_of_a_row_gives_the_same_model():
    rng = random.Random(0)
    rows = [{"a": rng.choice([1, 9]), "b.c": rng.random(), "d.0": 2} for _ in range(450)]
    gaps = [None, math.nan, pd.NA, "", "?", 0]
    spelled = [
        {"d": [np.int64(2)], "gap": gaps[i % 6], "b": {"c": repr(row["b.c"])}, "a": f" {row['a']}.0"}
        for i, row in enumerate(rows)
    ]
    assert seen(fitted(spelled)) == seen(fitted(rows))


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes()]
)
def test_frames_give_the_same_as_rows(make):
    rows = [row | {"n": i % 2 or None} for i, row in enumerate(blobs([A, B], 500))]
    by_row, by_frame = cluster.DCSTREAM(200, seed=0), cluster.DCSTREAM(200, seed=0)
    assert list(by_frame.predict_learn_many(make(rows))) == list(by_row.predict_learn_many(rows))
    assert seen(by_frame) == seen(by_row)


values = st.sampled_from([0, 1, 2, -3.5, 1e-9, 1e300, -math.inf, math.inf, 5e-324, None, "4"])
any_rows = st.lists(
    st.dictionaries(st.sampled_from(["a", "b", 3, ("c",)]), values), min_size=40, max_size=120
)


@given(any_rows, st.integers(2, 40), st.integers(1, 60), st.sampled_from(["auto", "documents", "none"]))
def test_any_cut_and_any_pickle_give_the_same_as_row_by_row(rows, window_size, batch, scaling):
    by_row = cluster.DCSTREAM(window_size, seed=1, scaling=scaling, max_micro_clusters=6)
    by_batch, expected, labels = by_row.clone(), [], []
    for row in rows:
        expected.append(by_row.predict_one(row))
        by_row.learn_one(dict(reversed(row.items())))
    for start in range(0, len(rows), batch):
        labels += list(by_batch.predict_learn_many(rows[start : start + batch]))
        by_batch = pickle.loads(pickle.dumps(by_batch))
    assert labels == expected
    assert seen(by_batch) == seen(by_row)
    assert all(math.isfinite(value) for micro in by_row.micro_clusters for value in micro.center.values())


@pytest.mark.parametrize("value", ["red", dt.date(2026, 1, 1), 1j, b"\xff"])
def test_a_value_that_is_no_number_is_refused_and_changes_nothing(value):
    model = fitted(blobs([A, B], 399))
    before = pickle.dumps(model)
    bad = at(A) | {"colour": value}
    for call, rows in (
        (model.learn_one, bad),
        (model.predict_one, bad),
        (model.learn_many, [at(A), at(B), bad]),
    ):
        with pytest.raises(RowError, match="'colour'.*CatStream"):
            call(rows)
    assert pickle.dumps(model) == before


def test_a_key_that_comes_late_is_learned():
    model = fitted(blobs([A], 600))
    assert model.predict_one(at(A) | {"late": 50}) == 0
    model.learn_many([row | {"late": 50} for row in blobs([A], 200)])
    assert model.predict_one(at(A) | {"late": 50}) > model.predict_one(at(A)) == 0


def test_keys_that_come_once_are_not_kept():
    rows = blobs([A, B], 1000)
    assert seen(fitted([row | {i: 1} for i, row in enumerate(rows)])) == seen(fitted(rows))


def test_past_the_limit_the_least_used_keys_go_and_it_says_so():
    model = cluster.DCSTREAM(10, seed=0, scaling="standard", max_micro_clusters=3)
    events = []
    for window in range(4):
        model.learn_many([{"kept": 1} | dict.fromkeys(range(1500 * window, 1500 * window + 1500), 1)] * 10)
        events += model.events
    centre = model.micro_clusters[-1].center
    assert len(centre) == 4096 and "kept" in centre and 5999 in centre
    model.learn_many([dict.fromkeys(range(5000), 1)] * 20)
    events += model.events
    assert sum(isinstance(event, SetAside) for event in events) == 1


def memory_of(model):
    """A pickle's length won't do, since arrays that are still mostly empty are compressed."""
    stored = pickle.dumps(model)
    tracemalloc.start()
    copy = pickle.loads(stored)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert copy.n_rows == model.n_rows
    return held


def test_memory_is_flat_while_clusters_keep_coming():
    model, sizes = cluster.DCSTREAM(20, seed=0, max_micro_clusters=10), []
    rng = random.Random(0)
    for window in range(600):
        model.learn_many([at([rng.random() for _ in range(4)])] * 20)
        if window % 300 == 299:
            sizes.append(memory_of(model))
    assert len(model.micro_clusters) == 10
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize(
    "bad",
    [{"window_size": 1}, {"scaling": "log"}, {"max_k": 1}, {"split_threshold": 1}, {"outlier_factor": 5}],
    ids=str,
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        cluster.DCSTREAM(**bad)


def test_it_works_in_a_pipeline_with_rivers_silhouette():
    model = cluster.DCSTREAM(100, seed=0)
    pipeline, silhouette = preprocessing.Binarizer(dtype=float) | model, river_metrics.Silhouette()
    for row in blobs([(-9, 9), (9, -9)], 300):
        pipeline.learn_one(row)
    for row in blobs([(0, 1), (1, 0)], 50, spread=0.01):
        silhouette.update(row, model.predict_one(row), model.centers)
    assert silhouette.get() < 0.05
