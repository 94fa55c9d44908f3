"""What every estimator promises, whatever its method."""

import copy
import datetime as dt
import os
import pickle
import random
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import base, checks, evaluate, metrics
from river import compose as river_compose

from river_catdrift import anomaly, cluster, drift
from river_catdrift.core.errors import RowError, StateError

CLUSTERERS = [
    cluster.CatStream(),
    cluster.MDDL(n_clusters=3, window_size=100, seed=1),
    cluster.KModes(n_clusters=3, window_size=100, seed=1),
    cluster.DCSTREAM(window_size=100, seed=1),
]
DETECTORS = [drift.CatDrift(), drift.CDD(n_clusters=3, window_size=100, seed=1)]
MODELS = [*CLUSTERERS, *DETECTORS, anomaly.CatAnomaly()]


def each(models):
    return pytest.fixture(params=models, ids=str)(lambda request: request.param.clone())


model, clusterer = each(MODELS), each(CLUSTERERS)
categorical = each([m for m in CLUSTERERS if not isinstance(m, cluster.DCSTREAM)])


def stream(n=1200, seed=0):
    """Three states with noise, then a fourth. Values are small integers, which every method takes."""
    rng = random.Random(seed)
    for row in range(n):
        state = rng.randrange(3) if row < 700 else rng.choice([0, 3, 3])
        x = {name: 10 * state + (rng.random() < 0.1) for name in "abcde"}
        if rng.random() < 0.1:
            del x["c"]
        yield x, state


ROWS = [x for x, _ in stream()]


def learn(model, x):
    model.update(x) if isinstance(model, base.DriftDetector) else model.learn_one(x)


def feed(model, rows):
    """Predict, then learn, row by row."""
    labels = []
    for x in rows:
        if isinstance(model, base.Clusterer):
            labels.append(model.predict_one(x))
        learn(model, x)
    return labels


def feed_many(model, X):
    if isinstance(model, base.Clusterer):
        return np.asarray(model.predict_learn_many(X)).tolist()
    return (model.update_many if isinstance(model, base.DriftDetector) else model.learn_many)(X) or []


def knowledge(model):
    return model.n_rows, model.clusters, model.drifts, model.lineage


def outcome(model, rows):
    model = model.clone()
    return feed(model, rows), knowledge(model)


def test_river_s_own_checks(clusterer):
    checks.check_estimator(clusterer)


def test_labels_are_ints_from_minus_one_on_and_find_the_states(clusterer):
    assert clusterer.predict_one(ROWS[0]) == -1
    assert clusterer.clusters == {}
    labels = feed(clusterer, ROWS)
    assert {type(label) for label in labels} == {int}
    states = [state for _, state in stream()]
    assert (pd.crosstab(labels[200:700], states[200:700]).max(axis=1).sum()) > 450
    assert {clusterer.predict_one(x) for x in ROWS} <= {-1, *clusterer.clusters}


def test_a_drift_is_found_flagged_once_and_explained(model):
    flagged = []
    for row, x in enumerate(ROWS):
        feed(model, [x])
        flagged += [row] * model.drift_detected
    assert flagged == [found.row for found in model.drifts]
    if not isinstance(model, cluster.KModes):
        assert any(700 <= row < 900 for row in flagged)
        assert all(str(found).endswith(".") and found.onset <= found.row for found in model.drifts)


def test_a_detector_raises_its_clusterer_s_alarms():
    for detector, twin in zip(DETECTORS, CLUSTERERS):
        assert outcome(detector, ROWS)[1] == outcome(twin, ROWS)[1]


def test_results_come_as_frames_and_in_a_notebook(model):
    assert len(model.to_frame("clusters")) == len(model.to_frame("drifts")) == 0
    assert type(model).__name__ in model._repr_html_()
    feed(model, [{f"<{name}>": value for name, value in x.items()} for x in ROWS])
    assert model.to_frame("clusters", "polars")["id"].to_list() == list(model.clusters)
    assert model.to_frame("drifts")["explanation"].tolist() == list(map(str, model.drifts))
    shown = " ".join(ElementTree.fromstring(model._repr_html_()).itertext())
    assert "1,200 rows" in shown and all(str(found) in shown for found in model.drifts[-1:])
    assert max(model.clusters.values(), key=lambda one: (not one.dormant, one.share)).name in shown


def test_pipelines_and_river_s_metrics(clusterer):
    pipeline = river_compose.Discard("noise") | clusterer
    rows = (({**x, "noise": row}, y) for row, (x, y) in enumerate(stream(700)))
    assert evaluate.progressive_val_score(rows, pipeline, metrics.AdjustedRand()).get() > 0.4
    pipeline = river_compose.Select(*"abcde") | clusterer
    frame = pd.DataFrame(ROWS).assign(noise=1)
    pipeline.learn_many(frame)
    assert list(pipeline.predict_many(frame)) == [clusterer.predict_one(x) for x in ROWS]


def test_clone_forgets_and_repr_shows_the_arguments(model):
    feed(model, ROWS[:300])
    assert model.clone().n_rows == 0
    assert repr(model.clone()) == repr(model)
    assert knowledge(model.clone(include_attributes=True)) == knowledge(model)


@pytest.mark.parametrize(("name", "value"), [("outlier_threshold", 0.9), ("rows_per_false_alarm", 10**14)])
def test_mutate_takes_effect_and_checks_its_values(model, name, value):
    if name not in model._mutable_attributes:
        with pytest.raises(ValueError, match=name):
            model.mutate({name: value})
        return
    with pytest.raises(ValueError, match=name):
        model.mutate({name: -1})
    expected = outcome(model.clone({name: value}), ROWS)
    model.mutate({name: value})
    assert (feed(model, ROWS), knowledge(model)) == expected


def test_a_bad_argument_is_named(model):
    for name in model._get_params():
        with pytest.raises(ValueError, match=name):
            model.clone({name: "many"})


@given(st.integers(0, len(ROWS)))
@pytest.mark.parametrize("blank", CLUSTERERS + DETECTORS, ids=str)
def test_pickling_at_any_row(blank, cut):
    model = blank.clone()
    feed_many(model, ROWS[:cut])
    restored = pickle.loads(pickle.dumps(model))
    assert feed(restored, ROWS[cut:]) == feed_many(model, ROWS[cut:])
    assert knowledge(restored) == knowledge(model)


def test_stored_state_is_plain_and_versioned(model):
    feed(model, ROWS)
    state = model.__getstate__()
    assert b"river_catdrift" not in pickle.dumps(state)
    assert b"numpy" not in pickle.dumps(state)
    with pytest.raises(StateError, match="format 999"):
        model.clone().__setstate__({**state, "format": 999})


def test_another_process_gets_the_same_results(tmp_path):
    rows = [{name: f"v{value}" for name, value in x.items()} for x in ROWS]
    (tmp_path / "job").write_bytes(pickle.dumps((CLUSTERERS[:3], rows)))
    script = (
        "import pickle, sys; models, rows = pickle.load(open(sys.argv[1], 'rb'))\n"
        "print([(m.predict_learn_many(rows).tolist(), m.clusters, m.drifts) for m in models])"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script, tmp_path / "job"], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


BATCHES = {
    "rows": list,
    "pandas": pd.DataFrame,
    "pandas categories": lambda rows: pd.DataFrame(rows).astype("category"),
    "pandas nullable": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "polars": lambda rows: pl.DataFrame(rows, infer_schema_length=None),
    "columns": lambda rows: {name: [x.get(name) for x in rows] for name in "abcde"},
}


@given(st.lists(st.integers(1, len(ROWS) - 1), max_size=5, unique=True), st.sampled_from(list(BATCHES)))
@pytest.mark.parametrize("blank", CLUSTERERS, ids=str)
def test_batches_of_any_size_and_kind(blank, cuts, kind):
    model, edges = blank.clone(), [0, *sorted(cuts), len(ROWS)]
    labels = [label for a, b in zip(edges, edges[1:]) for label in feed_many(model, BATCHES[kind](ROWS[a:b]))]
    assert (labels, knowledge(model)) == outcome(blank, ROWS)
    assert list(model.predict_many(BATCHES[kind](ROWS))) == [model.predict_one(x) for x in ROWS]


def enums(rows):
    frame = BATCHES["polars"](rows)
    texts = frame.select(pl.col(pl.String))
    return frame.cast({c.name: pl.Enum([*c.drop_nulls().unique(), "unused"]) for c in texts})


TEXT_BATCHES = {
    "polars categories": lambda rows: BATCHES["polars"](rows).cast({pl.String: pl.Categorical}),
    "polars enums": enums,
    "arrow": lambda rows: BATCHES["polars"](rows).to_arrow(),
    "arrow dictionaries": lambda rows: TEXT_BATCHES["polars categories"](rows).to_arrow(),
}


@pytest.mark.parametrize("kind", ["pandas", "pandas categories", "polars", "rows", *TEXT_BATCHES])
@pytest.mark.parametrize("seed", range(3))
def test_messy_batches_match_rows(categorical, kind, seed):
    rng, rows = random.Random(seed), []
    for row, (x, state) in enumerate(stream(3000, seed)):
        x = {name: f"v{value}" for name, value in x.items()}
        x |= {"level": rng.gauss(state, 0.2), "on": state == 1, "n": row, "id": f"{rng.getrandbits(64):x}"}
        x |= {
            "at": dt.datetime(2026, 1, 1) + dt.timedelta(seconds=row),
            "host": f"h{int(rng.paretovariate(0.5))}",
        }
        rows.append(x | ({"late": rng.choice("xy")} if row > 1700 else {}))
    make, cut = (BATCHES | TEXT_BATCHES)[kind], rng.randrange(3000)
    expected = outcome(categorical, rows)
    labels = feed_many(categorical, make(rows[:cut])) + feed_many(categorical, make(rows[cut:]))
    assert (labels, knowledge(categorical)) == expected


@pytest.mark.parametrize("repeats", [1, 6])
def test_a_long_batch_with_many_drifts_matches_its_rows(categorical, repeats):
    """Many blocks and windows are then tested at once, and the tests of those after an alarm are thrown away."""
    rng, rows = random.Random(repeats), []
    for length in [5000, 700, 130, 2500, 900, 3100]:
        shares, odd = [rng.random() ** 3 for _ in range(5)], rng.choice("abcdefgh")
        for state in rng.choices(range(5), shares, k=length // repeats):
            x = {name: state if rng.random() < 0.9 else rng.randrange(5) for name in "abcdef"}
            rows += [x | ({odd: 9} if state == 1 and odd in x else {})] * rng.randint(1, 2 * repeats - 1)
    expected = outcome(categorical, rows)
    assert (feed_many(categorical, pd.DataFrame(rows)), knowledge(categorical)) == expected
    assert categorical.drifts or isinstance(categorical, cluster.KModes)


def test_labels_come_as_the_frame_s_own_series(clusterer):
    frame = pd.DataFrame(ROWS[:5], index=list("vwxyz"))
    assert list(clusterer.predict_learn_many(frame).index) == list("vwxyz")
    assert isinstance(clusterer.predict_many(pl.DataFrame(ROWS[:5])), pl.Series)
    assert len(clusterer.predict_learn_many(frame[:0])) == 0


@pytest.mark.parametrize("missing", [None, float("nan"), np.nan, pd.NA, pd.NaT, np.float32("nan")], ids=repr)
def test_every_way_to_say_missing(model, missing):
    assert outcome(model, [{"c": missing, "never": missing} | x for x in ROWS]) == outcome(model, ROWS)


def test_key_order_doesn_t_matter_nor_their_type(model):
    rng = random.Random(0)
    names = {"a": 1, "b": (2, 3), "c": "c", "d": None, "e": 2.5}
    rows = [{names[name]: value for name, value in x.items()} for x in ROWS]
    assert outcome(model, [dict(rng.sample(list(x.items()), len(x))) for x in rows]) == outcome(model, rows)


def test_a_number_is_one_value_in_any_type(model):
    rng = random.Random(0)
    rows = [
        {name: rng.choice([int, float, np.int64, np.float32])(value) for name, value in x.items()}
        for x in ROWS
    ]
    assert outcome(model, rows) == outcome(model, ROWS)


def test_nested_dicts_are_flattened_with_dots(model):
    nested = [{"a": x["a"], "in": {"b": x["b"], "deep": {"d": x["d"]}}} for x in ROWS]
    flat = [{"a": x["a"], "in.b": x["b"], "in.deep.d": x["d"]} for x in ROWS]
    assert outcome(model, nested) == outcome(model, flat)


def test_an_empty_row_is_the_same_after_a_batch_as_after_rows(clusterer):
    twin = clusterer.clone()
    clusterer.learn_many(pd.DataFrame(ROWS))
    feed(twin, ROWS)
    assert feed(clusterer, [{}] * 300) == feed(twin, [{}] * 300)


def test_late_keys_and_values_are_learned(clusterer):
    late = {"a": 77, "b": 77, "c": 77, "d": 77, "new": 77}
    feed(clusterer, ROWS[:600])
    clusterer.predict_one(late)
    feed(clusterer, [x for pair in zip(ROWS[:400], [late] * 400) for x in pair])
    assert clusterer.clusters[clusterer.predict_one(late)].representative["new"] == 77


def test_extreme_numbers(clusterer):
    rng = random.Random(0)
    extremes = [float("inf"), -float("inf"), 1e300, -1.7e308, 1e-9, -3, 0.0, 10**30]
    labels = feed(clusterer, [x | {"wild": rng.choice(extremes) * rng.uniform(0.5, 1)} for x in ROWS])
    assert max(labels) >= 0
    assert "nan" not in repr(clusterer.clusters)


@pytest.mark.parametrize(
    "rows", [[{}], [{"a": 1, "b": 2}], [{"a": 1, "same": 0}, {"a": 2, "same": 0}]], ids=str
)
def test_dull_streams_raise_no_alarm(model, rows):
    feed(model, rows * (1500 // len(rows)))
    assert not model.drifts
    assert 1 <= len(model.clusters) <= len(rows)


def test_the_caller_keeps_its_dict(model):
    def reused():
        x = {}
        for row in ROWS:
            x.clear()
            x.update(row)
            yield x
            assert x == row

    assert outcome(model, reused()) == outcome(model, ROWS)


def test_predicting_changes_nothing(clusterer):
    quiet = clusterer.clone()
    for row, x in enumerate(ROWS):
        clusterer.predict_one(x)
        clusterer.predict_one({"a": row, f"key{row}": 1})
        clusterer.learn_one(x)
        quiet.learn_one(x)
    clusterer.predict_many(pd.DataFrame(ROWS).assign(other=1))
    assert knowledge(clusterer) == knowledge(quiet)
    assert clusterer.__getstate__() == quiet.__getstate__()


def bottomless():
    x = {}
    x["again"] = x
    return x


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (None, "dict"),
        ([1, 2], "dict"),
        ("text", "dict"),
        ({"a": 99, "new": 1, "b": object()}, "'b'"),
        (bottomless(), "nested"),
    ],
    ids=lambda item: type(item).__name__,
)
def test_a_bad_row_is_named_and_changes_nothing(model, bad, named):
    feed(model, ROWS[:250])
    before = copy.deepcopy(model.__getstate__())
    with pytest.raises(RowError, match=named):
        learn(model, bad)
    with pytest.raises(RowError, match=named):
        feed_many(model, [*ROWS[250:500], bad])
    assert model.__getstate__() == before


def test_ever_new_values_take_no_more_memory(categorical):
    def size_after(start, stop):
        categorical.learn_many([ROWS[row % 700] | {"id": f"id{row}", "n": row} for row in range(start, stop)])
        return len(pickle.dumps(categorical))

    first = max(size_after(start, start + 2500) for start in range(0, 10_000, 2500))
    assert size_after(10_000, 40_000) < 2 * first  # the bounded histories are still filling


def test_ever_new_keys_take_no_more_memory(categorical):
    def size_after(start, stop):
        categorical.learn_many([ROWS[row % 700] | {f"key{row}": 1} for row in range(start, stop)])
        return len(pickle.dumps(categorical))

    first = max(size_after(start, start + 500) for start in range(0, 3000, 500))
    assert size_after(3000, 6000) < 1.3 * first
    assert (
        len({categorical.predict_one(x | {"unseen": 1}) for x in ROWS[:700]}) > 1
        or str(categorical) == "MDDL"
    )


def test_a_row_that_is_too_wide_is_refused(categorical):
    with pytest.raises(RowError, match="2,048 attributes at most"):
        categorical.learn_one(dict.fromkeys(range(3000), "x"))
