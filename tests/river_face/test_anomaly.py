"""Outlier scores, chances and explanations."""

import json
import pickle
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import river.anomaly
from river import checks, datasets, evaluate, metrics
from river.compose import Discard

from river_catdrift import anomaly, cluster
from river_catdrift.core.errors import RowError


def plant(n_rows, share=0.03, seed=0):
    """Rows of a pump that idles or works, and whether it runs dry. No value of that is rare on its own."""
    rng = random.Random(seed)
    for _ in range(n_rows):
        is_dry = rng.random() < share
        is_on = is_dry or rng.random() < 0.5
        is_flowing = is_on and not is_dry
        x = {
            "pump": "on" if is_on else "off",
            "valve": "open" if is_flowing else "shut",
            "watts": rng.gauss(900 if is_on else 20, 5),
            "litres": rng.gauss(40 if is_flowing else 2, 1),
            "celsius": rng.gauss(20, 2),
            "line": rng.choice("AB"),
        }
        yield x, is_dry


PAIRS = list(plant(3000))
ROWS = [x for x, _ in PAIRS]
BUSY = {"pump": "on", "valve": "open", "watts": 900.0, "litres": 40.0, "celsius": 20.0, "line": "A"}
DRY = BUSY | {"valve": "shut", "litres": 2.0}


@pytest.fixture(scope="module")
def model():
    model = cluster.CatStream()
    model.learn_many(ROWS)
    return model


def test_shuttle_s_recurring_anomalies_rank_first():
    auc = evaluate.progressive_val_score(
        datasets.Shuttle().take(3000), anomaly.CatAnomaly(), metrics.ROCAUC()
    )
    assert auc.get() > 0.95


def test_a_rare_cluster_is_odd_and_still_below_a_half(model):
    assert model.predict_one(DRY) not in (-1, model.predict_one(BUSY))
    assert model.score_one(BUSY) < 0.25 < model.score_one(DRY) < 0.5
    assert 0.05 < (model.score_many(ROWS) > 0.25).mean() < 0.15


def test_a_rare_cluster_stays_odd_on_a_long_stream_and_a_common_one_does_not():
    detector, rng = anomaly.CatAnomaly(), np.random.default_rng(0)

    def learn(n_rows, share):
        states = rng.choice(3, n_rows, p=[0.5, 0.5 - share, share])
        detector.learn_many(dict.fromkeys("abc", states))
        return detector.score_one(dict.fromkeys("abc", 2))

    assert learn(600_000, 0.03) > 0.35
    assert learn(30_000, 0.4) < 0.1


def test_values_that_never_go_together_are_odd_among_many_that_vary():
    rng, detector = np.random.default_rng(0), anomaly.CatAnomaly()
    X = pd.DataFrame(rng.choice([*"xyz"], (2200, 20))).add_prefix("a").assign(copy=lambda X: X["a0"])
    detector.learn_many(X[:2000])
    crossed = X[2000:].assign(copy=X["a0"].map({"x": "y", "y": "z", "z": "x"}))
    assert (detector.score_many(crossed) > detector.score_many(X[2000:]).median()).mean() > 0.95
    assert {one.attribute for one in detector.explain_one(dict(crossed.iloc[0])).reasons[:2]} == {
        "a0",
        "copy",
    }


def test_above_a_half_is_the_label_minus_one(model):
    rng = random.Random(0)
    rows = [
        x | {name: rng.choice(["new", -1e300, 1e9, None]) for name in rng.sample(list(x), 3)}
        for x in ROWS[:300]
    ]
    scores, labels = model.score_many(rows), model.predict_many(rows)
    assert ((scores > 0.5) == (labels < 0)).all() and 0 < (labels < 0).mean() < 1
    assert ((scores >= 0) & (scores <= 1)).all()


def test_scores_do_not_depend_on_how_rows_came_or_on_who_asked():
    asked, batched = anomaly.CatAnomaly(), anomaly.CatAnomaly()
    rows = [x | ({f"key{row}": 1} if row % 50 == 0 else {}) for row, x in enumerate(ROWS[:2400])]
    for start in range(0, len(rows), 171):
        for x in rows[start : start + 171]:
            asked.score_one(x)
            asked.learn_one(x)
        batched.learn_many(rows[start : start + 171])
        expected = [asked.score_one(x) for x in rows[:100]]
        assert pickle.loads(pickle.dumps(batched)).score_many(rows[:100]).tolist() == expected
    assert (asked.clusters, asked.drifts) == (batched.clusters, batched.drifts)


def test_scores_come_as_the_frame_s_own_series(model):
    frame = pd.DataFrame(ROWS[:200], index=range(500, 700)).assign(other=[1, None] * 100)
    scores = model.score_many(frame)
    assert scores.to_dict() == {row: model.score_one(x) for row, x in frame.to_dict("index").items()}
    assert isinstance(model.score_many(pl.DataFrame(ROWS[:5])), pl.Series)
    assert len(model.score_many(frame[:0])) == 0
    with pytest.raises(RowError, match="row 1 of the batch"):
        model.score_many([BUSY, {"pump": object()}])


def test_no_unit_changes_a_score(model):
    def converted(x):
        return x | {"watts": x["watts"] / 1024}

    twin = anomaly.CatAnomaly()
    twin.learn_many(list(map(converted, ROWS)))
    assert twin.score_one(converted(DRY)) == pytest.approx(model.score_one(DRY), abs=0.01)


def test_filters_and_pipelines():
    learned = anomaly.CatAnomaly()
    guard = Discard("line") | river.anomaly.QuantileFilter(learned, q=0.95)
    recall = metrics.Recall()
    for x, is_dry in PAIRS:
        recall.update(is_dry, guard[-1].classify(guard.score_one(x)))
        guard.learn_one(x)
    assert recall.get() > 0.8
    assert 2000 < learned.n_rows < 2950
    steady = river.anomaly.QuantileFilter(anomaly.CatAnomaly(), q=0.95)
    for _ in range(100):
        steady.learn_one({"door": "shut"})
    assert steady.anomaly_detector.n_rows == 100


def test_river_s_own_checks(monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", datasets.Shuttle)  # which needs no download
    checks.check_estimator(anomaly.CatAnomaly())


@pytest.mark.parametrize(
    "change", [{"celsius": 60.0}, {"celsius": -999}, {"line": "Z"}, {"line": None}, {"error": "E42"}], ids=str
)
def test_the_value_that_makes_a_row_odd_is_named(model, change):
    found = model.explain_one(BUSY | change)
    assert {found.reasons[0].attribute: found.reasons[0].value} == change
    assert found.score == model.score_one(BUSY | change) > 0.25
    oddness = sum(reason.oddness for reason in found.reasons)
    assert found.score % 0.5 == pytest.approx(0.5 * oddness / (1 + oddness), rel=1e-4)
    assert f"Oddest: {found.reasons[0]}, where similar rows" in str(found)
    assert json.dumps(found.to_dict())


def test_values_speak_for_and_against_a_cluster(model):
    found = model.explain_one(BUSY)
    assert found.cluster == found.nearest == model.predict_one(BUSY)
    assert {reason.attribute for reason in found.supporting} == {"pump", "valve", "watts", "litres"}
    assert not found.opposing and "Oddest" not in str(found)
    assert found.supporting[0].support == pytest.approx(np.log(2), abs=0.25)
    assert {reason.attribute: reason.usual for reason in found.reasons}["watts"] == pytest.approx(900, abs=10)
    assert [reason.attribute for reason in model.explain_one(BUSY | {"line": "Z"}).opposing] == ["line"]


def test_the_likeliest_cluster_is_the_label(model):
    for x in [*ROWS[:100], {}, dict.fromkeys(BUSY, "new"), {"line": "A"}]:
        chances = model.predict_proba_one(x)
        assert set(chances) == {-1, *model.clusters} and sum(chances.values()) == pytest.approx(1)
        assert max(chances, key=chances.get) == model.predict_one(x)
    assert max(model.predict_proba_one({"line": "A"}).values()) < 0.9


def test_before_warm_up():
    model = cluster.CatStream()
    assert (model.score_one(BUSY), model.predict_proba_one(BUSY)) == (0, {-1: 1})
    assert model.explain_one(BUSY).reasons == () and not model.score_many(ROWS).any()


def test_rows_without_a_state_are_scored():
    model = cluster.CatStream()
    model.learn_many([{"n": row} for row in range(300)])
    assert model.score_one({"n": 300}) == 0 and str(model.explain_one({"n": 300}))
