"""Each mechanism of the states has a stream that it gets right, and that goes wrong without it."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import made_up_states as made_up
from benchmarks.ablation import MECHANISMS, without_the_watch
from river_catdrift import cluster

pytestmark = pytest.mark.filterwarnings("error")

NEEDED_FOR = {
    "A long memory": made_up.washer,
    "Setting aside times, ids and cycles": made_up.calendar,
    "Near values are one level": made_up.sticky_jitter,
    "Clear gaps part levels": made_up.washer,
    "A floor on the variance": made_up.oven,
    "A wandering number counts for little": made_up.random_walk,
    "Valleys": made_up.oven,
    "Numbers that say the same count once": made_up.sizes_of_two_kinds,
    "Lasting is evidence": made_up.two_switches_and_noise,
    "Many lasting attributes are rivals": made_up.twenty_flags,
    "Discounting chance": made_up.wide_noise,
    "One cloud stays whole": made_up.three_phases,
    "Two clouds are far apart": made_up.three_blobs,
    "A split must be clear": made_up.kinds_with_a_pair,
    "Far apart": made_up.thirty_kinds,
    "A value of its own": made_up.rare_lasting_value,
    "Coming and going apart": made_up.rare_kind_in_season,
    "Moving in step": made_up.kinds_in_step,
    "Plain states": made_up.door_at_random,
    "Cuts at a lasting value": made_up.rare_lasting_value,
}


@pytest.mark.parametrize("stream", made_up.STREAMS, ids=lambda stream: stream.__name__)
def test_it_finds_the_states(stream):
    assert made_up.is_solved(stream)


@pytest.mark.parametrize("mechanism", NEEDED_FOR)
def test_a_stream_needs_the_mechanism(mechanism):
    with without_the_watch():
        assert made_up.is_solved(NEEDED_FOR[mechanism])
        with MECHANISMS[mechanism]():
            assert not made_up.is_solved(NEEDED_FOR[mechanism])


def test_no_mechanism_goes_untested():
    assert set(MECHANISMS) - set(NEEDED_FOR) == {"Hysteresis", "Barring contradictions"}


def test_hysteresis_keeps_a_state_at_the_bar_from_coming_and_going():
    def n_merges():
        total = 0
        for seed, noise in enumerate([0.14, 0.16, 0.18, 0.2, 0.22, 0.24]):
            rng = np.random.default_rng(seed)
            kinds, varieties = rng.integers(2, size=(2, made_up.N))
            columns = made_up.words(rng, kinds, 4, 0.02) | made_up.words(rng, varieties, 4, noise, "b")
            model = cluster.CatStream()
            model.learn_many(pd.DataFrame(columns))
            total += sum(event.type == "merged" for event in model.events)
        return total

    with without_the_watch():
        steady = n_merges()
        with MECHANISMS["Hysteresis"]():
            assert n_merges() > steady


def test_a_row_that_contradicts_a_name_is_barred():
    def label():
        model, rows = cluster.CatStream(), [dict.fromkeys("abcdefgh", word) for word in ("on", "off")]
        model.learn_many(rows * 200)
        named = model.clusters[model.predict_one(rows[0])].distinguishing[0].attribute
        return model.predict_one(rows[0] | {named: "unavailable"})

    assert label() == -1
    with MECHANISMS["Barring contradictions"]():
        assert label() >= 0
