"""The default method's stored state: a core that lasts, and a cache that another revision rebuilds."""

import pickle
import subprocess
import sys

import pytest

from river_catdrift import cluster
from river_catdrift.core.errors import StateError
from river_catdrift.methods.catstream import lasting
from tests.samples.facts import facts
from tests.samples.streams import rows
from tests.test_stored import parts


@pytest.fixture
def upgraded(monkeypatch):
    """A model as the next revision opens it."""

    def reopen(model):
        stored = pickle.dumps(model)
        monkeypatch.setattr(lasting, "REVISION", lasting.REVISION + 1)
        return pickle.loads(stored)

    return reopen


@pytest.mark.parametrize("n_rows", [0, 10, 32, 200, 2605])
@pytest.mark.parametrize("stream", ["categorical", "mixed", "sticky"])
def test_another_revision_keeps_what_was_known_and_goes_on_quietly(upgraded, stream, n_rows):
    model, more = cluster.CatStream(), rows(stream, n_rows, n_rows + 1000)
    model.learn_many(rows(stream, 0, n_rows))
    twin = upgraded(upgraded(model))
    assert (facts(twin), twin.drifts, twin.events) == (facts(model), model.drifts, model.events)
    assert twin.lineage.timeline == model.lineage.timeline
    assert (twin.predict_many(more) == model.predict_many(more)).mean() >= 0.9
    twin.learn_many(more)
    model.learn_many(more)
    assert twin.n_drifts <= model.n_drifts
    assert (
        sum(sum(period.sizes.values()) + period.outliers for period in twin.lineage.timeline) == twin.n_rows
    )


def test_another_revision_needs_nothing_of_the_cache():
    model = cluster.CatStream(types={"a0": "category"})
    model.learn_many(rows("categorical", 0, 500))
    state = model.__getstate__()
    state["fields"]["from the future"] = "x"
    parts(state, {})["catstream.core"].update(revision=999, cache=("from the future", {"x": 1}))
    twin = object.__new__(cluster.CatStream)
    twin.__setstate__(state)
    assert facts(twin) == facts(model)


def test_storing_changes_nothing():
    stored, plain = cluster.CatStream(), cluster.CatStream()
    for row, x in enumerate(rows("mixed", 0, 2000)):
        for model in (stored, plain):
            model.learn_one(x, t=60 * row)
        if row % 89 == 0:
            stored = pickle.loads(pickle.dumps(stored))
    assert (stored.clusters, stored.drifts, stored.lineage) == (plain.clusters, plain.drifts, plain.lineage)


@pytest.mark.parametrize("blank", [cluster.CatStream(), cluster.MDDL(2, window_size=100, seed=1)], ids=str)
def test_any_missing_field_is_refused_by_name(blank):
    model = blank.clone()
    model.learn_many(rows("categorical", 0, 2000))
    state = model.__getstate__()
    for fields in parts(state, {"state": state, "model": state["model"]}).values():
        for field in list(fields):
            value = fields.pop(field)
            with pytest.raises(StateError, match=field):
                object.__new__(type(model)).__setstate__(state)
            fields[field] = value


def test_numba_is_not_loaded_for_the_package_or_the_help():
    script = (
        "import sys, river_catdrift; from river_catdrift.cli import main\n"
        "try: main(['--help'])\n"
        "finally: assert 'numba' not in sys.modules"
    )
    assert "Usage" in subprocess.check_output([sys.executable, "-c", script], text=True)
