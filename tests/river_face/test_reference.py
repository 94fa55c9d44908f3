"""Comparing with a reference: two batches, or a frozen detector and its stream."""

import pickle

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter

from river_catdrift import drift
from river_catdrift.core.errors import RowError
from river_catdrift.methods.catstream import lasting


def customers(n_rows, seed, start=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "n": np.arange(start, start + n_rows),
            "id": [f"c{number:x}" for number in rng.integers(2**60, size=n_rows)],
            "at": pd.date_range("2026-03-01", periods=n_rows, freq="min") + pd.Timedelta(minutes=start),
            "age": rng.normal(40, 12, n_rows).round(),
            "spent": rng.lognormal(3, 0.5, n_rows),
            "plan": rng.choice(["free", "paid", "staff"], n_rows, p=[0.7, 0.27, 0.03]),
            "town": [f"t{number}" for number in np.minimum(rng.geometric(0.1, n_rows), 40)],
        }
    )


def some(X, share):
    return np.random.default_rng(0).random(len(X)) < share


REFERENCE, CURRENT = customers(5000, 0), customers(2000, 1, 5000)
FAULTS = {
    "missing": ("age", lambda X: X["age"].mask(some(X, 0.05)), "missing", None),
    "renamed": ("plan", lambda X: X["plan"].replace("staff", "Staff"), "new value", "Staff"),
    "word": ("age", lambda X: X["age"].astype(object).mask(some(X, 0.1), "unknown"), "new value", "unknown"),
    "moved": ("age", lambda X: X["age"] + 6, "level", None),
    "doubled": ("age", lambda X: 2 * X["age"] - 40, "spread", None),
    "mix": ("town", lambda X: X["town"].mask(some(X, 0.1), "t20"), "share", "t20"),
    "heavy id": ("id", lambda X: X["id"].mask(some(X, 0.3), "bot"), None, "bot"),
    "faster": ("n", lambda X: 3 * X["n"] - 2 * X["n"].iloc[0], "rate", None),
    "gone": ("plan", lambda X: None, "missing", None),
    "added": ("coupon", lambda X: "yes", "missing", None),
}


def with_fault(X, fault):
    column, make, *_ = FAULTS[fault]
    return X.assign(**{column: make(X)})


def figure(X, column, what, value):
    """As a user would work it out."""
    values = X.get(column, pd.Series([None]))
    return {
        "missing": lambda: values.isna().mean(),
        "level": values.mean,
        "spread": lambda: values.std(ddof=0),
        "rate": lambda: values.diff().mean(),
    }.get(what, lambda: (values == value).mean())()


def drifted(*batches, **options):
    found = drift.compare(*batches, **options, library="pandas")
    return found[found["drifted"]]


@pytest.mark.parametrize("fault", FAULTS)
def test_compare_names_the_column_with_figures_that_can_be_recomputed(fault):
    (column, _, what, value), current = FAULTS[fault], with_fault(CURRENT, fault)
    (found,) = drifted(REFERENCE, current).itertuples()
    assert (found.attribute, found.what) == (column, what or "new value")
    assert found.value == value or (value is None and pd.isna(found.value))
    expected = [figure(X, column, what, value) for X in (REFERENCE, current)]
    assert [found.before, found.after] == pytest.approx(expected)


@pytest.mark.parametrize("sentinel", [-999, 40])
def test_compare_names_a_sentinel(sentinel):
    current = CURRENT.assign(age=CURRENT["age"].mask(some(CURRENT, 0.04), sentinel))
    assert drifted(REFERENCE, current)[["attribute", "value"]].values.tolist() == [["age", str(sentinel)]]


@pytest.mark.parametrize("sizes", [(600, 30), (300, 300), (50, 600)], ids=str)
def test_false_findings_are_as_rare_as_the_level_says(sizes):
    pairs = [(customers(sizes[0], seed), customers(sizes[1], 100 + seed)) for seed in range(30)]
    assert np.mean([len(drifted(*pair, level=0.1)) > 0 for pair in pairs]) <= 0.2


def test_a_wandering_number_is_no_finding_until_it_leaves_its_range():
    def wander(seed):
        return lfilter([1], [1, -0.99], np.random.default_rng(seed).normal(size=7000))[1000:]

    assert (
        sum(len(drifted({"x": wander(seed)[:5000]}, {"x": wander(seed)[5000:]})) for seed in range(20)) <= 2
    )
    assert len(drifted({"x": wander(0)[:5000]}, {"x": wander(0)[5000:] + 30})) == 1


SWINGS = {
    "walk": lambda rng: rng.normal(size=2400).cumsum(),
    "noisy": lambda rng: np.sin(np.arange(2400) / 300 + 7 * rng.random()) + rng.normal(size=2400),
    "share": lambda rng: np.where(SWINGS["noisy"](rng) > 0, "on", "off"),
    "missing": lambda rng: np.where(SWINGS["noisy"](rng) > 1, np.nan, 1.0),
}


@pytest.mark.parametrize("swing", SWINGS)
def test_a_reference_of_one_slow_swing_gives_few_false_findings(swing):
    columns = [SWINGS[swing](np.random.default_rng(seed)) for seed in range(20)]
    found = pd.concat([drift.compare({"x": x[:2000]}, {"x": x[2000:]}) for x in columns])
    assert found["drifted"].sum() <= 2 and found["explanation"].str.contains("own swings").sum() >= 18


def test_a_strange_value_that_keeps_turning_up_is_found_in_a_slow_column():
    X = pd.DataFrame({"x": SWINGS["walk"](np.random.default_rng(0)), "mode": np.repeat([*"abcabc"], 400)})
    reference, current = X[:2000], X[2000:].copy()
    current.loc[some(current, 0.04), ["x", "mode"]] = -999, "lost"
    assert drifted(reference, current)["value"].tolist() == ["-999", "lost"]


def test_ids_and_times_are_told_by_whether_they_are_there():
    found = drift.compare(REFERENCE, CURRENT).set_index("attribute").loc[["id", "at"]]
    assert found["what"].tolist() == ["missing"] * 2
    assert found["explanation"].str.startswith("No clear change").all()


def test_a_sorted_reference_hides_nothing_and_invents_nothing():
    reference, current = REFERENCE[["age", "plan"]].sort_values("age"), CURRENT[["age", "plan"]]
    assert drifted(reference, current).empty and drifted(reference, current.sort_values("age")).empty
    assert drifted(reference, with_fault(current, "moved"))["what"].tolist() == ["level"]


def test_another_type_of_number_is_no_finding():
    reference = pd.DataFrame({"price": np.random.default_rng(0).choice([0.1, 0.7, 9.99], 2000)})
    assert (
        drifted(reference, reference.astype("float32")).empty
        and drifted(reference, reference.astype(str)).empty
    )


def test_compare_takes_any_batch_and_answers_in_kind():
    reference, current = (X[:300].assign(empty=None) for X in (REFERENCE, with_fault(CURRENT, "moved")))
    expected = drift.compare(reference, current)
    assert expected["attribute"].tolist() == list(reference)
    for make in (pl.from_pandas, lambda X: X.to_dict("records"), lambda X: X.to_dict("list")):
        found = drift.compare(make(reference), make(current))
        assert isinstance(found, pl.DataFrame) == (make is pl.from_pandas)
        assert nw.from_native(found)["p_value"].to_list() == expected["p_value"].tolist()
    nested = drift.compare([{"in": {"a": 1}}] * 50, [{"in": {"a": 2}}] * 50)
    assert nested[["attribute", "drifted"]].values.tolist() == [["in.a", True]]
    assert "age" not in drift.compare(reference, current, types={"age": "ignore"})["attribute"].tolist()


@pytest.mark.parametrize(
    "values", [[1], [1e308, -1e308, 0.5] * 40, [float("inf"), 1.5, None] * 40, [None]], ids=len
)
def test_compare_bears_any_numbers(values):
    for other in (values, list(np.arange(200) / 3)):
        assert 0 <= drift.compare({"x": values}, {"x": other})["p_value"][0] <= 1


@pytest.mark.parametrize(
    ("current", "options", "error", "message"),
    [
        (CURRENT[:0], {}, RowError, "current has no rows"),
        ("today.csv", {}, RowError, "current: X must be"),
        ([{"age": object()}], {}, RowError, "current: attribute 'age'"),
        (CURRENT, {"level": 5}, ValueError, "level"),
        (CURRENT, {"types": {"aeg": "number"}}, ValueError, "'aeg'"),
        (CURRENT, {"library": "excel"}, ValueError, "library"),
    ],
    ids=range(6),
)
def test_compare_names_bad_input(current, options, error, message):
    with pytest.raises(error, match=message):
        drift.compare(REFERENCE[:100], current, **options)


@pytest.fixture(scope="module")
def stored():
    detector = drift.CatDrift()
    detector.update_many(REFERENCE)
    return pickle.dumps(detector.freeze())


@pytest.fixture
def frozen(stored):
    return pickle.loads(stored)


def watch(detector, X):
    """Whether it is drifting after each 250 rows, and what it told."""
    states, told = [], []
    for start in range(0, len(X), 250):
        detector.update_many(X[start : start + 250])
        states.append(detector.drifting)
        told += [event for event in detector.events if event.type in ("drift", "recovered")]
    return states, told


def test_a_frozen_detector_is_quiet_on_rows_like_its_reference(frozen):
    assert watch(frozen, customers(10_000, 2, 5000)) == ([False] * 40, [])


@pytest.mark.parametrize("fault", FAULTS)
def test_drifting_holds_for_as_long_as_the_difference_lasts(frozen, fault):
    (column, _, what, value), faulty = FAULTS[fault], with_fault(customers(3000, 2, 5000), fault)
    states, (told,) = watch(frozen, faulty)
    assert all(states[2:]) and told.type == "drift"
    (found,) = frozen.differences
    assert (found.attribute, found.what, found.value) == (column, what or "share", value)
    assert found.after_rows[1] > 7980 and "in the reference" in str(found)
    if what != "spread":
        since = faulty[found.after_rows[0] - 5000 : found.after_rows[1] - 5000]
        expected = [figure(X, column, what, value) for X in (REFERENCE, since)]
        assert [found.before, found.after] == pytest.approx(expected, rel=0.01, abs=0.002)

    states, (over,) = watch(frozen, customers(2000, 3, faulty["n"].iloc[-1] + 1))
    assert not any(states[-2:]) and frozen.differences == ()
    assert (over.type, over.incident) == ("recovered", told.incident) and abs(over.end - 8000) < 300


def test_a_second_difference_is_a_drift_of_its_own(frozen):
    first = with_fault(customers(2000, 2, 5000), "doubled")
    _, told = watch(frozen, pd.concat([first[:1000], with_fault(first[1000:], "gone")]))
    assert [[found.attribute for found in one.findings] for one in told] == [["age"], ["plan"]]
    assert len({one.incident for one in told}) == len(frozen.differences) == 2


@pytest.mark.parametrize("missing", [0, 0.7])
def test_far_rows_of_a_heavy_tail_are_no_difference_until_they_are_many(missing):
    rng, detector = np.random.default_rng(0), drift.CatDrift()
    sizes = np.where(rng.random(14_000) < missing, np.nan, rng.pareto(1, 14_000))
    sizes[3000:12_000:1500] = 1e9
    detector.update_many({"bytes": sizes[:2000]})
    n_drifts = detector.freeze().n_drifts
    detector.update_many({"bytes": sizes[2000:13_500]})
    assert detector.n_drifts == n_drifts
    detector.update_many({"bytes": sizes[13_500:] * 1024})
    assert detector.drifting


def test_one_far_row_differs_where_the_reference_has_no_long_tail(frozen):
    frozen.update_many(CURRENT[:32].assign(age=[-999, *CURRENT["age"][1:32]]))
    assert [found.attribute for found in frozen.differences] == ["age"]


def test_a_cycle_that_runs_backwards_differs():
    detector, steps = drift.CatDrift(), ["fill", "wash", "rinse", "spin"]
    detector.update_many({"step": steps * 500})
    detector.freeze().update_many({"step": steps[::-1] * 200})
    assert [found.what for found in detector.differences] == ["order"]


def test_rows_batches_and_pickles_agree(stored):
    rows = pd.concat([with_fault(CURRENT[:300], "added"), CURRENT[300:600]])
    whole, single = pickle.loads(stored), pickle.loads(stored)
    whole.update_many(rows, t=rows["at"])
    for row, x in enumerate(rows.to_dict("records")):
        single.update(x, t=x["at"])
        single = pickle.loads(pickle.dumps(single)) if row % 199 == 0 else single
    assert (single.drifts, single.lineage) == (whole.drifts, whole.lineage)
    assert whole.drifts[-1].onset_time is not None and whole.lineage.recoveries


def test_the_reference_outlasts_an_upgrade(frozen, monkeypatch):
    faulty = with_fault(CURRENT, "moved")
    frozen.update_many(faulty[:1200])
    stored = pickle.dumps(frozen)
    monkeypatch.setattr(lasting, "REVISION", lasting.REVISION + 1)
    upgraded = pickle.loads(stored)
    upgraded.update_many(faulty[1200:])
    assert upgraded.frozen and [one.before for one in upgraded.differences] == [frozen.differences[0].before]


def test_unfreezing_lets_the_watch_tell_again(frozen):
    with pytest.raises(ValueError, match="unfreeze"):
        frozen.mutate({"rows_per_false_alarm": 1000})
    frozen.update_many(CURRENT[:1000])
    frozen.unfreeze().update_many(with_fault(CURRENT[1000:1100], "gone"))
    assert frozen.drifting and not frozen.frozen and not frozen.drifts[-1].findings[0].of_reference


@pytest.mark.parametrize(("rows", "message"), [([{"a": 1}] * 10, "200 at least"), ([{}] * 300, "a column")])
def test_freezing_needs_a_reference(rows, message):
    detector = drift.CatDrift()
    detector.update_many(rows)
    with pytest.raises(ValueError, match=message):
        detector.freeze()
    assert not detector.frozen


@pytest.mark.parametrize("seed", range(4))
def test_a_faint_difference_that_comes_in_bursts_is_told_once(seed):
    rng, detector = np.random.default_rng(seed), drift.CatDrift()
    detector.update_many({"job": rng.choice(["a", "b", "rare"], 10_000, p=[0.5, 0.4995, 0.0005])})
    n_drifts = detector.freeze().n_drifts
    detector.update_many({"job": rng.choice(["a", "b", "rare"], 8000, p=[0.5, 0.488, 0.012])})
    assert detector.drifting and detector.n_drifts == n_drifts + 1
