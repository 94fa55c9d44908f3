"""Text is the same number, or none, by every route."""

import pytest

from river_catdrift import cluster, io
from river_catdrift.io import payloads

NUMBERS = {"7": 7, "007": 7, "-4.25": -4.25, "1e3": 1000, "1,234.5": 1234.5, "(4.5)": -4.5, "２１．５": 21.5}


def by_each_reader(text, folder):
    (folder / "in.tsv").write_text(f"x\ty\n{text}\t0.5\n")
    [batch] = io.read_batches(folder / "in.tsv")
    return [text, batch["x"].tolist()[0], payloads.decode("x", text.encode(), {})[0]["x"]]


@pytest.mark.parametrize("text", NUMBERS)
def test_a_number(text, tmp_path):
    for value in by_each_reader(text, tmp_path):
        model = cluster.DCSTREAM(seed=0)
        model.learn_many([{"x": value}] * 1000)
        assert model.centers[0]["x"] == pytest.approx(NUMBERS[text])


@pytest.mark.parametrize("text", ["1_000", "0x10", "1.2.3", "12%", "9" * 400])
def test_no_number(text, tmp_path):
    assert by_each_reader(text, tmp_path) == [text] * 3
    with pytest.raises(ValueError, match="takes only numbers"):
        cluster.DCSTREAM().learn_one({"x": text})
