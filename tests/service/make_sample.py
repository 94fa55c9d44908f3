"""Write the stored sample of the present format: `python tests/service/make_sample.py`.

A released sample is never written again. It is a store as a crash leaves it, with snapshots, a journal
and an undelivered event, and beside it what it must hold.
"""

import asyncio
import contextlib
import json
import random
import shutil
import sqlite3
import tempfile
from pathlib import Path

from river_catdrift import aio, cluster
from river_catdrift.core.state import FORMAT
from river_catdrift.io.store import FILE


def messages(start, end):
    for i in range(start, end):
        rng = random.Random(i)
        mode = rng.choice(["idle", "run"] if i < 900 else ["jam", "run"])
        watts = {"idle": 2, "run": 400, "jam": 900}[mode] * rng.uniform(0.9, 1.1)
        payload = {"mode": mode, "watts": watts, "light": mode[0], "fan": mode != "idle", "t": 1772409600 + i}
        yield ("home/door", rng.choice(["open", "shut"])) if i % 10 == 0 else (f"plant/m{i % 2}", payload)
    yield "plant/m0", b"{broken"


async def main(target):
    with tempfile.TemporaryDirectory() as folder:
        async with aio.Processor(cluster.CatStream(), key="topic:auto", time="t", state=folder) as processor:
            async for _ in processor.run(messages(0, 1400)):
                pass
            async for event in processor.run([*messages(1400, 1500)]):
                if event.type == "rejected":
                    with (
                        contextlib.closing(sqlite3.connect(Path(folder, FILE))) as live,
                        contextlib.closing(sqlite3.connect(target / FILE)) as copy,
                    ):
                        live.backup(copy)
            keys = [
                {
                    "key": key,
                    "rows": m.n_rows,
                    "drifts": [d.row for d in m.drifts],
                    "clusters": list(m.clusters),
                }
                for key, m in processor.models().items()
            ]
            expected = {"rows": processor.rows, "rejected": processor.rejected, "keys": keys}
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    sample = Path(__file__).parent / "samples" / f"format{FORMAT}"
    shutil.rmtree(sample, ignore_errors=True)
    sample.mkdir(parents=True)
    asyncio.run(main(sample))
