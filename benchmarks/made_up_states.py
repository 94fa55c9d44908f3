"""Small made-up streams whose states are known. Each gives its columns and each row's state."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

from river_catdrift import cluster

N = 5000
ROW, ONE_STATE, OFF_ON = np.arange(N), np.zeros(N, int), np.array(["off", "on"])


def lasting(rng, n_values, mean_rows):
    return np.cumsum((rng.random(N) < 1 / mean_rows) * rng.integers(1, n_values, N)) % n_values


def wandering(rng, memory):
    return lfilter([1], [1, -memory], rng.normal(size=N))


def link_quality(rng):
    return {"linkquality": rng.integers(60, 120, N)}


def words(rng, states, width, noise=0.1, prefix="a"):
    """Attributes that each spell the state, but for some noise."""
    picks = np.where(rng.random((width, N)) < noise, rng.integers(6, size=(width, N)), states)
    return {f"{prefix}{i}": np.char.add("v", column.astype(str)) for i, column in enumerate(picks)}


def two_switches(rng):
    a, b = lasting(rng, 2, 100), lasting(rng, 2, 150)
    return {"a": OFF_ON[a], "b": OFF_ON[b]}, 2 * a + b


def two_switches_and_noise(rng):
    columns, states = two_switches(rng)
    return columns | link_quality(rng), states


def switch_and_flicker(rng):
    on = lasting(rng, 2, 100)
    return {"switch": OFF_ON[on], "flicker": OFF_ON[rng.integers(2, size=N)]}, on


def switch_and_wandering(rng):
    on = lasting(rng, 2, 100)
    return {
        "switch": OFF_ON[on],
        "temperature": (20 + wandering(rng, 1) / 20).round(2),
        "battery": 100 - ROW // 700,
    }, on


def door_at_random(rng):
    is_open = rng.integers(2, size=N)
    return {"contact": OFF_ON[is_open]} | link_quality(rng), is_open


def sticky_jitter(rng):
    return {"voltage": 229 + lasting(rng, 3, 30)}, ONE_STATE


def random_walk(rng):
    return {"level": wandering(rng, 1).round(2)}, ONE_STATE


def daily_wave(rng):
    return {"temperature": 20 + 3 * np.sin(ROW / 229) + rng.normal(0, 0.1, N)}, ONE_STATE


def three_phases(rng):
    common = rng.normal(230, 1, N)
    return {f"phase{i}": common + rng.normal(0, 0.3, N) for i in range(3)}, ONE_STATE


def washer(rng):
    step = lasting(rng, 4, 60)
    return {"power": (np.array([0, 5, 200, 2000])[step] * rng.normal(1, 0.05, N)).round(1)}, step


def standby(rng):
    """A load that is off, or else draws a little that soon changes."""
    on = lasting(rng, 2, 100)
    return {"power": np.where(on, rng.normal(1000, 50, N), lasting(rng, 2, 30) * rng.exponential(10, N))}, on


def one_number_of_ten(rng):
    on = lasting(rng, 2, 100)
    return {f"n{i}": rng.normal(size=N) + (6 * on if i == 0 else 0) for i in range(10)}, on


def oven(rng):
    """It glides between two temperatures, and never jumps."""
    on = ROW // 150 % 2
    return {
        "temperature": 20
        + 180 * lfilter([0.25], [1, -0.75], lfilter([0.5], [1, -0.5], on))
        + rng.normal(0, 1, N)
    }, np.roll(on, 3)


def calendar(rng):
    on, days = lasting(rng, 2, 50), np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])
    columns = {"switch": OFF_ON[on], "h": ROW // 4 % 24, "d": days[ROW // 96 % 7]}
    return columns | {"session": np.char.add("s", (ROW // 20).astype(str))}, on


def rare_lasting_value(rng):
    """It comes beside attributes that say far more."""
    on, is_lost = lasting(rng, 2, 100), (ROW // 10 == 150) | (ROW // 10 == 300) | (ROW // 10 == 450)
    on[is_lost] = 0
    return words(rng, on, 8, 0) | {"link": np.where(is_lost, "lost", "fine")}, np.where(is_lost, 2, on)


def twenty_flags(rng):
    flips = np.zeros((N, 20), int)
    flips[ROW, rng.integers(20, size=N)] = 1
    return {f"f{i}": OFF_ON[(column.cumsum() + i) % 2] for i, column in enumerate(flips.T)}, ONE_STATE


def wide_noise(rng):
    return words(rng, ONE_STATE, 60, 1), ONE_STATE


def thirty_kinds(rng):
    kinds = rng.integers(30, size=N)
    return words(rng, kinds, 12), kinds


def kinds_with_a_pair(rng):
    """Two attributes go together loosely, and have nothing to do with the kinds."""
    kinds = rng.integers(2, size=N)
    return words(rng, kinds, 4, 0.02) | words(rng, rng.integers(2, size=N), 2, 0.03, "b"), kinds


def three_blobs(rng):
    blobs = rng.integers(4, size=N)
    points = np.array([[0, 0], [7, 0], [4, 9], [0, 0]])[blobs] + rng.normal(size=(N, 2))
    return {"x": points[:, 0], "y": points[:, 1]} | words(rng, blobs == 3, 4, 0), blobs


def sizes_of_two_kinds(rng):
    """Ten measurements mostly say how large a thing is, and sizes are skewed."""
    kinds = rng.integers(2, size=N)
    size = rng.random(N) * 5 + 12 * kinds
    return {f"m{i}": size + rng.normal(0, 0.7, N) for i in range(10)}, kinds


def rare_kind_in_season(rng):
    """It is much like another, but comes and goes by itself."""
    kinds = np.where((ROW // 500 % 3 == 1) & (rng.random(N) < 0.08), 2, rng.integers(2, size=N))
    return words(rng, kinds == 1, 20, 0.03) | words(rng, kinds == 2, 2, 0.03, "b"), kinds


def kinds_in_step(rng):
    """The two varieties of one kind keep their ratio while the mix moves."""
    kinds = (rng.random(N) < np.array([0.2, 0.8, 0.5])[ROW // 400 % 3]).astype(int)
    varieties = words(rng, kinds * rng.integers(2, size=N), 3, 0.03, "b")
    return words(rng, kinds, 12, 0.03) | varieties, kinds


def state_that_returns(rng):
    states = np.where((ROW // 300 == 1) | (ROW > 4700), 2, rng.integers(2, size=N))
    return words(rng, states, 6), states


STREAMS = [
    two_switches,
    two_switches_and_noise,
    switch_and_flicker,
    switch_and_wandering,
    door_at_random,
    sticky_jitter,
    random_walk,
    daily_wave,
    three_phases,
    washer,
    standby,
    one_number_of_ten,
    oven,
    calendar,
    rare_lasting_value,
    twenty_flags,
    wide_noise,
    thirty_kinds,
    kinds_with_a_pair,
    three_blobs,
    sizes_of_two_kinds,
    rare_kind_in_season,
    kinds_in_step,
    state_that_returns,
]


def is_solved(stream, seed=0):
    """Whether CatStream ends with as many clusters as there are states, and labels the second half by them."""
    columns, states = stream(np.random.default_rng(seed))
    model = cluster.CatStream()
    labels = np.asarray(model.predict_learn_many(pd.DataFrame(columns)))[N // 2 :]
    if not states.any():
        return len(model.clusters) == 1 and np.mean(labels == labels[-1]) > 0.95
    return len(model.clusters) == len(set(states)) and adjusted_rand_score(states[N // 2 :], labels) > 0.9
