"""What a model knows, as summaries and frames."""

import datetime as dt
import json
import pickle
import random

import narwhals as nw
import pandas as pd
import pytest

from river_catdrift import cluster, drift
from river_catdrift.evolution import Interval

START = dt.datetime(2026, 3, 2, tzinfo=dt.UTC)
LIBRARIES = ["pandas", "polars", "pyarrow"]


def readings(n_rows):
    rng = random.Random(0)
    for row in range(n_rows):
        is_on = rng.random() < 0.25
        yield {
            "at": START + dt.timedelta(minutes=row),
            "pump": "on" if is_on else "off",
            "watts": round(rng.gauss(900 if is_on else 20, 3), 1),
            "celsius": round(rng.gauss(4, 0.25), 2) if rng.random() < 0.9 else None,
            "total": 3 * row,
            "user": "root" if rng.random() < 0.2 else f"u{rng.randrange(10**6)}",
            "note": "x",
            "leak": False,
        }


ROWS = list(readings(3000))


@pytest.fixture(scope="module")
def calm():
    model = cluster.CatStream(types={"note": "ignore"})
    model.learn_many(ROWS, t=[x["at"] for x in ROWS])
    return model


@pytest.fixture(scope="module")
def leaking(calm):
    model, rows = calm.clone(include_attributes=True), list(readings(3050))[3000:]
    model.learn_many([x | {"leak": True} for x in rows], t=[x["at"] for x in rows])
    return model


def test_each_attribute_says_how_it_is_read(calm):
    assert {name: one.kind for name, one in calm.attributes.items()} == {
        "at": "time",
        "celsius": "number",
        "leak": "category",
        "note": "ignored",
        "pump": "category",
        "total": "counter",
        "user": "many values",
        "watts": "number",
    }
    assert {name: one.set_aside for name, one in calm.attributes.items() if one.set_aside} == calm.set_aside
    assert calm.attributes["note"].declared and not calm.attributes["note"].watched
    assert "rate" in calm.attributes["total"].watched
    assert json.dumps([one.to_dict() for one in calm.attributes.values()])


def test_what_is_usual_agrees_with_the_rows(calm):
    frame, found = pd.DataFrame(ROWS), calm.attributes
    assert found["pump"].values == pytest.approx(frame["pump"].value_counts(normalize=True).to_dict())
    assert found["celsius"].missing == pytest.approx(frame["celsius"].isna().mean(), abs=0.002)
    assert found["celsius"].mean == pytest.approx(frame["celsius"].mean(), abs=0.002)
    assert found["celsius"].range == Interval(frame["celsius"].min(), frame["celsius"].max())
    assert found["total"].mean == 3
    assert found["user"].values == pytest.approx({"root": 0.2}, abs=0.02)


def test_a_fault_is_not_usual(leaking):
    assert leaking.attributes["leak"].values == pytest.approx({False: 1})


def test_attributes_are_there_at_any_row_and_last():
    model = drift.CatDrift()
    assert model.attributes == {}
    for x in ROWS[:120]:
        model.update(x)
        assert set(model.attributes) <= set(ROWS[0]) and all(map(str, model.attributes.values()))
    assert pickle.loads(pickle.dumps(model)).attributes == model.attributes


@pytest.mark.parametrize("library", LIBRARIES)
def test_frames(leaking, library):
    def rows(table):
        return nw.from_native(leaking.to_frame(table, library)).rows(named=True)

    assert [(row["id"], row["name"]) for row in rows("clusters")] == [
        (one.id, one.name) for one in leaking.clusters.values()
    ]
    watts = {row["typical.pump"]: row["typical.watts"] for row in rows("clusters")}
    assert watts == pytest.approx({"on": 900, "off": 20}, rel=0.5)
    (told,), (finding,) = rows("drifts"), rows("findings")
    assert told["onset_time"] == START + dt.timedelta(minutes=3000)
    assert (told["attribute"], told["value"], told["explanation"]) == ("leak", "True", str(leaking.drifts[0]))
    assert (finding["row"], finding["after_start"], finding["after"]) == (told["row"], 3000, 1)
    assert [row["attribute"] for row in rows("attributes")] == list(leaking.attributes)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("table", ["drifts", "findings", "attributes"])
def test_an_empty_frame_has_the_same_columns(leaking, table, library):
    empty, full = (nw.from_native(model.to_frame(table, library)) for model in (drift.CatDrift(), leaking))
    assert len(empty) == 0 and empty.schema == full.schema


def test_what_is_absent_is_missing_and_not_text(leaking):
    frame = leaking.to_frame("attributes").set_index("attribute")
    assert frame.loc["pump", ["set_aside", "mean", "low"]].isna().all()


def test_an_unknown_table_is_refused():
    with pytest.raises(ValueError, match="'clusters', 'drifts'"):
        cluster.MDDL().to_frame("attributes")
