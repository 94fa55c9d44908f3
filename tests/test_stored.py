"""What the first release stored opens whole, and goes on without a false alarm."""

import contextlib
import gzip
import io
import itertools
import json
import pickle
import sqlite3
import zlib
from pathlib import Path

import pytest

from river_catdrift import aio, cluster, compose
from river_catdrift.base import Model
from river_catdrift.core.errors import StateError
from tests.samples.facts import facts, labels, learn, own, score
from tests.samples.streams import ROWS_A_DAY, office, rows

FOLDER = Path(__file__).parent / "samples" / "format1"
MODELS, METRICS, STORES = (
    json.loads((FOLDER / f"{kind}.json").read_text()) for kind in ("models", "metrics", "stores")
)


def stored_bytes(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


def opened(name):
    return pickle.loads(stored_bytes(f"{name}.pickle"))


def state_folder(name, folder):
    (folder / "state.sqlite").write_bytes(stored_bytes(f"{name}.sqlite"))
    return folder


def assert_labels_mostly_stay(now, before):
    assert sum(a == b for a, b in zip(now, before, strict=True)) >= 0.9 * len(before)


async def alerts(name, folder, more):
    processor = aio.Processor(cluster.CatStream(), state=folder, routine=False, **STORES[name]["options"])
    return [event async for event in processor.run(more) if event.type in ("drift", "silent")]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_with_all_that_it_knew(name):
    expected, estimator = MODELS[name], opened(name)
    start = expected["facts"]["rows"]
    probes = rows(expected["stream"], start, start + len(expected["labels"]))
    for each in (estimator, pickle.loads(pickle.dumps(estimator))):
        assert facts(compose.find_model(each)) == expected["facts"]
        assert_labels_mostly_stay(labels(each, probes), expected["labels"])


@pytest.mark.parametrize("name", MODELS)
def test_a_model_goes_on_without_a_false_alarm(name):
    expected, estimator = MODELS[name], opened(name)
    model, start = compose.find_model(estimator), expected["facts"]["rows"]
    learn(estimator, rows(expected["stream"], start, start + 3000))
    assert model.n_rows == start + 3000
    assert [str(drift) for drift in model.drifts if drift.row >= start] == []


@pytest.mark.parametrize("name", ["catstream", "catstream_waiting", "catstream_mixed"])
def test_a_model_keeps_its_ids_as_it_goes_on(name):
    expected, model = MODELS[name], opened(name)
    start = model.n_rows
    more = rows(expected["stream"], start, start + 3000)
    model.learn_many(more)
    assert_labels_mostly_stay(labels(model, more[: len(expected["labels"])]), expected["labels"])


@pytest.mark.parametrize("name", ["catstream", "catdrift", "cdd"])
def test_a_model_notices_a_change_soon_after_it_is_opened(name):
    model = opened(name)
    start = model.n_rows
    learn(model, rows("categorical", start, start + 200) + [{f"a{i}": "off" for i in range(6)}] * 500)
    assert model.drifts[-1].row >= start + 200


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_goes_on(name):
    metric = opened(name)
    assert [score(metric, []), score(metric, rows("categorical", 1200, 2000))] == pytest.approx(METRICS[name])


@pytest.mark.parametrize("name", STORES)
async def test_a_state_folder_opens_whole_and_goes_on(name, tmp_path):
    expected, folder = STORES[name], state_folder(name, tmp_path)
    more = rows(expected["stream"], expected["rows"], expected["rows"] + 3000)

    def check(models):
        assert set(models) == {each["key"] for each in expected["keys"]}
        for each in expected["keys"]:
            probes = own(more, each["key"], expected["options"])[: len(each["labels"])]
            assert facts(models[each["key"]]) == each["facts"]
            assert_labels_mostly_stay(labels(models[each["key"]], probes), each["labels"])

    with aio.StoredModels(folder) as models:
        check(models)
    async with aio.Processor(cluster.CatStream(), state=folder, **expected["options"]) as processor:
        assert processor.rows == expected["rows"]
        check(processor.models())
    assert list(map(str, await alerts(name, folder, more))) == []
    with aio.StoredModels(folder) as models:
        assert sum(model.n_rows for model in models.values()) == expected["rows"] + len(more)


def test_the_journal_sample_has_a_journal(tmp_path):
    with contextlib.closing(sqlite3.connect(state_folder("journal", tmp_path) / "state.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM journal").fetchone()[0] >= 2


async def test_a_daily_routine_is_still_known(tmp_path):
    start = STORES["routines"]["rows"]
    early_day = list(itertools.islice(office(opens=2), start, start + ROWS_A_DAY))
    assert await alerts("routines", state_folder("routines", tmp_path), early_day)


class Raw:
    """Stands in for a model while it is unpickled, and holds its state as it was stored."""

    def __setstate__(self, state):
        self.state = state

    def __reduce__(self):
        return object.__new__, (self.kind,), self.state


class RawUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        kind = super().find_class(module, name)
        return (
            type(name, (Raw,), {"kind": kind}) if isinstance(kind, type) and issubclass(kind, Model) else kind
        )


def parts(state, found):
    """The fields of one stored object of each tag."""
    if isinstance(state, tuple) and len(state) == 2 and state[0] != "random" and isinstance(state[1], dict):
        found.setdefault(*state)
    if isinstance(state, tuple | list | dict):
        for inner in state.values() if isinstance(state, dict) else state:
            parts(inner, found)
    return found


@pytest.mark.parametrize("name", ["catstream_mixed", "catdrift", "mddl", "kmodes", "dcstream"])
def test_a_missing_field_is_refused_at_once(name):
    raw, accepted = RawUnpickler(io.BytesIO(stored_bytes(f"{name}.pickle"))).load(), []
    for tag, fields in parts(raw.state, {"state": raw.state, "model": raw.state["model"]}).items():
        for field in list(fields):
            value = fields.pop(field)
            with contextlib.suppress(StateError):
                object.__new__(raw.kind).__setstate__(raw.state)
                accepted.append(f"{tag}.{field}")
            fields[field] = value
    assert accepted == []
    assert pickle.loads(pickle.dumps(raw)).n_rows == MODELS[name]["facts"]["rows"]


def test_a_state_folder_with_a_missing_field_is_refused(tmp_path):
    folder = state_folder("routines", tmp_path)
    with contextlib.closing(sqlite3.connect(folder / "state.sqlite")) as db, db:
        (blob,) = db.execute("SELECT state FROM models").fetchone()
        snapshot = RawUnpickler(io.BytesIO(zlib.decompress(blob))).load()
        del parts(snapshot["model"].state, {})["catstream"]["n_drifts"]
        db.execute("UPDATE models SET state = ?", [zlib.compress(pickle.dumps(snapshot))])
    with pytest.raises(StateError, match="n_drifts"), aio.StoredModels(folder) as models:
        models[None]
