"""Which changes CatDrift finds, how it explains them, and when it stays quiet."""

import random

import pytest

from river_catdrift import datasets, drift
from tests.planted import planted

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=range(3))
def seed(request):
    return request.param


def drifts_of(*parts, **arguments):
    detector = drift.CatDrift(**arguments)
    detector.update_many([x for part in parts for x in part])
    return detector.drifts


def rows(states, n, seed, **more):
    return planted(states, n, seed=f"{seed}{states}{n}", **more)[0]


def only(drifts, kind, onset, within):
    (found,) = drifts
    assert found.kind == kind
    assert onset <= found.row < onset + within
    assert abs(found.onset - onset) < within / 2
    return found


def test_a_new_cluster(seed):
    found = only(drifts_of(rows([0, 1], 2000, seed), rows([0, 1, 9, 9], 1500, seed)), "new_cluster", 2000, 50)
    assert found.shares[0].before < 0.01 < 0.2 < found.shares[0].after
    assert "v9" in str(found)


def test_a_vanished_cluster(seed):
    found = only(
        drifts_of(rows([0, 1, 2], 2000, seed), rows([0, 1], 1500, seed)), "vanished_cluster", 2000, 80
    )
    assert (found.shares[0].after, "v2" in found.shares[0].name) == (0, True)


def test_a_shift_of_shares(seed):
    found = only(drifts_of(rows([0, 0, 0, 1], 2000, seed), rows([0, 1, 1], 1500, seed)), "shares", 2000, 100)
    rise = max(found.shares, key=lambda share: share.after - share.before)
    assert "v1" in rise.name
    assert rise.before == pytest.approx(0.25, abs=0.08)
    assert found.seen_before is None


@pytest.mark.parametrize("new", ["v4", None])
def test_one_attribute_within_a_cluster(seed, new):
    detector = drift.CatDrift()
    detector.update_many(rows(range(5), 2000, seed))
    ids = set(detector.clusters)
    after, states = planted(range(5), 3000, seed)
    detector.update_many([x | {"a3": new} if state == 1 else x for x, state in zip(after, states)])
    rise, fall = only(detector.drifts, "attribute", 2000, 200).values[:2]
    assert (rise.attribute, rise.value, fall.value) == ("a3", new, "v1")
    assert detector.clusters[rise.cluster].representative.get("a3") == new
    assert set(detector.clusters) == ids


def test_a_value_never_seen_within_a_cluster_is_told_at_once(seed):
    after, states = planted(range(5), 1000, seed)
    changed = [x | {"a3": "never seen"} if state == 1 else x for x, state in zip(after, states)]
    (found,) = drifts_of(rows(range(5), 2000, seed), changed)
    assert (found.kind, found.row) == ("attribute", 2000 + states.index(1))
    assert (found.values[0].attribute, found.values[0].value) == ("a3", "never seen")


def test_attributes_that_stop_going_together(seed):
    stream = datasets.Rewired(zip(*planted(range(4), 2000, seed)), n_rows=3000, change_at=2000, seed=seed)
    pair = only(drifts_of(stream.rows()), "dependence", 2000, 200).values[0]
    assert (pair.attribute in stream.rewired) != (pair.given[0] in stream.rewired)
    assert pair.after < pair.before


def test_a_new_attribute(seed):
    found = only(
        drifts_of(rows([0, 1], 2000, seed), [x | {"error": "E7"} for x in rows([0, 1], 1000, seed)]),
        "attribute",
        2000,
        200,
    )
    assert (found.values[0].attribute, found.values[0].value) == ("error", "E7")


@pytest.mark.parametrize("shift", [2, 50])
def test_a_number_that_moves(seed, shift):
    rng = random.Random(seed)
    stream = [
        x | {"temperature": rng.gauss(20 + shift * (row >= 2000), 1)}
        for row, x in enumerate(rows([0, 1], 4000, seed))
    ]
    assert only(drifts_of(stream), "attribute", 2000, 200).values[0].attribute == "temperature"


def test_slow_drift(seed):
    rng = random.Random(seed)
    zeros, ones = rows([0], 7000, seed), rows([1], 7000, seed)
    shares = [0.2 + 0.6 * min(max((row - 3000) / 2000, 0), 1) for row in range(7000)]
    found = drifts_of(
        [one if rng.random() < share else zero for zero, one, share in zip(zeros, ones, shares)]
    )
    assert 1 <= len(found) <= 3
    assert 3000 < found[0].row < 4200


def test_a_regime_is_recognised_and_then_routine(seed):
    day, night = [0, 0, 0, 0, 1, 2], [0, 1, 1, 1, 1, 2]
    found = drifts_of(*(rows(mix, 800 + n, seed) for n, mix in enumerate([day, night] * 4)))
    assert len(found) == 7
    assert [each.seen_before for each in found[:3]] == [None, 0, found[0].onset]
    assert [each.routine for each in found] == [False] * 3 + [True] * 4
    assert "back to the regime" in str(found[1])


def test_whole_regimes_that_alternate_are_each_reported(seed):
    assert len(drifts_of(*(rows([n % 2], 500 + n, seed) for n in range(10)))) == 9


def test_steady_streams_are_quiet(seed):
    assert not drifts_of(rows(range(4), 20_000, seed))


@pytest.mark.parametrize("whole_rows", [True, False])
def test_sticky_streams_are_quiet_until_they_change(seed, whole_rows):
    def sticky(states, n):
        rng, pools, stream = random.Random(seed), {state: rows([state], 500, seed) for state in states}, []
        while len(stream) < n:
            pool, length = pools[rng.choice(states)], int(rng.expovariate(0.1)) + 1
            stream += [rng.choice(pool)] * length if whole_rows else rng.choices(pool, k=length)
        return stream[:n]

    found = drifts_of(sticky([0, 0, 0, 1, 2], 15_000), sticky([0, 1, 1, 1, 1, 2], 5000))
    assert sum(each.row < 15_000 for each in found) <= 1
    assert any(15_000 <= each.row < 17_000 for each in found)


def test_a_falling_battery_is_no_news_and_a_sudden_drop_is(seed):
    stream = [
        x | {"battery": 100 - row // 300 - 60 * (row >= 6000)}
        for row, x in enumerate(rows([0, 1], 7000, seed))
    ]
    assert only(drifts_of(stream), "attribute", 6000, 200).values[0].attribute == "battery"


def test_a_slow_feed_s_stuck_sensor_is_found_within_a_few_rows(seed):
    detector, rng = drift.CatDrift(), random.Random(seed)
    for row in range(320):
        detector.update({"occupancy": row % 2 == 0 or row >= 300, "linkquality": rng.randrange(60, 120)})
        detector.check()
    assert [(found.row >= 300, "occupancy=True" in str(found)) for found in detector.drifts] == [(True, True)]


def test_the_knob_trades_false_alarms_for_delay():
    steady = rows(range(4), 40_000, 0)
    assert 0 < len(drifts_of(steady, rows_per_false_alarm=1000)) < 60
    change = rows([0, 1], 2000, 0), rows([0, 0, 1], 2000, 0)
    eager, wary = (
        [d.row for d in drifts_of(*change, rows_per_false_alarm=n) if d.row >= 2000] for n in (1000, 10**10)
    )
    assert eager[0] < wary[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_shift_of_shares_is_one_prompt_drift_where_whole_rows_repeat(seed):
    rng = random.Random(seed)
    rows = planted([0, 1, 2], 500, seed=seed)[0] + planted([0, 0, 0, 0, 0, 0, 1, 2], 500, seed=seed + 9)[0]
    repeats = [1 + int(rng.expovariate(1 / 9.5)) for _ in rows]
    model = drift.CatDrift()
    model.update_many([x for x, n in zip(rows, repeats) for _ in range(n)])
    (delay,) = [one.row - sum(repeats[:500]) for one in model.drifts if one.row >= sum(repeats[:500])]
    assert delay < 1000
