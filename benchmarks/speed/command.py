"""`catdrift run` against the River script that a user would write, as whole processes."""

import gzip
import itertools
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from ..common import find, table
from .streams import Stream

COMMAND = [sys.executable, "-m", "river_catdrift"]
FORMATS = {"CSV": "rows.csv", "JSON Lines": "rows.jsonl", "Parquet": "rows.parquet"}
_PEER_ROWS = 100_000
_KDD_SYMBOLS = ("protocol_type", "service", "flag", "land", "logged_in", "is_host_login", "is_guest_login")

_SCRIPT = """
import itertools, sys
from river import cluster, preprocessing, stream
path, k, n_rows, numbers, dropped = sys.argv[1], *map(int, sys.argv[2:4]), *map(str.split, sys.argv[4:])
if numbers:
    model = preprocessing.StandardScaler() | cluster.KMeans(k, seed=0)
else:
    model = preprocessing.OneHotEncoder() | cluster.KMeans(k, seed=0)
rows = stream.iter_csv(path, converters=dict.fromkeys(numbers, float), drop=dropped)
for x, _ in itertools.islice(rows, n_rows):
    model.predict_one(x)
    model.learn_one(x)
"""


def _seconds(*command: object, repeats: int = 1) -> tuple[float, str]:
    """The least CPU time that a process took, and what it printed."""

    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = []
    for _ in range(repeats):
        before = used()
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
        times.append(used() - before)
    return min(times), done.stdout


def _script(path: Path, k: int, n_rows: int, numbers: list[str], dropped: tuple[str, ...] = ()) -> float:
    return _seconds(sys.executable, "-c", _SCRIPT, path, k, n_rows, " ".join(numbers), " ".join(dropped))[0]


def _ours(path: Path, n_rows: int, *options: str) -> float:
    took, output = _seconds(*COMMAND, "run", path, *options)
    if (learned := json.loads(output.splitlines()[-1])["rows"]) != n_rows:
        raise SystemExit(f"catdrift learned {learned:,} of the {n_rows:,} rows of {path.name}")
    return took


def _write_other_formats(frame: pd.DataFrame, folder: Path) -> None:
    frame.to_json(folder / FORMATS["JSON Lines"], orient="records", lines=True)
    frame.to_parquet(folder / FORMATS["Parquet"])


class Files:
    """A stream in each format. `peer` is the script's rate on the CSV, from its start-up and its first rows."""

    def __init__(self, stream: Stream, folder: Path) -> None:
        self.stream, self.folder, path = stream, folder, folder / FORMATS["CSV"]
        folder.mkdir()
        frame = stream.frame.round(4)
        frame.to_csv(path, index=False)
        _write_other_formats(frame, folder)
        n_timed, numbers = min(len(stream), _PEER_ROWS), list(frame) if stream.is_numeric else []
        start_up, took = (_script(path, stream.k, n_rows, numbers) for n_rows in (0, n_timed))
        self.peer = len(stream) / (start_up + (took - start_up) * len(stream) / n_timed)

    def rate(self, method: str, kind: str) -> float:
        told = [f"--set=n_clusters={self.stream.k}"] if method in ("MDDL", "KModes") else []
        path, n_rows = self.folder / FORMATS[kind], len(self.stream)
        return n_rows / _ours(path, n_rows, f"--model={method.lower()}", *told)


def start_up_and_kdd(data: Path | None, n_rows: int) -> None:
    after_river = (
        "import river.cluster, time; start = time.process_time(); "
        "from river_catdrift import cluster, drift; print(time.process_time() - start)"
    )
    imports = min(float(_seconds(sys.executable, "-c", after_river)[1]) for _ in range(3))
    helps = _seconds(*COMMAND, "--help", repeats=3)[0]
    table(
        ["start-up", "seconds"], [["`catdrift --help`", helps], ["importing the models after River", imports]]
    )
    with tempfile.TemporaryDirectory() as folder:
        table(["KDD rows", "model", "the script on CSV, seconds", *FORMATS], _kdd(data, Path(folder), n_rows))


def _kdd(data: Path | None, folder: Path, most: int):
    path = folder / "rows.csv.gz"
    with gzip.open(find(data, "kddcup99_10pct"), "rt") as whole, gzip.open(path, "wt", 6) as part:
        part.writelines(itertools.islice(whole, most + 1))
    frame = pd.read_csv(path)
    _write_other_formats(frame, folder)
    dropped = (*_KDD_SYMBOLS, "class")
    peer = _script(path, 23, len(frame), [name for name in frame if name not in dropped], dropped)
    paths = [path, *(folder / name for name in list(FORMATS.values())[1:])]
    for model, ignored in (("catstream", ()), ("dcstream", _KDD_SYMBOLS)):
        options = "--target=class", f"--model={model}", *(f"--ignore={name}" for name in ignored)
        times = [_ours(each, len(frame), *options) for each in paths]
        yield [f"{len(frame):,}", model, f"{peer:.0f}", *(f"{peer / took:.1f}" for took in times)]
