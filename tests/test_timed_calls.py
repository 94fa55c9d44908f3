"""Times reach the engine by every call, wrapper and pipeline, and a bad one changes nothing."""

import datetime as dt
import math

import pandas as pd
import polars as pl
import pytest
from river import base, dummy
from river import cluster as river_cluster
from river import compose as river_compose

from river_catdrift import cluster, compose, drift
from river_catdrift.core.errors import RowError
from river_catdrift.methods.catstream import engine
from river_catdrift.methods.catstream.watch import Watch

ROWS = [{"a": row % 3, "b": row % 2} for row in range(200)]
MOMENTS = [dt.datetime(2026, 3, 1, tzinfo=dt.UTC) + dt.timedelta(minutes=row) for row in range(200)]
SECONDS = [moment.timestamp() for moment in MOMENTS]
PAPERS = [
    cluster.MDDL(2, window_size=50, seed=1),
    cluster.KModes(2, window_size=50, seed=1),
    cluster.DCSTREAM(window_size=50, seed=1),
    drift.CDD(2, window_size=50, seed=1),
]


@pytest.fixture
def heard(monkeypatch):
    """The times that reach any watch."""
    times, learn_row, packed = [], Watch.learn_row, engine.packed
    learn_block, piece = Watch.learn_block, []

    def of_row(self, row, lane, lead, t):
        times.append(t)
        return learn_row(self, row, lane, lead, t)

    def of_piece(block, lanes, leads, ts):
        piece[:] = ts.tolist()
        return packed(block, lanes, leads, ts)

    def of_block(self, rows, start, stop):
        times.extend(piece[start : (done := learn_block(self, rows, start, stop))])
        return done

    monkeypatch.setattr(Watch, "learn_row", of_row)
    monkeypatch.setattr(engine, "packed", of_piece)
    monkeypatch.setattr(Watch, "learn_block", of_block)
    return times


def calls(model):
    if isinstance(model, base.DriftDetector):
        return model.update, model.update_many
    return model.learn_one, model.learn_many


HOLDERS = {
    "clusterer": cluster.CatStream,
    "detector": drift.CatDrift,
    "pipeline": lambda: river_compose.Select("a", "b") | cluster.CatStream(),
    "watch": lambda: compose.Watch() | PAPERS[0].clone(),
    "add cluster": lambda: compose.AddCluster() | PAPERS[0].clone(),
    "retrain": lambda: river_compose.Select("a", "b") | compose.RetrainOnDrift(PAPERS[0].clone()),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_times_reach_the_watch(heard, name):
    one, many = calls(HOLDERS[name]())
    for x, t in zip(ROWS[:50], MOMENTS):
        one(x, t=t)
    many(pd.DataFrame(ROWS[50:53]), t=SECONDS[50:53])
    many(pd.DataFrame(ROWS[53:]), t=pl.Series(MOMENTS[53:]))
    one(ROWS[0])
    assert heard[:-1] == SECONDS
    assert math.isnan(heard[-1])


def test_a_held_model_that_takes_no_time_gets_none():
    step = compose.AddCluster(river_cluster.KMeans(2, seed=1))
    step.learn_one({"a": 1}, t=MOMENTS[0])
    assert step.transform_one({"a": 1})["cluster"] in (0, 1)
    wrapper = compose.RetrainOnDrift(dummy.PriorClassifier())
    wrapper.learn_one({"a": 1}, "yes", t=MOMENTS[0])
    assert wrapper.predict_one({"a": 1}, t=MOMENTS[0]) == "yes"


def test_a_fresh_model_gets_the_times_of_the_rows_that_it_learns(heard):
    wrapper = compose.RetrainOnDrift(cluster.CatStream(), PAPERS[3].clone())
    wrapper.learn_many(pd.DataFrame(ROWS[:150] + [{"a": 9, "b": 9}] * 50), t=pd.DatetimeIndex(MOMENTS))
    assert wrapper.n_retrains == 1
    assert heard == SECONDS[-wrapper.model.n_rows :]


@pytest.mark.parametrize("blank", PAPERS, ids=str)
def test_the_papers_methods_ignore_times(blank):
    timed, plain = blank.clone(), blank.clone()
    calls(timed)[1](ROWS, t=MOMENTS)
    calls(timed)[0](ROWS[0], t=MOMENTS[0])
    calls(plain)[1]([*ROWS, ROWS[0]])
    assert (timed.clusters, timed.drifts, timed.lineage) == (plain.clusters, plain.drifts, plain.lineage)


@pytest.mark.parametrize("blank", [cluster.CatStream(), drift.CatDrift(), *PAPERS], ids=str)
def test_a_bad_time_is_named_and_changes_nothing(blank):
    model = blank.clone()
    one, many = calls(model)
    many(ROWS, t=MOMENTS)
    before, events, new = model.__getstate__(), model.events, {"a": 1, "new": 1}
    with pytest.raises(RowError, match="not the str 'noon'"):
        one(new, t="noon")
    with pytest.raises(RowError, match="milliseconds"):
        one(new, t=SECONDS[0] * 1000)
    for batch in ([new] * 200, pd.DataFrame([new] * 200)):
        with pytest.raises(RowError, match="199 times for 200 rows"):
            many(batch, t=MOMENTS[1:])
        with pytest.raises(RowError, match="'noon'"):
            many(batch, t=[*MOMENTS[1:], "noon"])
    assert (model.__getstate__(), model.events) == (before, events)


def test_predicting_and_scoring_take_times():
    model = cluster.CatStream()
    model.learn_many(ROWS, t=MOMENTS)
    assert model.score_one(ROWS[0], t=MOMENTS[0]) == model.score_one(ROWS[0])
    assert list(model.predict_many(ROWS, t=SECONDS)) == [model.predict_one(x, t=0) for x in ROWS]
    for call in (model.score_one, model.predict_one, lambda x, t: model.predict_many([x], t=[t])):
        with pytest.raises(RowError, match="'noon'"):
            call(ROWS[0], t="noon")


def test_check_keeps_the_last_call_s_events():
    detector = PAPERS[3].clone()
    detector.update_many(ROWS + [{"a": 9, "b": 9}] * 50)
    detector.check()
    assert detector.drift_detected
