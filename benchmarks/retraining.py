"""What `RetrainOnDrift` and `AddCluster` do to a classifier's accuracy on real streams."""

import numpy as np
import pandas as pd
from river import compose as river_compose
from river import datasets, linear_model, preprocessing, tree
from river.drift import DriftRetrainingClassifier

from river_catdrift import compose

from .common import arguments, find, labelled, table
from .outliers import rows_of
from .states import MOST_VALUES, recordings

TUNING = ("elec2", "occupancy/*", "homes/ordonez_a", "iot23_mirai", "Phishing, rule reversed")
HELD_OUT = ("homes/ordonez_b", "homes/kasteren_a", "skab/valve1_*", "steel_plant_meter", "kdd", "mushroom")
HELD_OUT += ("Shuttle", "mushroom, rule reversed")


def stream(data, name):
    if name.endswith("rule reversed"):
        # Real rows and a made-up drift: the last quarter comes from a new site, where the classes are swapped.
        pairs = labelled(data, name.partition(",")[0])
        picks, last = np.random.default_rng(0).integers(len(pairs), size=8000), pairs[-1][1]
        return [
            (x | {"site": "old" if row < 6000 else "new"}, (y == last) == (row < 6000))
            for row, (x, y) in enumerate(pairs[pick] for pick in picks)
        ]
    if name in ("mushroom", "Shuttle"):
        return labelled(data, name) if name == "mushroom" else list(datasets.Shuttle())
    if name == "kdd":
        rows = pd.read_csv(find(data, "kddcup99_10pct"))[::25]
        classes = rows.pop("class") == "normal"
    else:
        parts = list(recordings(data, name if "*" in name else f"{name}.*"))
        rows, classes = pd.concat([rows for rows, _ in parts]), np.concatenate([some for _, some in parts])
        classes = rows.pop("Load_Type") if name == "steel_plant_meter" else classes
    ids = [name for name in rows.select_dtypes(exclude="number") if rows[name].nunique() > MOST_VALUES]
    return list(zip(rows_of(rows.drop(columns=ids)), np.asarray(classes).tolist()))


def models(pairs):
    """The stream with classes that all three take, and a maker of each."""
    classes = sorted({y for _, y in pairs})
    pairs = [(x, y == classes[0]) for x, y in pairs] if len(classes) == 2 else pairs

    def encoded(model):
        words = river_compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
        return (words + (river_compose.SelectType(int, float) | preprocessing.StandardScaler())) | model

    def hoeffding():
        return tree.HoeffdingTreeClassifier(nominal_attributes=nominal)

    nominal = ["cluster", *sorted({name for x, _ in pairs for name in x if isinstance(x[name], str)})]
    linear = linear_model.LogisticRegression if len(classes) == 2 else linear_model.SoftmaxRegression
    return pairs, {
        "linear": lambda: encoded(linear()),
        "tree": hoeffding,
        "tree that retrains on errors": lambda: DriftRetrainingClassifier(hoeffding()),
    }


def accuracy(pairs, model, onsets=()):
    """In points. At each row in `onsets`, the model gives way to one that has learned the rows since that onset."""
    n_right = 0
    for row, (x, y) in enumerate(pairs):
        n_right += model.predict_one(x) == y
        model.learn_one(x, y)
        if row in onsets:
            model = model.clone()
            for pair in pairs[max(onsets[row], row - 1000) : row + 1]:
                model.learn_one(*pair)
    return 100 * n_right / len(pairs)


def watched(pairs):
    """Each drift's onset by its row, and the stream with each row's cluster as `AddCluster` gives it."""
    step, onsets, with_clusters = compose.AddCluster(), {}, []
    for row, (x, y) in enumerate(pairs):
        with_clusters.append((x | {"cluster": str(step.transform_one(x)["cluster"])}, y))
        step.learn_one(x)
        if step.model.drift_detected:
            onsets[row] = step.model.drifts[-1].onset
    return onsets, with_clusters


def lines(data, names, n_rows):
    for name in names:
        pairs, makers = models(stream(data, name)[:n_rows])
        onsets, with_clusters = watched(pairs)
        for kind, make in makers.items():
            plain, retraining = accuracy(pairs, make()), compose.RetrainOnDrift(make())
            others = (
                accuracy(pairs, retraining),
                accuracy(pairs, make(), onsets),
                accuracy(with_clusters, make()),
            )
            gains = (f"{other - plain:+.2f}" for other in others)
            yield name, kind, f"{plain:.2f}", *gains, len(onsets), retraining.n_retrains


def main():
    sections = {"tuning": TUNING, "held-out": HELD_OUT}
    options = arguments(__doc__, sections, n_rows=50_000)
    header = ["model", "plain", "RetrainOnDrift", "swapping at once", "AddCluster", "drifts", "swaps"]
    for section in options.only or sections:
        table(
            [section, *header], lines(options.data, sections[section], 500 if options.quick else options.rows)
        )


if __name__ == "__main__":
    main()
