"""How well CatStream finds the states of real feeds, tables, class-mix streams and KDD Cup 1999."""

from functools import cache

import numpy as np
import pandas as pd
from river import cluster as river_cluster
from river import datasets as river_datasets
from sklearn import datasets as sklearn_datasets
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from river_catdrift import cluster, datasets, evaluate

from .common import FIVE_SETS, arguments, find, load, table

FEEDS = {
    "ordonez_a": "homes/ordonez_a.*",
    "ordonez_b": "homes/ordonez_b.*",
    "kasteren_a": "homes/kasteren_a.*",
    "occupancy": "occupancy/*",
    "iot23_mirai": "iot23_mirai.*",
}
OTHER_FEEDS = {
    "kasteren_c": "homes/kasteren_c.*",
    "adl_a": "../adl_ordonez_a.*",
    "adl_b": "../adl_ordonez_b.*",
    "bgl": "../bgl_2k.*",
    "skab": "skab/*",
}
TABLES = (
    "iris",
    "wine",
    "breast_cancer",
    "anneal",
    "credit_approval",
    "heart_cleveland",
    "horse_colic",
    "penguins",
    "penguin_sizes",
)
OTHER_TABLES = ("adult", "digits", "ImageSegments")
OTHER_SETS = ("Phishing", "SolarFlare", "LED")
TABLE_ROWS = 5000
MOST_VALUES = 150  # a column of text with more is an id or a time, and the peers don't get it


def recordings(data, pattern):
    """Each file's rows and classes."""
    paths = sorted((data / "feeds").glob(pattern)) if data else []
    if not paths:
        raise SystemExit(
            f"Give --data a folder that holds feeds/{pattern}; docs/benchmarks.md lists the data."
        )
    for path in paths:
        rows = pd.read_csv(path).drop(columns="time", errors="ignore")
        yield rows, rows.pop("class").astype(str).replace("?", "unlabelled").to_numpy()


@cache
def whole_table(data, name):
    if name in ("iris", "wine", "breast_cancer", "digits"):
        rows, classes = getattr(sklearn_datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        return rows, classes.astype(str).to_numpy()
    if name == "ImageSegments":
        rows, classes = zip(*river_datasets.ImageSegments())
        return pd.DataFrame(rows), np.array(classes)
    if name == "penguin_sizes":
        rows, classes = whole_table(data, "penguins")
        return rows.filter(regex="_mm|_g"), classes
    return next(recordings(data, f"tables/{name}.*"))


def drawn_table(data, name, seed):
    rows, classes = whole_table(data, name)
    picks = np.random.default_rng(seed).integers(len(rows), size=TABLE_ROWS)
    return rows.iloc[picks].reset_index(drop=True), classes[picks]


@cache
def labelled(data, name):
    if name == "Phishing":
        return list(river_datasets.Phishing())
    if name == "SolarFlare":
        return [(x, x.pop("zurich-class")) for x, _ in river_datasets.SolarFlare()]
    if name == "LED":
        return list(river_datasets.synth.LED(seed=1, noise_percentage=0.1).take(3000))
    return load(data, name)


def scored(classes, labels):
    """Purity, ARI and the number of labels, without the first tenth. A row labelled -1 counts against purity."""
    kept = (np.arange(len(classes)) >= len(classes) // 10) & (classes != "unlabelled")
    classes, labels = classes[kept], np.asarray(labels)[kept]
    shared = pd.crosstab(labels, classes).drop(index=-1, errors="ignore")
    return shared.max(axis=1).sum() / len(classes), adjusted_rand_score(classes, labels), len(shared)


def catstream(rows, classes):
    return scored(classes, cluster.CatStream().predict_learn_many(rows))


def as_numbers(rows):
    """One-hot categories beside standardised numbers, with the mean for a missing one."""
    numbers = rows.select_dtypes("number")
    scaled = ((numbers - numbers.mean()) / numbers.std()).fillna(0)
    words = [name for name in rows if name not in numbers and rows[name].nunique() <= MOST_VALUES]
    others = [pd.get_dummies(rows[name], prefix=name, dtype=float) for name in words]
    return pd.concat([scaled, *others], axis=1)


def n_classes(classes):
    return len(set(classes) - {"unlabelled"})


def river_kmeans(rows, classes):
    """It gets the whole file's scales beforehand, and flags as they are."""
    flags = rows.loc[:, rows.isin([0, 1]).all()]
    records = pd.concat([flags, as_numbers(rows.drop(columns=flags.columns))], axis=1).to_dict("records")

    def labels(halflife, mu, sigma):
        model = river_cluster.KMeans(n_classes(classes), halflife=halflife, mu=mu, sigma=sigma, seed=0)
        for x in records:
            yield model.predict_one(x)
            model.learn_one(x)

    settings = ((0.5, 0, 1), (0.5, 0.3, 0.01), (0.05, 0, 0.1))
    return max((scored(classes, list(labels(*one))) for one in settings), key=lambda score: score[1])


def offline(make):
    return lambda rows, classes: scored(
        classes, make(n_classes(classes), random_state=0).fit_predict(as_numbers(rows))
    )


def feed_scores(data, feeds=FEEDS, method=catstream):
    return [np.mean([method(*one) for one in recordings(data, files)], axis=0) for files in feeds.values()]


def table_scores(data, names=TABLES, method=catstream, n_seeds=3):
    return [
        np.mean([method(*drawn_table(data, name, seed)) for seed in range(n_seeds)], axis=0) for name in names
    ]


def mix_scores(data, names=FIVE_SETS, n_seeds=5, by_group=False):
    def score(name, seed):
        stream = datasets.ClassMix(labelled(data, name), seed=seed)
        if by_group:
            found = evaluate.clustering(stream, cluster.CatStream(), by_group=True)
        else:
            labels = cluster.CatStream().predict_learn_many(stream.frame("pandas", categorical=True))
            found = evaluate.score_labels(stream.classes(), labels)
        return found.purity, found.adjusted_rand, found.clusters_per_class

    return [np.mean([score(name, seed) for seed in range(n_seeds)], axis=0) for name in names]


def kdd_score(data, n_rows=None):
    rows = pd.read_csv(find(data, "kddcup99_10pct"), nrows=n_rows)
    classes = rows.pop("class")
    labels = cluster.CatStream().predict_learn_many(rows)
    found = evaluate.score_labels(classes, labels, window_size=1000, max_class_share=0.95)
    return found.purity, found.overall.adjusted_rand


def line(method, scores):
    cells = ["{:.2f} / {:.2f} / {:.1f}".format(*score) for score in scores]
    return [method, *cells, "{:.3f} / {:.3f} / {:.1f}".format(*np.mean(scores, axis=0))]


def feeds(args):
    methods = {"CatStream": catstream}
    if not args.quick:
        methods["River KMeans, told k, the best of three settings for each file"] = river_kmeans
    for some in (FEEDS, OTHER_FEEDS):
        table(
            ["Purity / ARI / labels", *some, "mean"],
            (line(name, feed_scores(args.data, some, method)) for name, method in methods.items()),
        )


def tables(args):
    methods = {"CatStream": catstream}
    if not args.quick:
        methods["KMeans, offline, told k"] = offline(KMeans)
        methods["GaussianMixture, offline, told k"] = offline(GaussianMixture)
    n_seeds = 1 if args.quick else 3
    for names in (TABLES, OTHER_TABLES):
        table(
            ["Purity / ARI / labels", *names, "mean"],
            (line(name, table_scores(args.data, names, method, n_seeds)) for name, method in methods.items()),
        )


def mixes(args):
    n_seeds = 1 if args.quick else 5
    for names in (FIVE_SETS, OTHER_SETS):
        table(
            ["Purity / ARI / clusters per class", *names, "mean"],
            (
                line(method, mix_scores(args.data, names, n_seeds, by_group))
                for method, by_group in (("CatStream", False), ("CatStream, by groups", True))
            ),
        )


def kdd(args):
    score = kdd_score(args.data, 60_000 if args.quick else None)
    table(["KDD Cup 1999", "purity of mixed windows", "whole-stream ARI"], [["CatStream", *score]])


if __name__ == "__main__":
    SECTIONS = {"feeds": feeds, "tables": tables, "mixes": mixes, "kdd": kdd}
    ARGS = arguments(__doc__, SECTIONS)
    for section in ARGS.only or SECTIONS:
        SECTIONS[section](ARGS)
