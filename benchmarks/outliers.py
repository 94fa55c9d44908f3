"""How well outlier scores tell a rare foreign class from the rest, and how fast, beside HalfSpaceTrees."""

import numpy as np
import pandas as pd
from river import anomaly as river_anomaly
from river import compose, datasets, preprocessing
from sklearn.metrics import roc_auc_score

from river_catdrift import anomaly

from .common import arguments, cpu_seconds, find, labelled, table
from .states import whole_table

TUNING = ("Shuttle", "breast_cancer", "wine", "mushroom", "dermatology", "zoo", "penguins", "credit_approval")
HELD_OUT = (
    "iris",
    "ImageSegments",
    "digits",
    "soybean_small",
    "dna",
    "Phishing",
    "anneal",
    "heart_cleveland",
    "kdd",
)
CATEGORICAL = ("mushroom", "dermatology", "zoo", "soybean_small", "dna", "Phishing")
FOREIGN, N_CLASSES, WARM_UP = 0.03, 3, 500
# Trees, height and window. The first is River's default.
FORESTS = ((10, 8, 250), (25, 8, 500), (25, 5, 250))


def rows_of(frame):
    return [{name: value for name, value in x.items() if pd.notna(value)} for x in frame.to_dict("records")]


def streams(data, name, n_rows):
    """Rows, and whether each is foreign. Each of a set's largest classes is the foreign one in turn."""
    if name == "Shuttle":
        yield tuple(map(np.array, zip(*datasets.Shuttle().take(2 * n_rows))))
        return
    if name in CATEGORICAL:
        rows, classes = map(np.array, zip(*labelled(data, name)))
    elif name == "kdd":
        frame = pd.read_csv(find(data, "kddcup99_10pct")).sample(20_000, random_state=0)
        classes, rows = frame.pop("class").to_numpy(), np.array(rows_of(frame))
    else:
        frame, classes = whole_table(data, name)
        rows = np.array(rows_of(frame))
    for seed, foreign in enumerate(pd.Series(classes).value_counts().index[:N_CLASSES]):
        rng = np.random.default_rng(seed)
        is_foreign = rng.random(n_rows) < FOREIGN
        own, others = (rng.choice(np.flatnonzero((classes == foreign) == it), n_rows) for it in (True, False))
        yield rows[np.where(is_foreign, own, others)], is_foreign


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


def run(rows, model, is_foreign):
    """The ROC AUC of scoring each row before learning it, and the CPU seconds that this took."""
    scores = []

    def work():
        for x in rows:
            scores.append(model.score_one(x))
            model.learn_one(x)

    seconds = cpu_seconds(work)
    return roc_auc_score(is_foreign[WARM_UP:], scores[WARM_UP:]), seconds


def measured(data, name, n_rows):
    """Our AUC, that of the default forest and of the best one, and our speed over that of each."""
    runs = [
        [run(list(rows), anomaly.CatAnomaly(), is_foreign)]
        + [run(*half_space_trees(rows, *forest), is_foreign) for forest in FORESTS]
        for rows, is_foreign in streams(data, name, n_rows)
    ]
    aucs, seconds = np.mean(runs, axis=0).T
    best = 1 + aucs[1:].argmax()
    return aucs[0], aucs[1], aucs[best], seconds[1] / seconds[0], seconds[best] / seconds[0]


def lines(data, names, n_rows):
    found = []
    for name in names:
        found.append(measured(data, name, n_rows))
        yield name, *found[-1][:3], *(f"{ratio:.1f}x" for ratio in found[-1][3:])
    aucs, speeds = np.mean(found, axis=0)[:3], np.exp(np.log(found).mean(axis=0))[3:]
    yield "mean", *aucs, *(f"{ratio:.1f}x" for ratio in speeds)
    yield "our shortfall from 1, over theirs", "", *(1 - aucs[0]) / (1 - aucs[1:]), "", ""


def main():
    sections = {"tuning": TUNING, "held-out": HELD_OUT}
    options = arguments(__doc__, sections, n_rows=5000)
    rows, is_foreign = next(streams(options.data, "Shuttle", 1000))
    run(list(rows), anomaly.CatAnomaly(), is_foreign)  # compiles
    header = ["CatAnomaly", "HalfSpaceTrees", "its best of three", "speed over the default", "over the best"]
    for section in options.only or sections:
        names = sections[section][: 2 if options.quick else None]
        table([section, *header], lines(options.data, names, 1000 if options.quick else options.rows))


if __name__ == "__main__":
    main()
