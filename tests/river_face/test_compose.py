import contextlib
import pickle
import random

import pandas as pd
import polars as pl
import pytest
import river.api as river
from river import base, linear_model, naive_bayes, optim, preprocessing
from river.checks import check_estimator
from river.compose import Discard, Select, learn_during_predict
from river.datasets import Phishing

from river_catdrift import cluster, compose, datasets, drift, metrics
from river_catdrift.core.errors import RowError

# The colours change at row 200, and the windows of 50 notice at row 249.
ROWS = [{"colour": c, "n": 1} for c in ["red", "green"] * 100 + ["blue", "pink"] * 100]
NUMBERS = list(range(len(ROWS)))


def mddl(kind=cluster.MDDL):
    return kind(n_clusters=2, window_size=50, seed=1)


def cdd():
    return mddl(drift.CDD)


class Recorder(base.Estimator):
    """It takes targets but is no classifier or regressor, so at a drift it is replaced at once."""

    def __init__(self):
        self.rows, self.targets, self.weights = [], [], []

    def learn_one(self, x, y, w=1):
        self.rows.append(x)
        self.targets.append(y)
        self.weights.append(w)

    def learn_many(self, X, y, w=None):
        self.rows += X.to_dicts() if isinstance(X, pl.DataFrame) else X.to_dict("records")
        self.targets += list(y)
        self.weights += [] if w is None else list(w)

    def predict_one(self, x):
        return x

    def predict_many(self, X):
        return X


def batches(library, size):
    for start in range(0, len(ROWS), size):
        X, y = library.DataFrame(ROWS[start : start + size]), library.Series(NUMBERS[start : start + size])
        if library is pd:
            X.index = y.index = [f"row {n}" for n in reversed(y)]
        yield X, y


@pytest.mark.parametrize("mode", [contextlib.nullcontext, learn_during_predict])
@pytest.mark.parametrize("make", [cdd, mddl])
def test_watch_sees_each_row_once_and_changes_none(mode, make):
    watch = compose.Watch(make())
    model, alarms = watch | Recorder(), []
    with mode():
        for row, x in enumerate(ROWS):
            assert model.predict_one(x) == x
            model.learn_one(x, row)
            alarms += [row] * watch.drift_detected
    assert (watch.detector.n_rows, alarms, [d.row for d in watch.drifts]) == (400, [249], [249])
    assert model[-1].rows == ROWS


@pytest.mark.parametrize("library", [pd, pl])
def test_watch_takes_frames(library):
    model = compose.Watch(cdd()) | Recorder()
    for X, y in batches(library, 70):
        assert model.predict_many(X) is X
        model.learn_many(X, y)
    assert (model[0].detector.n_rows, [d.row for d in model[0].drifts], model[-1].rows) == (400, [249], ROWS)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, learn_during_predict])
@pytest.mark.parametrize("place", [lambda step: step, lambda step: Select("n") + step])
def test_a_training_rows_cluster_is_the_one_that_it_got_at_prediction_time(mode, place):
    twin = mddl()
    model, predicted = place(compose.AddCluster(mddl())) | Recorder(), []
    with mode():
        for x in ROWS:
            predicted.append(model.predict_one(x))
            model.learn_one(x, 0)
    assert model[-1].rows == predicted
    assert [x["cluster"] for x in predicted] == twin.predict_learn_many(ROWS).tolist()
    assert compose.find_model(model).n_rows == 400
    assert not any("cluster" in x for x in ROWS)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_training_frames_clusters_are_those_that_it_got_at_prediction_time(library):
    model, twin, expected = compose.AddCluster(mddl(), name="state") | Recorder(), mddl(), []
    for X, y in batches(library, 70):
        labels = list(twin.predict_many(X))
        transformed = model.predict_many(X)
        assert list(transformed["state"]) == labels
        assert library is pl or transformed.index.equals(X.index)
        model.learn_many(X, y)
        twin.learn_many(X)
        expected += labels
        assert list(X.columns) == ["colour", "n"]
    assert [x["state"] for x in model[-1].rows] == expected
    assert model[0].model.n_rows == 400


def test_add_cluster_takes_lists_and_columns_and_overwrites_nothing():
    step = compose.AddCluster(mddl())
    assert step.transform_many([{"a": 1}]) == [{"a": 1, "cluster": -1}]
    assert list(step.transform_many({"a": [1]})["cluster"]) == [-1]
    for batch in ([{"cluster": 1}], {"cluster": [1]}, pd.DataFrame({"cluster": [1]})):
        with pytest.raises(RowError, match="another name"):
            step.transform_many(batch)
    with pytest.raises(RowError, match="another name"):
        (step | Recorder()).learn_one({"cluster": "eu-west"}, 0)
    assert step.model.n_rows == 0


def test_add_cluster_holds_rivers_clusterers_too():
    kmeans = preprocessing.OneHotEncoder() | river.cluster.KMeans(n_clusters=2, seed=1)
    step = compose.AddCluster(kmeans)
    step.learn_one(ROWS[0])
    assert step.transform_one(ROWS[0]) == {**ROWS[0], "cluster": kmeans.predict_one(ROWS[0])}


@pytest.mark.parametrize(("memory", "first"), [(1000, 200), (10, 239), (0, 249)])
def test_a_fresh_model_learns_each_row_since_the_onset_once(memory, first):
    model, row = compose.RetrainOnDrift(Recorder(), cdd(), memory=memory), {}
    for number, x in enumerate(ROWS):
        row.update(x)
        model.learn_one(row, number, w=2 * number, meant_for_another_step=True)
        assert model.drift_detected == (number == 249)
    assert (model.n_retrains, model.detector.n_rows) == (1, 400)
    assert model.model.targets == NUMBERS[first:]
    assert model.model.weights == [2 * number for number in NUMBERS[first:]]
    assert model.model.rows[: 250 - first] == ROWS[first:250]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("size", [7, 50, 120, 400])
def test_a_fresh_model_learns_frames_from_the_onset(library, size):
    model = compose.RetrainOnDrift(Recorder(), cdd())
    for X, y in batches(library, size):
        model.learn_many(X, y, w=y * 2)
    assert (model.model.rows, model.model.targets) == (ROWS[200:], NUMBERS[200:])
    assert model.model.weights == [2 * number for number in NUMBERS[200:]]


def test_the_rows_kept_for_retraining_are_bounded():
    def size(n_rows):
        model = compose.RetrainOnDrift(river.dummy.PriorClassifier(), cdd(), memory=20)
        for _ in range(n_rows):
            model.learn_one(ROWS[0], True)
        return len(pickle.dumps(model)) - len(pickle.dumps(model.detector))

    assert size(3000) < 1.2 * size(300)


def test_a_refused_row_or_batch_is_learned_by_nothing():
    model = compose.RetrainOnDrift(Recorder(), cdd())
    with pytest.raises(RowError):
        model.learn_one({"colour": object()}, 0)
    with pytest.raises(ValueError, match="400 rows, and y has 1"):
        model.learn_many(pd.DataFrame(ROWS), pd.Series([1]))
    assert (model.model.rows, model.detector.n_rows) == ([], 0)
    model = compose.RetrainOnDrift(river.dummy.PriorClassifier(), cdd())
    with pytest.raises(AttributeError, match="learn_one"):
        model.learn_many(pd.DataFrame(ROWS), pd.Series(NUMBERS))
    assert model.detector.n_rows == 0


def logistic():
    return preprocessing.OneHotEncoder() | linear_model.LogisticRegression()


MODELS = {
    "watch": (lambda: compose.Watch(cdd()) | logistic(), river.metrics.Accuracy),
    "add": (lambda: compose.AddCluster(mddl()) | logistic(), river.metrics.Accuracy),
    "add, unsupervised": (lambda: compose.AddCluster(mddl()) | cluster.KModes(2, seed=1), metrics.Purity),
    "classifier": (lambda: compose.RetrainOnDrift(naive_bayes.GaussianNB(), cdd()), river.metrics.Accuracy),
    "pipeline": (lambda: compose.RetrainOnDrift(logistic(), cdd()), river.metrics.ROCAUC),
    "last step": (lambda: Discard("https") | compose.RetrainOnDrift(logistic(), cdd()), river.metrics.F1),
    "regressor": (lambda: compose.RetrainOnDrift(linear_model.LinearRegression(), cdd()), river.metrics.RMSE),
    "clusterer": (lambda: compose.RetrainOnDrift(cluster.KModes(2, seed=1), cdd()), metrics.Purity),
    "transformer": (
        lambda: compose.RetrainOnDrift(preprocessing.StandardScaler(), cdd()) | naive_bayes.GaussianNB(),
        river.metrics.Accuracy,
    ),
}
EXAMPLES = list(datasets.ClassMix(Phishing(), n_concepts=4, concept_size=150, seed=1))


@pytest.mark.parametrize("name", MODELS)
def test_progressive_val_score_pickle_and_clone(name):
    make, metric = MODELS[name]

    def score(model, examples):
        return river.evaluate.progressive_val_score(examples, model, metric()).get()

    model = make()
    first_half = score(model, EXAMPLES[:320])
    assert first_half > 0.3
    twins = [pickle.loads(pickle.dumps(model)), model.clone(include_attributes=True)]
    assert score(model.clone(), EXAMPLES[:320]) == first_half
    assert {score(twin, EXAMPLES[320:]) for twin in twins} == {score(model, EXAMPLES[320:])}
    assert repr(model.clone()) == repr(make())
    assert compose.find_model(model).n_rows == 600
    assert model._repr_html_()


def test_a_wrapped_anomaly_detector_scores():
    model = compose.RetrainOnDrift(river.anomaly.HalfSpaceTrees(n_trees=2, window_size=20, seed=1), cdd())
    for x, _ in EXAMPLES[:40]:
        model.learn_one(x)
    assert isinstance(model, base.AnomalyDetector)
    assert model.score_one(x) == model.model.score_one(x) > 0


def signals(site, n_rows, is_reversed=False):
    return [({"site": site, "signal": f"{n % 2}"}, n % 2 == is_reversed) for n in range(n_rows)]


REVERSED = signals("old", 1000) + signals("new", 500, is_reversed=True)


def accuracy(pairs, model):
    return river.evaluate.progressive_val_score(pairs, model, river.metrics.Accuracy()).get()


def test_retraining_helps_where_the_rule_changes_with_the_inputs():
    assert (
        accuracy(REVERSED, compose.RetrainOnDrift(logistic(), cdd())) > accuracy(REVERSED, logistic()) + 0.05
    )


def test_a_model_that_is_still_right_stays_and_its_rival_is_dropped():
    first, pairs = logistic(), signals("old", 500) + signals("new", 2200)
    model = compose.RetrainOnDrift(first, cdd(), memory=0)
    assert accuracy(pairs, model) == accuracy(pairs, logistic())
    assert model.drifts and model.model is first and model.n_retrains == 0
    assert pickle.dumps(model).count(b"Rival") == 0


def test_the_first_model_comes_back_when_it_is_better_again():
    first = river.dummy.PriorClassifier()
    model, in_use = compose.RetrainOnDrift(first, cdd()), []
    for site, y, n_rows in [("old", "pass", 1000), ("new", "fail", 200), ("new", "pass", 30)]:
        for x, _ in signals(site, n_rows):
            model.learn_one(x, y)
        in_use.append((model.model is first, model.predict_one(x)))
    assert in_use == [(True, "pass"), (False, "fail"), (True, "pass")]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_regressor_is_judged_on_frames(library):
    model, rng = compose.RetrainOnDrift(linear_model.LinearRegression(optim.SGD(0.05))), random.Random(0)
    model.mutate({"detector": cdd()})
    for site, slope in [(0, 50)] * 40 + [(1, -5)] * 6:
        loads = [float(rng.random() < 0.5) for _ in range(50)]
        X = library.DataFrame({"site": [float(site)] * 50, "load": loads})
        model.learn_many(
            X, library.Series("y", [slope * x for x in loads]) if library is pl else X["load"] * slope
        )
    assert model.n_retrains >= 1 and abs(model.predict_one({"site": 1, "load": 1})) < 5


def test_retraining_does_not_hurt_on_electricity_prices(data_file):
    rows = pd.read_csv(data_file("feeds/elec2.csv.gz"), nrows=20_000)
    pairs = list(zip(rows.drop(columns="class").to_dict("records"), rows["class"] == 1))
    plain = preprocessing.StandardScaler() | linear_model.LogisticRegression()
    model = compose.RetrainOnDrift(plain.clone())
    assert accuracy(pairs, model) > accuracy(pairs, plain) - 0.005 and model.drifts


@pytest.mark.parametrize(
    ("make", "held"),
    [
        (lambda: compose.Watch(cdd()), "detector"),
        (lambda: compose.AddCluster(mddl()), "model"),
        (lambda: compose.RetrainOnDrift(Recorder(), cdd()), "detector"),
    ],
)
def test_mutate_reaches_the_held_model(make, held):
    step = make()
    model = river.compose.Pipeline(step)
    name = type(step).__name__
    with pytest.raises(ValueError, match="outlier_threshold"):
        model.mutate({name: {held: {"outlier_threshold": 7}}})
    with pytest.raises(ValueError, match=held):
        model.mutate({name: {held: "nonsense"}})
    with pytest.raises(ValueError, match="not a mutable attribute"):
        model.mutate({name: {"nonsense": 1}})
    model.mutate({name: {held: {"outlier_threshold": 1.0}}})
    for x in ROWS:
        model.learn_one(x, 0)
    assert {d.kind for d in getattr(step, held).drifts} == {"shares"}
    assert getattr(step.clone({held: mddl()}), held).outlier_threshold == 0.1


def test_a_mutation_of_the_wrapped_model_outlives_retraining():
    model = compose.RetrainOnDrift(logistic(), cdd())
    model.mutate({"model": {"LogisticRegression": {"l2": 0.001}}})
    for row, (x, y) in enumerate(REVERSED):
        model.learn_one(x, y)
        if row == 1050:  # a fresh model is on trial
            assert (len(model.drifts), model.n_retrains) == (1, 0)
            model.mutate({"model": {"LogisticRegression": {"intercept_lr": optim.schedulers.Constant(0)}}})
    assert (model.n_retrains, model.model["LogisticRegression"].l2) == (1, 0.001)
    assert model.model["LogisticRegression"].intercept_lr.learning_rate == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: compose.Watch(river.drift.ADWIN()), "takes one number"),
        (lambda: compose.Watch(drift.CDD), "must be a drift detector"),
        (lambda: compose.AddCluster(cdd()), "must be a clusterer"),
        (lambda: compose.RetrainOnDrift(cdd(), Recorder()), "model must be"),
        (lambda: compose.RetrainOnDrift(Recorder(), cdd(), memory=-1), "memory"),
        (lambda: compose.RetrainOnDrift(*[mddl()] * 2), "twice"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    "make", [compose.Watch, compose.AddCluster, lambda: compose.RetrainOnDrift(naive_bayes.GaussianNB())]
)
def test_rivers_own_checks_with_the_default_models(make):
    check_estimator(make())


def test_find_model():
    model = mddl()
    assert compose.find_model(model) is model
    assert compose.find_model(compose.Watch(cdd()) | model) is model
    assert compose.find_model(compose.AddCluster(model) | Recorder()) is model
    assert compose.find_model(compose.RetrainOnDrift(mddl(), model)) is model
    assert compose.find_model(logistic()) is None
