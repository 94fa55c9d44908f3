"""How the default method reads awkward values, and that rows and batches agree on them."""

import json
import pickle
import random
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

from river_catdrift import cluster
from river_catdrift.core.declared import warn_of_unseen
from river_catdrift.io import payloads
from tests.planted import planted


def learned(rows):
    """A model that took the rows one by one, having checked that a frame and a restart change nothing."""
    model, by_frame = cluster.CatStream(), cluster.CatStream()
    labels = []
    for row, x in enumerate(rows):
        labels.append(model.predict_one(x))
        model.learn_one(x)
        if row in (10, len(rows) // 2):
            model = pickle.loads(pickle.dumps(model))
    is_even = len({tuple(x) for x in rows}) == 1
    assert list(by_frame.predict_learn_many(pd.DataFrame(rows) if is_even else rows)) == labels
    assert (by_frame.clusters, by_frame.drifts) == (model.clusters, model.drifts)
    return model


def attributes(model):
    return {name for each in model.clusters.values() for name in each.representative}


@pytest.mark.parametrize(("old", "new"), [("1.1", "1.10"), ("1.10", "1.1"), ("7", "007")])
def test_text_with_few_values_keeps_its_spelling(old, new):
    rows = [
        x | {"firmware": old if row < 1000 else new} for row, x in enumerate(planted([0], 4000, width=2)[0])
    ]
    model = learned(rows)
    (drift,) = model.drifts
    assert drift.onset == 1000 and new in str(drift)


@pytest.mark.parametrize("form", ["{:.3f}", "{:07.2f}", "{:8.1f}", "{:+.1f}"])
@pytest.mark.parametrize("levels", [[61, 62], [20.5, 21, 21.5, 22.5, 23.5], np.arange(180, 260) / 10])
@pytest.mark.parametrize("since", [0, 1000])
def test_padding_and_precision_change_nothing_for_a_number_that_varies(form, levels, since):
    numbers = random.Random(1).choices(list(levels), k=2000)
    plain = [{"x": f"{x:g}"} for x in numbers]
    padded = plain[:since] + [{"x": form.format(x)} for x in numbers[since:]]
    model, expected = learned(padded), learned(plain)
    assert [drift.row for drift in model.drifts] == [drift.row for drift in expected.drifts]
    assert list(model.predict_many(padded)) == list(expected.predict_many(plain))


def test_a_change_in_a_padded_number_is_not_hidden():
    rng = random.Random(1)
    model = learned([{"volts": f"{rng.gauss(230 if row < 1000 else 110, 5):08.3f}"} for row in range(1300)])
    assert not model.set_aside and [drift.onset for drift in model.drifts] == [1000]


def with_ids(rows, since=0):
    rng = random.Random(1)
    for row, x in enumerate(rows):
        ids = [
            f"{part}:{uuid.UUID(int=rng.getrandbits(128))}" for part in ("as:up", "ns:uplink", "gs:uplink")
        ]
        yield x | {"correlation_ids": [f"gs:conn:{row // 5000}", *(ids if row >= since else [])]}


@pytest.mark.parametrize("as_messages", [False, True])
@pytest.mark.parametrize("n_sends", [1, 2])
def test_a_list_of_ever_new_ids_is_set_aside_as_one(as_messages, n_sends):
    rows = planted([0, 1], 1000 // n_sends)[0] + planted([0, 1, 2], 500, seed=1)[0]
    rows = [x for x in with_ids(rows) for _ in range(n_sends)]
    if as_messages:
        rows = [payloads.decode("up", json.dumps(x).encode(), {})[0] for x in rows]
    model = learned(rows)
    assert list(model.set_aside) == ["correlation_ids"]
    assert len(model.clusters) == 3
    (drift,) = model.drifts
    assert 1000 <= drift.row < 1200


def test_a_list_may_begin_to_hold_ids_later():
    assert "correlation_ids" in learned(list(with_ids(planted([0, 1], 4000)[0], since=500))).set_aside


@pytest.mark.parametrize("weights", [np.ones(5), np.ones(200), 1 / np.arange(1, 3000)], ids=len)
def test_a_list_of_labels_that_recur_stays_spread_out(weights):
    rng = random.Random(1)
    rows = [
        {"tags": ["on", *map("t{}".format, rng.choices(range(len(weights)), weights, k=3))]}
        for _ in range(300)
    ]
    model = learned(rows)
    assert "tags[on]" in attributes(model) and "tags" not in {*model.set_aside, *attributes(model)}


@pytest.mark.parametrize("values", [[1, 2], [1, None, 2**100]])
@pytest.mark.parametrize(
    "model",
    [cluster.CatStream(), cluster.MDDL(2, window_size=50, seed=1), cluster.DCSTREAM(window_size=50, seed=1)],
    ids=str,
)
def test_polars_integers_of_128_bits(model, values):
    frame, by_rows = pl.DataFrame({"n": pl.Series(values * 100, dtype=pl.Int128)}), model.clone()
    labels = model.clone().predict_learn_many(frame).to_list()
    assert labels == list(by_rows.predict_learn_many(frame.to_dicts())) and max(labels) >= 0


def test_only_unseen_names_are_warned_of():
    with pytest.warns(UserWarning) as caught:
        warn_of_unseen({"zip": "category", "levle": "number"}, ["zip", "level"], 32)
    assert [str(warning.message) for warning in caught] == [
        "types names 'levle', which none of the first 32 rows has. Did you mean 'level'?"
    ]
