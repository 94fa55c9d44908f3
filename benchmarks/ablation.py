"""What each mechanism of the states earns: the scores with each one switched off in turn."""

from unittest import mock

import numpy as np

from river_catdrift.methods.catstream import parameters
from river_catdrift.methods.catstream.states import (
    bins,
    cuts,
    fitting,
    merit,
    sample,
    schema,
    splits,
)
from river_catdrift.methods.catstream.watch import Watch

from . import states
from .common import arguments, table
from .made_up_states import STREAMS, is_solved

NEVER = 1e18


def setting(**values):
    return lambda: mock.patch.multiple(parameters, **values)


def replacing(owner, name, function):
    return lambda: mock.patch.object(owner, name, function)


MECHANISMS = {
    "A long memory": replacing(sample, "_drawn", lambda rows, *_: rows[:0]),
    "Setting aside times, ids and cycles": replacing(schema, "why_stateless", lambda *_: None),
    "Near values are one level": setting(NEAR=0),
    "Clear gaps part levels": replacing(bins, "_clear_gaps", lambda *_: np.empty(0, int)),
    "A floor on the variance": setting(JITTER=0.01),
    "A wandering number counts for little": setting(JUMP=1e-9),
    "Valleys": setting(VALLEY=NEVER),
    "Numbers that say the same count once": setting(REDUNDANCY=0),
    "Lasting is evidence": replacing(splits, "_saved_by_order", lambda *_: 0.0),
    "Many lasting attributes are rivals": setting(RIVALS=NEVER),
    "Discounting chance": setting(OPTIMISM=0, COPIED_OPTIMISM=0),
    "One cloud stays whole": setting(ONE_CLOUD=0),
    "Two clouds are far apart": setting(TWO_CLOUDS=NEVER),
    "A split must be clear": setting(CLEAR_RATIO=1e-9),
    "Far apart": setting(APART=NEVER),
    "A value of its own": replacing(merit, "_has_own_value", lambda *_: False),
    "Coming and going apart": setting(TIMED_SHARE=NEVER, TIMED_RATIO=NEVER),
    "Moving in step": replacing(merit, "_moves", lambda *_: False),
    "Hysteresis": setting(HYSTERESIS=1),
    "Plain states": replacing(fitting, "plain_states", lambda rows, labels, codebook: labels),
    "Cuts at a lasting value": replacing(cuts, "_foretell", lambda *_: None),
    "Barring contradictions": setting(SURE_ROWS=NEVER),
}


def scores(data, is_quick):
    n_seeds = 1 if is_quick else 3
    means = [
        np.mean(found, axis=0)
        for found in (
            states.feed_scores(data),
            states.table_scores(data, n_seeds=n_seeds),
            states.mix_scores(data, n_seeds=n_seeds),
        )
    ]
    unsolved = [stream.__name__ for stream in STREAMS if not is_solved(stream)]
    return [*("{:.3f} / {:.3f} / {:.1f}".format(*mean) for mean in means), ", ".join(unsolved)]


def without_the_watch():
    """No drift is told, so that the scores are the states' own."""
    return mock.patch.multiple(Watch, learn_block=lambda self, rows, start, stop: stop, adopt=lambda *_: None)


def rows(args):
    yield "Nothing", *scores(args.data, args.quick)
    for name, switch_off in MECHANISMS.items():
        with switch_off():
            yield name, *scores(args.data, args.quick)


if __name__ == "__main__":
    with without_the_watch():
        table(
            ["Switched off", "real feeds", "tables", "the five sets", "made-up streams that fail"],
            rows(arguments(__doc__)),
        )
