import csv
import gzip
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

DATA = os.environ.get("CATDRIFT_DATA")


def pytest_sessionstart(session):
    """Compile the default method once, so that no test's clock runs meanwhile."""
    if not hasattr(session.config, "workerinput"):
        from river_catdrift import cluster

        model, rows = (
            cluster.CatStream(),
            [{"on": n % 2, "level": n * 7 % 31, "leak": n > 300} for n in range(800)],
        )
        model.learn_one(rows[0])
        model.learn_many(rows)


@pytest.fixture(scope="session")
def data_file():
    """The path of a public data set. The test is skipped where there is none."""

    def find(name):
        if not (DATA and Path(DATA, name).exists()):
            pytest.skip(f"needs {name} in the folder that CATDRIFT_DATA names")
        return Path(DATA, name)

    return find


@pytest.fixture(scope="session")
def labelled(data_file):
    """A public data set as (row, class) pairs."""

    def read(name):
        with (gzip.open if name.endswith(".gz") else open)(data_file(name), "rt") as file:
            rows = [{k: v for k, v in row.items() if v != "?"} for row in csv.DictReader(file)]
        return [(row, row.pop("class", None)) for row in rows]

    return read
