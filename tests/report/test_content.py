import dataclasses
import datetime as dt
import html
import json
import re
import subprocess
import sys

import plotly.graph_objects as go
import polars as pl
import pytest
from river import naive_bayes
from river.cluster import KMeans
from river.compose import Discard
from river.datasets import Phishing

from river_catdrift import aio, cluster, compose, datasets, drift, io
from river_catdrift.evolution import Drift, Finding, Interval, Lineage, Plot, Recovered, Silent, ValueChange
from river_catdrift.io.files.recording import Recorded
from river_catdrift.report import Report

MODELS = [
    cluster.CatStream,
    drift.CatDrift,
    lambda: cluster.MDDL(n_clusters=2, window_size=200, seed=1),
    lambda: drift.CDD(n_clusters=2, window_size=200, seed=1),
    lambda: cluster.KModes(n_clusters=2, seed=1),
    lambda: cluster.DCSTREAM(window_size=200, seed=1),
]
ROWS = datasets.ClassMix(Phishing(), n_concepts=3, seed=1).rows()


def body(report):
    page = report.html()
    return page[page.index("<main>") : page.index("</main>")]


def text(report):
    words = re.sub(r"<script.*?</script>|<[^>]*>", " ", body(report), flags=re.S)
    return " ".join(html.unescape(words).split())


def figures(report):
    return [json.loads(data) for data in re.findall(r'"application/json">(.*?)</script>', body(report))]


def keys(report):
    return re.findall(r'<b class="name">(.*?)</b>', body(report))


def learn(model, rows):
    (model.update_many if hasattr(model, "update") else model.learn_many)(rows)
    return model


def test_the_opening_sentences(worked_example):
    assert str(Report(worked_example)) == (
        "After 18 rows, the stream has 2 states, besides 1 since replaced. The largest now is cluster 1 "
        "(x1=X, x2=F, x3=R), with 67% of recent rows. There were 2 changes, the latest at row 12."
    )


def test_the_shares_are_those_of_the_worked_example(worked_example):
    bands = [trace for trace in figures(Report(worked_example))[0]["data"] if "stackgroup" in trace]
    assert [band["x"] for band in bands] == [[0, 6, 12, 18]] * 4
    sizes = [[round(6 * share) for share in band["y"][:3]] for band in bands]
    assert sizes == [[4, 0, 0], [2, 2, 4], [0, 4, 1], [0, 0, 1]]


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("n_rows", [0, 3, 3000])
def test_every_model_at_every_age(make, n_rows):
    model = learn(make(), ROWS[:n_rows])
    report = Report(model)
    words = text(report)
    assert f"{n_rows:,} rows" in words
    assert all(f"Cluster {id_} " in words and found.name in words for id_, found in model.clusters.items())
    assert all(str(found) in words for found in model.drifts)
    assert n_rows < 3000 or len(figures(report)) == (0 if isinstance(model, cluster.KModes) else 2)
    for figure in figures(report):
        go.Figure(figure)  # raises on anything that Plotly's schema doesn't have


@pytest.mark.parametrize(
    "rows", [[{}], [{"a": None}], [{1: 1e300, None: b"\xff", (2, 3): -0.0}], [{"a": [1, 2]}]]
)
@pytest.mark.parametrize("make", MODELS[:3])
def test_odd_rows(make, rows):
    assert "No change was found" in text(Report(learn(make(), rows * 1000)))


def test_the_window_that_is_still_open_is_plotted():
    shares, diagram = figures(Report(learn(cluster.CatStream(), ROWS[:200])))
    assert shares["data"][0]["x"][-1] > 150
    assert sum(map(int, diagram["data"][-3]["text"])) == shares["data"][0]["x"][-1]


def test_a_drift_colours_the_window_in_which_it_began(device):
    late = Drift(row=29, onset=12, kind="attribute")
    headers = figures(Report(device(*"aaa"), drifts=[late]))[1]["data"][-2]["text"]
    assert ["attribute changed" in header for header in headers] == [False, True, False]


def test_kmodes_does_not_claim_that_nothing_changed():
    assert "does not look for changes" in str(Report(learn(cluster.KModes(2, seed=1), ROWS)))


def test_a_model_is_found_inside_a_pipeline(worked_example):
    expected = body(Report(worked_example))
    assert body(Report(Discard("id") | worked_example)) == expected
    assert body(Report(compose.Watch(worked_example) | naive_bayes.GaussianNB())) == expected
    assert body(Report({None: worked_example})) == expected
    assert keys(Report({"a": Discard("id") | worked_example})) == ["a"]


def test_a_report_is_a_snapshot_and_is_saved_as_utf8(device, tmp_path):
    model = device("überall", "é")
    report = Report(model, title="Küche \udc80")
    model.learn_many([{"mode": "later"}] * 20)
    report.save(tmp_path / "out.html")
    assert (tmp_path / "out.html").read_text(encoding="utf-8") == report.html()
    assert "Küche" in text(report)
    assert "mode=überall" in text(report)
    assert "later" not in text(report)


def test_real_times(device):
    report = Report(device("a", "a", "b"))
    assert "There was 1 change, on 1 Mar 2026, 00:20:00." in str(report)
    assert figures(report)[0]["data"][-1]["x"] == ["2026-03-01 00:20:00.000"]


@pytest.mark.parametrize(("times", "axis"), [([5] * 20, "linear"), ([*range(10), *range(5, 15)], "date")])
def test_times_that_stand_still_or_step_back(device, times, axis):
    model = device("a", "b", timed=False)
    model.lineage.stamp(0, times)
    figure = figures(Report(model))[0]
    assert figure["layout"]["xaxis"]["type"] == axis
    assert figure["data"][0]["x"] == sorted(figure["data"][0]["x"])


def test_values_before_and_after(device):
    values = (
        ValueChange("power", Interval(10, 40), 0.02, 0.9, cluster=0),
        ValueChange("lamp", "on", 0.75, 0.001, given=("door", "open")),
    )
    words = text(Report(device("a"), drifts=[Drift(row=8, onset=5, kind="attribute", values=values)]))
    assert "Before After power 10 to 40 in cluster 0 2% 90% lamp=on where door=open 75% <1%" in words


def test_drifts_that_the_model_forgot_are_counted_and_can_be_passed(device):
    model = device(*"ab" * 75)
    assert "There were 149 changes" in str(Report(model))
    assert "the latest 100 of 149" in text(Report(model))
    assert body(Report(model)).count('class="change"') == 100
    assert body(Report(model, drifts=iter(model.events))).count('class="change"') == 149
    keyed = [dataclasses.replace(event, key="k") for event in model.events]
    assert body(Report({"k": model}, drifts=keyed)) == body(Report({"k": model}, drifts={"k": model.events}))
    assert body(Report({"k": model}, drifts=keyed)) != body(Report({"k": model}))


def test_keys_are_ranked_by_recent_change(device):
    models = {
        "steady": device(*"aaaaaa"),
        "long ago": device(*"abbbbb"),
        "routine": device(*"aaaaaa"),
        "just now": device(*"aaaaab"),
        "dead": device(*"aa"),
        "back again": device(*"aaaaa"),
    }
    events = [
        Drift(row=59, onset=50, kind="shares", magnitude=1, routine=True, key="routine"),
        Silent(row=19, silence=2400, usual=60, key="dead"),
        Silent(row=19, silence=2400, usual=60, key="back again"),
    ]
    report = Report(models, drifts=events)
    assert keys(report) == ["dead", "just now", "routine", "long ago", "back again", "steady"]
    assert "6 keys" in str(report)
    assert "1 key has fallen silent" in str(report)


def test_no_keys_and_keys_of_any_type(device):
    assert str(Report({})) == "No rows have been learned yet."
    assert keys(Report(dict.fromkeys([1, None, (2, 3)], device("a")))) == ["(2, 3)", "(no key)", "1"]


@pytest.mark.parametrize(("n_keys", "filler", "n_listed"), [(1000, "x", 1000), (2500, '"<', 200)])
def test_many_keys_stay_under_10_mb(device, n_keys, filler, n_listed):
    model = device(*[f"{n}{filler * 40}" for n in range(45)], attribute=filler * 30)
    report = Report({f"{n}/{filler * 40}": model for n in range(n_keys)})
    assert len(report.html().encode()) < 10_000_000
    assert len(keys(report)) >= n_listed
    assert figures(report)


def test_a_wide_restless_stream_stays_under_10_mb():
    rows = [{f"{a}{'<' * 60}": f"{n // 3}{'&' * 60}" for a in range(40)} for n in range(30 * 45)]
    model = learn(cluster.MDDL(n_clusters=10, window_size=30, evolution_threshold=1e9, seed=1), rows)
    values = tuple(ValueChange(*item, 0, 1, given=item) for item in rows[0].items())
    drifts = [Drift(row=row, onset=row, kind="dependence", values=values) for row in range(len(rows))]
    assert len(Report(model, drifts=drifts).html().encode()) < 10_000_000


def test_kdd(data_file):
    frame = pl.read_csv(data_file("kddcup99_10pct.csv.gz"), n_rows=4000, infer_schema_length=None)
    model = learn(cluster.CatStream(), frame.drop("class"))
    report = Report(model, drifts=model.events)
    assert len(report.html().encode()) < 10_000_000
    assert "service=" in text(report)


def test_what_is_no_model_of_ours_is_refused(device):
    with pytest.raises(TypeError, match="key 'b' must be or hold a river_catdrift model, not a KMeans"):
        Report({"a": device("a"), "b": KMeans()})
    with pytest.raises(TypeError, match="drifts must hold events, not a dict"):
        Report(device("a"), drifts=[{"row": 1}])


def test_a_missing_extra_says_how_to_install_it():
    script = (
        "import sys; sys.modules['plotly'] = None\n"
        "from river_catdrift import cluster, report\n"
        "report.Report(cluster.MDDL())"
    )
    assert (
        'pip install ".[report]"'
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )


def test_attributes_that_were_set_aside_are_named():
    model = learn(cluster.CatStream(), [{**x, "serial": row} for row, x in enumerate(ROWS)])
    assert f"serial counter counts by 1 a row rate, missing, stuck no: {model.set_aside['serial']}" in text(
        Report(model)
    )


def test_of_equal_changes_the_lasting_one_is_the_largest(device):
    assert "The largest changes: 2 " in text(Report(device(*"abcccdef")))


def test_a_drift_shows_its_severity_onset_findings_and_end(device):
    rows = {"before_rows": (0, 5), "after_rows": (5, 8)}
    findings = tuple(
        Finding(attribute=f"<b>{n}", what="missing", before=0, after=1, **rows) for n in range(5)
    )
    began = dt.datetime(2026, 3, 1, 14, 5, tzinfo=dt.UTC)
    facts = {"onset": 5, "onset_time": began, "incident": 3}
    change = Drift(row=7, kind="attribute", findings=findings, severity="medium", **facts)
    over = Recovered(row=15, end=9, **facts)
    shown = text(Report(device("on", "on", timed=False), drifts=[change, over]))
    assert "1 Mar 2026, 14:05 attribute changed medium severity over" in shown
    assert all(finding.describe("2026-03-01 14:05 UTC") in shown for finding in findings)
    assert str(over) in shown


MARCH = 1_772_323_200  # the midnight with which March 2026 begins, in UTC


def test_what_is_wrong_now_comes_before_what_happened():
    model = learn(cluster.CatStream(), [{"leak": False}] * 600 + [{"leak": True}] * 3)
    assert re.search("603 rows 1 open incident high severity leak=True .* What changed", text(Report(model)))
    words = text(Report(learn(model, [{"leak": False}] * 200)))
    assert "No open incident" in words and "high severity over" in words
    words = text(Report(learn(model, [{"leak": "unknown"}] * 1000)))
    assert "No open incident" in words and "now normal" in words


def test_a_method_without_incidents_says_so(device):
    assert "MDDL follows no change to its end" in text(Report(device("a", "b")))


def test_a_storm_does_not_bury_a_lone_fault():
    hot, wet = (
        learn(cluster.CatStream(), [{"alarm": "none"}] * 300 + [{"alarm": alarm}]) for alarm in ("hot", "wet")
    )
    now = text(Report({f"pump{n}": hot for n in range(30)} | {"sink": wet})).partition("After")[0]
    assert (
        "31 open incidents" in now and "The same in 29 more" in now and "sink high severity alarm=wet" in now
    )


def test_a_drift_s_plot_has_the_usual_range_and_the_onset():
    model = learn(
        cluster.CatStream(), [{"heat": 3 + n * 7 % 11 / 5} for n in range(600)] + [{"heat": 13.0}] * 4
    )
    spark = re.search(r'<span class="spark">.*', body(Report(model)))[0]
    assert "<b>heat</b> usually 3 to 5" in spark and "<span>13</span><span>3</span>" in spark
    # 3 is at the bottom and 13 at the top, less the margins, and the line rises at the onset.
    assert '<rect y="73.2" width="100" height="20.8"/>' in spark
    assert re.search(r'class="onset" d="M68 .*class="after" d="M68 8\d(\.\d)?V8H', spark)
    assert "<span>600</span>" in spark


@pytest.mark.parametrize("values", [[None, None], [1.0, 1.0], [-1.7e308, 1.7e308], [None, 5e-324]])
def test_odd_plots(device, values):
    points = Plot.packed([5, 6], [float("nan") if value is None else value for value in values])
    plots = (Plot(attribute="x", measure="level", points=points),)
    drawn = body(Report(device("a"), drifts=[Drift(row=6, onset=5, kind="attribute", plots=plots)]))
    assert not re.search(r'd="[^"]*(nan|inf)', drawn) and ('class="spark"' in drawn) == any(values)


def lamp(days):
    """On from 18:00 to 23:00 UTC, with a row every 10 minutes."""
    times = [MARCH + 600 * n for n in range(144 * days)]
    return [{"lamp": "on" if 18 <= time // 3600 % 24 < 23 else "off", "t": time} for time in times]


@pytest.mark.parametrize(
    ("zone", "box", "hours"),
    [("UTC", "M1080 0h300", "from 18:00 to 23:00"), ("Asia/Kolkata", "M1410 0h30", "from 23:30 to 04:30")],
)
async def test_the_timeline_and_the_usual_hours_are_by_the_local_clock(zone, box, hours):
    async with aio.Processor(cluster.CatStream(), time="t") as processor:
        async for _ in processor.run(lamp(20)):
            pass
    report = Report(processor.models(), timezone=zone)
    day = re.search(r'<span class="label">Wed 18 Mar</span>.*', body(report))[0]
    assert box in re.search(r'd="([^"]*)"><title>lamp=on</title>', day)[1]
    assert f"It is usual {hours}." in text(report) and body(report).count(" Mar</span><span class=") == 14


def test_spells_do_not_depend_on_how_rows_are_cut_and_are_bounded():
    labels = [-1] * 5 + [n // 3 % 4 - 1 for n in range(4000)]
    whole, pieces = Lineage(), Lineage()
    whole.stamp(0, range(len(labels)), labels)
    for start in range(0, len(labels), 7):
        pieces.stamp(start, range(len(labels))[start : start + 7], labels[start : start + 7])
    assert whole.spells.tolist() == pieces.spells.tolist()
    assert len(whole.spells) == 1000 and whole.spells[-1].tolist() == [4004, 0]
    with pytest.raises(ValueError, match="1 labels for 2 times"):
        whole.stamp(5000, [1, 2], [0])


async def test_a_service_s_report_knows_its_corrections_and_silences(tmp_path):
    rows = [{"device": name, "t": MARCH + 60 * n, "leak": False} for n in range(300) for name in "abcd"]
    leaks = [{"device": name, "t": MARCH + 60 * n, "leak": True} for n in range(300, 320) for name in "abc"]
    async with aio.Processor(cluster.CatStream(), key="device", time="t", state=tmp_path) as processor:
        async for _ in processor.run(rows):
            pass
        await processor.mute("b", 10**9)
        async for _ in processor.run(leaks):
            pass
        await processor.accept("c", 1)
    with aio.StoredModels(tmp_path) as stored:
        report = Report(stored)
    words = text(report)
    assert "1 open incident and 1 silent device" in words and keys(report)[:2] == ["a", "d"]
    assert "b high severity not told" in words and "c high severity accepted" in words
    assert "All alerts are muted until" in words


@pytest.mark.parametrize("others", [[], [("plug", b'{"on": 1}')]], ids=["alone", "among keys"])
async def test_a_bare_topic_is_marked_for_as_long_as_it_is_silent(others):
    feed = io.Messages()
    for n in range(300):
        bare = [("temp", b"20")] + [("door", b"on")] * (n < 100) + [("lamp", b"on")] * (not 100 < n < 200)
        feed += [Recorded(topic, payload, False, MARCH + 60.0 * n) for topic, payload in bare + others]
    async with aio.Processor(cluster.CatStream(), key="topic:auto") as processor:
        events = [event async for event in processor.run([feed])]
    for report in (Report(processor.models()), Report(dict(processor.models()), drifts=events)):
        assert "1 silent device" in text(report) and "door silent" in text(report)
        assert str(report).endswith("The topic door has fallen silent.") and "key has" not in str(report)
