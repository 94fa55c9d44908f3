"""Write the samples of format 1, and the facts that they must hold. They are never written by a later version.

Copy this folder into a checkout of commit 5418279, and run `python -m tests.samples.write` there.
"""

import asyncio
import contextlib
import gzip
import json
import pickle
import sqlite3
import tempfile
from pathlib import Path

import pandas as pd
from river import compose as river_compose
from river import dummy

from river_catdrift import aio, cluster, compose, drift, metrics
from river_catdrift.core.state import FORMAT
from river_catdrift.io.store import FILE

from .facts import facts, labels, learn, own, score
from .streams import ROWS_A_DAY, rows

FOLDER = Path(__file__).parent / "format1"
N_PROBES = 100


def models():
    """Each sample's name, estimator, stream and number of rows. 2,605 leaves some rows waiting in every model."""
    types = {"note": "ignore", "link": "number", "lamp.level": "category"}
    windows = {"window_size": 400, "seed": 1}
    yield "catstream", cluster.CatStream(), "categorical", 2560
    yield "catstream_waiting", cluster.CatStream(), "categorical", 2605
    yield "catstream_blank", cluster.CatStream(), "sticky", 0
    yield "catstream_warming_up", cluster.CatStream(), "sticky", 20
    yield "catstream_young", cluster.CatStream(), "sticky", 150
    yield "catstream_sticky", cluster.CatStream(), "sticky", 2605
    yield "catstream_mixed", cluster.CatStream(1_000_000, types), "mixed", 2605
    yield "catdrift", drift.CatDrift(), "categorical", 2605
    yield "catdrift_numbers", drift.CatDrift(), "numbers", 2605
    yield "mddl", cluster.MDDL(4, outlier_threshold=0.3, **windows), "categorical", 2605
    yield "cdd", drift.CDD(4, outlier_threshold=0.3, **windows), "categorical", 2605
    yield "kmodes", cluster.KModes(4, **windows), "categorical", 2605
    yield "dcstream", cluster.DCSTREAM(**windows), "numbers", 2605
    yield "add_cluster", compose.AddCluster(), "sticky", 605
    yield "watch", compose.Watch(), "sticky", 605
    yield (
        "retrain_classifier",
        compose.RetrainOnDrift(dummy.PriorClassifier(), memory=50),
        "categorical",
        2605,
    )
    yield "retrain_clusterer", compose.RetrainOnDrift(cluster.CatStream(), memory=50), "sticky", 605
    yield "pipeline", river_compose.Discard("unused") | cluster.CatStream(), "sticky", 605


def save(name, data):
    (FOLDER / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))


def write_model(name, estimator, stream, n_rows):
    learn(estimator, rows(stream, 0, n_rows))
    save(f"{name}.pickle", pickle.dumps(estimator, 5))
    found = labels(estimator, rows(stream, n_rows, n_rows + N_PROBES))
    return {"stream": stream, "facts": facts(compose.find_model(estimator)), "labels": found}


def write_metric(metric):
    before = score(metric, rows("categorical", 0, 1200))
    save(f"{type(metric).__name__}.pickle", pickle.dumps(metric, 5))
    return [before, score(metric, rows("categorical", 1200, 2000))]


async def write_store(name, stream, n_rows, n_journalled, **options):
    """The last `n_journalled` rows, half of them as a frame, are left in the journal as a crash would leave them."""

    def copy():
        target = Path(folder, "copy")
        with contextlib.closing(sqlite3.connect(Path(folder, FILE))) as live:
            live.execute("VACUUM INTO ?", [str(target)])
        save(f"{name}.sqlite", target.read_bytes())

    learned, probes = rows(stream, 0, n_rows), rows(stream, n_rows, n_rows + 2 * N_PROBES)
    with tempfile.TemporaryDirectory() as folder:
        async with aio.Processor(cluster.CatStream(), state=folder, **options) as processor:
            async for _ in processor.run(learned[: n_rows - n_journalled]):
                pass
            if n_journalled:
                tail, half = learned[-n_journalled:], n_journalled // 2
                async for event in processor.run([*tail[:half], pd.DataFrame(tail[half:]), "no row"]):
                    if event.type == "rejected":
                        copy()
            else:
                copy()
            keys = [
                {"key": key, "facts": facts(model), "labels": labels(model, own(probes, key, options))}
                for key, model in processor.models().items()
            ]
            return {"stream": stream, "options": options, "rows": processor.rows, "keys": keys}


def main():
    if FORMAT != 1:
        raise SystemExit(__doc__)
    FOLDER.mkdir(exist_ok=True)
    scores = metrics.CategoryUtility(), metrics.Purity(), metrics.PairwiseF(), metrics.ClusterScore()
    expected = {
        "models": {sample[0]: write_model(*sample) for sample in models()},
        "metrics": {type(metric).__name__: write_metric(metric) for metric in scores},
        "stores": {
            "routines": asyncio.run(write_store("routines", "office", 21 * ROWS_A_DAY, 0, time="t")),
            "journal": asyncio.run(write_store("journal", "plant", 5210, 410, key="machine", time="t")),
        },
    }
    for kind, samples in expected.items():
        lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(sample)}" for name, sample in samples.items())
        (FOLDER / f"{kind}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
