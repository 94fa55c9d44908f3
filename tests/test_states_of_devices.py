"""What CatStream says about a device's states: their ids, names, durations and hours."""

import datetime as dt
import pickle
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

from benchmarks import made_up_states as made_up
from river_catdrift import cluster
from river_catdrift.evolution import Interval, SetAside
from river_catdrift.methods.catstream import parameters
from river_catdrift.methods.catstream.states import States, search
from tests.planted import planted

pytestmark = pytest.mark.filterwarnings("error")


def learned(X, t=None):
    model = cluster.CatStream()
    return np.asarray(model.predict_learn_many(X, t)), model


def holds(found, x):
    return all(
        x[trait.attribute] in trait.value
        if isinstance(trait.value, Interval)
        else x[trait.attribute] == trait.value
        for trait in found.distinguishing
    )


def test_ids_last_for_months():
    rng, minutes = np.random.default_rng(0), np.arange(90 * 1440)
    heating, window = minutes % 1440 // 60 > 15, np.cumsum(rng.random(len(minutes)) < 1 / 200) % 2
    labels, model = learned(
        {"heating": heating, "window": window, "linkquality": rng.integers(60, 120, len(minutes))}
    )
    later = minutes > 3 * 1440
    assert len(set(zip(heating[later], window[later], labels[later]))) == len(model.clusters) == 4


def test_a_switch_that_goes_unavailable_is_never_called_on_or_off():
    rng = random.Random(0)
    values = [*rng.choices(["on", "off"], k=600), *["unavailable"] * 300]
    labels, model = learned([{"entity": "switch.pump", "state": value} for value in values])
    names = {id: found.name for id, found in model.clusters.items()}
    assert sorted(names.values()) == ["state=off", "state=on", "state=unavailable"]
    assert all(label == -1 or names[label] == f"state={value}" for label, value in zip(labels, values))
    assert (labels[650:] >= 0).all()


def test_a_jump_of_a_wandering_level_makes_one_new_state():
    voltage = 230 + made_up.wandering(np.random.default_rng(0), 0.99) / 7 - 15 * (made_up.ROW >= 4000)
    labels, model = learned({"voltage": voltage})
    assert len(model.clusters) == 2
    assert len(set(labels[500:4000])) == len(set(labels[4050:])) == 1
    assert labels[3999] not in labels[4000:]


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_names_hold_for_nine_rows_in_ten(load):
    rows = load(as_frame=True).data.sample(3000, replace=True, random_state=0).to_dict("records")
    _, model = learned(rows)
    for id, found in model.clusters.items():
        assert 1 <= len(found.distinguishing) <= 3
        assert np.mean([holds(found, x) for x in rows if model.predict_one(x) == id]) >= 0.9


def test_a_name_leaves_out_noise():
    _, model = learned(made_up.two_switches_and_noise(np.random.default_rng(0))[0])
    expected = [f"a={a}, b={b}" for a in ("off", "on") for b in ("off", "on")]
    assert sorted(", ".join(sorted(found.name.split(", "))) for found in model.clusters.values()) == expected


def test_a_name_that_often_fails_says_so():
    _, model = learned(planted(range(2), 2000, width=20, noise=0.3)[0])
    assert [found.name[:7] for found in model.clusters.values()] == ["mostly "] * 2


def test_a_constant_device_s_cluster_has_a_name():
    _, model = learned([{"state": "closed", "battery": 100}] * 200)
    assert [found.name for found in model.clusters.values()] == ["battery=100, state=closed"]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_row_whose_keys_are_all_misspelled_fits_nothing(is_sparse):
    rows = [
        {f"{key}{value}": "yes" for key, value in x.items()} if is_sparse else x
        for x in planted(range(3), 1000)[0]
    ]
    _, model = learned(rows)
    assert model.predict_one(rows[0]) >= 0
    assert model.predict_one({key.upper(): value for key, value in rows[0].items()}) == -1


@pytest.mark.parametrize("clock", [made_up.ROW % 48.0, made_up.ROW * 900 % 86_400, made_up.ROW // 20 % 24])
def test_a_cycle_is_set_aside_as_one_and_told_once(clock):
    _, model = learned(made_up.two_switches(np.random.default_rng(0))[0] | {"slot": clock})
    assert "cycle" in model.set_aside["slot"]
    assert [event.attribute for event in model.events if isinstance(event, SetAside)] == ["slot"]
    assert len(model.clusters) == 4


def test_a_programme_s_steps_are_states_though_they_go_round():
    steps = np.tile(np.repeat(range(6), [100, 10, 40, 20, 10, 30]), 30)
    _, model = learned({"step": steps, "motor": np.array(["off", "slow", "fast"])[steps % 3]})
    assert not model.set_aside
    assert len(model.clusters) >= 3


def test_a_lone_meter_is_set_aside_once():
    rng = random.Random(1)
    _, model = learned([{"state": 5000 + 0.2 * row + 0.1 * rng.random()} for row in range(5000)])
    assert [event.attribute for event in model.events if isinstance(event, SetAside)] == ["state"]


@pytest.mark.parametrize("n_flags", [20, 100])
def test_flags_that_flip_at_random_make_few_states(n_flags):
    flips = np.zeros((20_000, n_flags), np.int8)
    flips[np.arange(20_000), np.random.default_rng(0).integers(n_flags, size=20_000)] = 1
    _, model = learned({f"flag{i}": flips[:, i].cumsum() % 2 for i in range(n_flags)})
    assert len(model.clusters) <= 8


def lamp(days):
    times = pd.date_range(dt.datetime(2026, 3, 1), periods=days * 144, freq="10min")
    return pd.DataFrame({"lamp": np.where((times.hour >= 18) & (times.hour < 23), "on", "off")}), times


def test_how_long_a_state_lasts_and_when():
    _, model = learned(*lamp(10))
    on, off = (model.clusters[model.predict_one({"lamp": value})] for value in ("on", "off"))
    assert (on.usual_rows, on.usual_seconds, on.usual_hours) == (30, 5 * 3600, (18, 19, 20, 21, 22))
    assert (off.usual_rows, off.usual_seconds, off.usual_hours) == (114, 19 * 3600, (*range(18), 23))


def test_without_times_a_state_lasts_only_in_rows():
    _, model = learned(lamp(10)[0])
    on = model.clusters[model.predict_one({"lamp": "on"})]
    assert (on.usual_rows, on.usual_seconds, on.usual_hours) == (30, None, ())


def test_hours_count_time_and_not_messages():
    """The lamp sends one message when it goes on, and one when it goes off."""
    times = [day * 86_400.0 + hour * 3600 for day in range(60) for hour in (18, 23)]
    _, model = learned([{"lamp": "on"}, {"lamp": "off"}] * 60, times)
    on = model.clusters[model.predict_one({"lamp": "on"})]
    assert (on.usual_rows, on.usual_seconds, on.usual_hours) == (1, 5 * 3600, (18, 19, 20, 21, 22))


def test_a_learned_stream_is_hardly_refitted_and_its_model_stays_the_same_size(monkeypatch):
    refit, rows = States._refit, []
    monkeypatch.setattr(States, "_refit", lambda self: rows.append(self.n_rows) or refit(self))
    frame, model, sizes = (
        pd.DataFrame(planted(range(10), 50_000)[0]).astype("category"),
        cluster.CatStream(),
        [],
    )
    for _ in range(8):
        model.learn_many(frame)
        sizes.append(len(pickle.dumps(model)))
    assert sum(row > 50_000 for row in rows) <= 6
    assert max(sizes) < 1.5 * sizes[0]


def test_refits_that_come_close_together_leave_the_unchanged_states_alone(monkeypatch):
    tried, candidates = [], search.candidates
    monkeypatch.setattr(
        search, "candidates", lambda rows, *rest: tried.append(len(rows)) or candidates(rows, *rest)
    )

    def n_tried():
        model = cluster.CatStream()
        for kind in [*range(12)] * 12:
            model.learn_many([dict.fromkeys("abcd", f"kind {kind}")] * 100)
        tried.clear()
        for kind in range(12, 15):
            model.learn_many([dict.fromkeys("abcd", f"kind {kind}")] * 60)
        assert len(model.clusters) == 15
        return len(tried)

    few = n_tried()
    monkeypatch.setattr(parameters, "THOROUGH", 0)
    assert 0 < 2 * few < n_tried()
