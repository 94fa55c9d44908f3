"""How well outlier scores tell a rare foreign class from the rest, beside HalfSpaceTrees."""

import numpy as np
import pandas as pd
from river import anomaly as river_anomaly
from river import compose, datasets, preprocessing
from sklearn.metrics import roc_auc_score

from river_catdrift import anomaly

from .common import arguments, find, labelled, table
from .states import recordings, whole_table

TUNING = (
    *("Shuttle", "breast_cancer", "wine", "iris", "ImageSegments", "digits"),
    *("mushroom", "dermatology", "zoo", "soybean_small", "dna", "Phishing"),
    *("penguins", "credit_approval", "anneal", "heart_cleveland", "kdd"),
)
# These are large enough to draw no row twice, which would let a method know the ordinary rows by heart.
HELD_OUT = ("Bananas", "elec2", "occupancy", "LED", "kasteren_a", "adult", "iot23_mirai")
CATEGORICAL = ("mushroom", "dermatology", "zoo", "soybean_small", "dna", "Phishing", "LED")
FEEDS = {
    "elec2": "elec2.*",
    "occupancy": "occupancy/datatraining.*",
    "kasteren_a": "homes/kasteren_a.*",
    "iot23_mirai": "iot23_mirai.*",
}
FOREIGN, N_CLASSES, WARM_UP = 0.03, 3, 500
# Trees, height and window. The first is River's default.
FORESTS = ((10, 8, 250), (25, 8, 500), (25, 5, 250))


def rows_of(frame):
    return [{name: value for name, value in x.items() if pd.notna(value)} for x in frame.to_dict("records")]


def rows_and_classes(data, name):
    if name in CATEGORICAL:
        return zip(*labelled(data, name))
    if name == "Bananas":
        return zip(*datasets.Bananas())
    if name == "kdd":
        frame = pd.read_csv(find(data, "kddcup99_10pct")).sample(20_000, random_state=0)
        return rows_of(frame.drop(columns="class")), frame["class"]
    frame, classes = next(recordings(data, FEEDS[name])) if name in FEEDS else whole_table(data, name)
    return rows_of(frame), classes


def streams(data, name, n_rows):
    """Rows, and whether each is foreign. Each of a set's largest classes is the foreign one in turn."""
    if name == "Shuttle":
        yield tuple(map(np.array, zip(*datasets.Shuttle().take(2 * n_rows))))
        return
    rows, classes = map(np.array, rows_and_classes(data, name))
    for seed, foreign in enumerate(pd.Series(classes).value_counts().index[:N_CLASSES]):
        rng, pools = (
            np.random.default_rng(seed),
            [np.flatnonzero((classes == foreign) == it) for it in (1, 0)],
        )
        is_foreign = rng.random(n_rows) < FOREIGN
        if name in TUNING:
            picks = np.where(is_foreign, *(rng.choice(pool, n_rows) for pool in pools))
        else:
            is_foreign = is_foreign[: len(pools[1])]
            picks = rng.permutation(pools[1])[: len(is_foreign)]
            picks[is_foreign] = rng.choice(pools[0], is_foreign.sum(), replace=False)
        yield rows[picks], is_foreign


def half_space_trees(rows, n_trees, height, window_size):
    """The trees split only on the keys of their first row, so it gets numbers in [0, 1] for every key there is."""
    frame = pd.DataFrame(list(rows))
    numbers = frame.select_dtypes("number")
    words = (
        pd.get_dummies(frame.drop(columns=numbers.columns), dtype=float)
        if numbers.shape != frame.shape
        else None
    )
    forest = river_anomaly.HalfSpaceTrees(n_trees, height, window_size, seed=1)
    prepared = pd.concat([numbers.fillna(numbers.mean()), words], axis=1).to_dict("records")
    return prepared, compose.Pipeline(preprocessing.MinMaxScaler(), forest)


def scores(rows, model):
    """Each row's score before it is learned."""
    found = []
    for x in rows:
        found.append(model.score_one(x))
        model.learn_one(x)
    return found


def aucs(data, name, n_rows):
    """Our ROC AUC, that of the default forest and that of the best one."""
    runs = []
    for rows, is_foreign in streams(data, name, n_rows):
        rivals = [(rows, anomaly.CatAnomaly()), *(half_space_trees(rows, *forest) for forest in FORESTS)]
        runs.append([roc_auc_score(is_foreign[WARM_UP:], scores(*rival)[WARM_UP:]) for rival in rivals])
    ours, *forests = np.mean(runs, axis=0)
    return ours, forests[0], max(forests)


def lines(data, names, n_rows):
    found = []
    for name in names:
        found.append(aucs(data, name, n_rows))
        yield name, *found[-1]
    means = np.mean(found, axis=0)
    yield "mean", *means
    yield "our shortfall from 1, over theirs", "", *(1 - means[0]) / (1 - means[1:])


def main():
    sections = {"tuning": TUNING, "held-out": HELD_OUT}
    options = arguments(__doc__, sections, n_rows=5000)
    for section in options.only or sections:
        names = sections[section][: 2 if options.quick else None]
        found = lines(options.data, names, 1000 if options.quick else options.rows)
        table([section, "CatAnomaly", "HalfSpaceTrees", "its best of three"], found)


if __name__ == "__main__":
    main()
