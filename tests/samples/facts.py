"""What a stored model must still know when it is opened, and how each kind of sample is used."""

from river_catdrift import compose


def facts(model):
    lineage = model.lineage
    return {
        "rows": model.n_rows,
        "clusters": [[id, model.clusters[id].first_seen] for id in sorted(model.clusters)],
        "n_drifts": model.n_drifts,
        "drifts": [[drift.row, drift.onset, drift.kind] for drift in model.drifts],
        "lineage": [[event.type, event.row, event.cluster] for event in lineage.events],
        # Only the first, since a journal's rows are cut into windows by whichever version replays them.
        "windows": [[w.start, w.end, sum(w.sizes.values())] for w in lineage.windows][:10],
        "set_aside": sorted(getattr(model, "set_aside", ())),
    }


def learn(estimator, rows):
    for x in rows:
        if hasattr(estimator, "update"):
            estimator.update(x)
        elif estimator._supervised:
            estimator.learn_one(x, x.get("a0"))
        else:
            estimator.learn_one(x)


def labels(estimator, rows):
    """The rows' clusters, by the clusterer that the estimator is or holds. A detector has none."""
    model = getattr(estimator, "model", None)
    model = model if hasattr(model, "clusters") else compose.find_model(estimator)
    return [model.predict_one(x) for x in rows] if hasattr(model, "predict_one") else []


def score(metric, rows):
    """Update a metric, taking one attribute for the class and the length of another for the cluster."""
    for x in rows:
        y, label = x["a0"], len(x["a1"])
        if hasattr(metric, "update_many"):
            metric.update_many([y], [label])
        else:
            metric.update(x if type(metric).__name__ == "CategoryUtility" else y, label)
    return metric.purity if hasattr(metric, "update_many") else metric.get()


def own(rows, key, options):
    """A key's rows, as a processor with these options hands them to its model."""
    mine = [x for x in rows if x.get(options.get("key")) == key]
    return [{name: value for name, value in x.items() if name not in options.values()} for x in mine]
