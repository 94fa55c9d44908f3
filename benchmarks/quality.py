"""How well CatStream clusters, with default arguments, beside its peers."""

import numpy as np
import pandas as pd
from river import cluster as river_cluster
from river import preprocessing

from river_catdrift import cluster, datasets, evaluate

from . import peers
from .common import FIVE_SETS, OTHER_SETS, arguments, find, labelled, table


def seeds(full):
    return range(1 if ARGS.quick else full)


def clustering(names):
    def as_strings(stream):
        return [({name: str(value) for name, value in x.items()}, y) for x, y in stream]

    methods = {
        "CatStream": lambda stream, k: evaluate.clustering(stream, cluster.CatStream()),
        "CatStream, by groups": lambda stream, k: evaluate.clustering(
            stream, cluster.CatStream(), by_group=True
        ),
        "MDDL, told k": lambda stream, k: evaluate.clustering(stream, cluster.MDDL(k, seed=0)),
        "KModes, told k": lambda stream, k: evaluate.clustering(stream, cluster.KModes(k, seed=0)),
        "OneHotEncoder and KMeans, told k, the best of three settings": lambda stream, k: max(
            (
                evaluate.clustering(as_strings(stream), peers.one_hot_kmeans(k, halflife, mu))
                for halflife, mu in ((0.5, 0.5), (0.2, 0.3), (0.05, 0.3))
            ),
            key=lambda score: score.adjusted_rand,
        ),
    }
    for method, score in methods.items():
        cells = []
        for name in names:
            streams = [
                datasets.ClassMix(labelled(ARGS.data, name), seed=seed)
                for seed in seeds(10 if "Cat" in method else 3)
            ]
            scores = [score(stream, len(set(stream.classes()))) for stream in streams]
            cells.append(np.mean([(s.purity, s.adjusted_rand, s.clusters_per_class) for s in scores], axis=0))
        yield [
            method,
            *("{:.2f} / {:.2f} / {:.1f}".format(*cell) for cell in cells),
            "{:.3f} / {:.3f} / {:.2f}".format(*np.mean(cells, axis=0)),
        ]


def kdd():
    rows = pd.read_csv(find(ARGS.data, "kddcup99_10pct"), nrows=60_000 if ARGS.quick else None)
    classes = rows.pop("class")

    def scored(labels):
        score = evaluate.score_labels(classes, labels, window_size=1000, max_class_share=0.95)
        return score.purity, score.overall.adjusted_rand

    def kmeans_labels(halflife, sigma):
        model = preprocessing.StandardScaler() | river_cluster.KMeans(
            23, halflife=halflife, sigma=sigma, seed=0
        )
        flags = ["land", "logged_in", "is_host_login", "is_guest_login"]
        numbers = rows.select_dtypes("number").drop(columns=flags)
        for values in numbers.itertuples(index=False):
            x = dict(zip(numbers.columns, values))
            yield model.predict_one(x)
            model.learn_one(x)

    yield "CatStream, all 41 attributes", *scored(cluster.CatStream().predict_learn_many(rows))
    best = np.max([scored(list(kmeans_labels(*pair))) for pair in ((0.5, 1), (0.05, 0.1))], axis=0)
    yield "StandardScaler and KMeans(23), the better of two settings for each figure", *best.tolist()


if __name__ == "__main__":
    ARGS = arguments(__doc__)
    for sets in (FIVE_SETS, OTHER_SETS):
        table(["Purity / ARI / clusters per class", *sets, "mean"], clustering(sets))
    table(["KDD Cup 1999", "purity of mixed windows", "whole-stream ARI"], kdd())
