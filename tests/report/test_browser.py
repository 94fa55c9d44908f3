import polars as pl
import pytest

from river_catdrift import cluster
from river_catdrift.evolution import Drift, Silent, ValueChange
from river_catdrift.report import Report

MARKUP = [
    "</script><u>a</u>",
    "<b>b</b>&amp;",
    '"><img src=x onerror=alert(1)>',
    "<a href='x'>c</a>",
    "<!--<script>",
    "%{x} {{ 7*7 }} $y$",
]


def hover_text(page, target):
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return page.wait_for_selector(".hovertext").text_content()


def test_the_evolution_diagram_is_the_papers(show, worked_example):
    page = show(Report(worked_example).html())
    diagram = page.locator(".diagram")
    circles = diagram.locator(".trace").nth(-3)
    fills = circles.locator(".point").evaluate_all("all => all.map(circle => circle.style.fill)")
    black, blue, green, hollow = (
        "rgb(51, 57, 63)",
        "rgb(0, 114, 178)",
        "rgb(0, 158, 115)",
        "rgb(255, 255, 255)",
    )
    assert list(zip(circles.locator("text").all_text_contents(), fills)) == [
        *[("4", black), ("2", black)],
        *[("2", blue), ("4", blue)],
        *[("4", green), ("1", green), ("1", hollow)],
    ]
    texts = diagram.locator("text").all_text_contents()
    assert texts[-7:] == ["0: A, F, T", "1: X, F, R", *["1: X, F, R", "2: C, P, D"] * 2, "outliers"]
    assert {"1.245", "11.02"} <= set(texts)  # Table 9, up to the threshold
    assert not {"16.53", "24"} & set(texts)
    assert (
        hover_text(page, circles.locator(".point").first) == "Cluster 04 rows, 67% of the windowx1=Ax2=Fx3=T"
    )


def test_a_click_on_a_drifts_marker_opens_its_explanation(show, device):
    page = show(Report(device(*"abcdef")).html())
    second = page.locator("#m-change-2")
    assert not second.locator("table").is_visible()
    marker = page.locator(".over-time .xy2 .point").nth(1)
    assert hover_text(page, marker).startswith("Change 2, 1 Mar 2026, 00:20")
    page.mouse.down()
    page.mouse.up()
    second.locator("table").wait_for()
    assert "mode=b" in second.inner_text()


def test_the_legend_leads_to_a_card_that_is_folded_away(show, device):
    page = show(Report(device(*"abcdefghijklmnop")).html())
    assert not page.is_visible("#m-cluster-12")
    page.click(".legend a:has-text('mode=m')")
    assert "mode=m" in page.inner_text("#m-cluster-12:visible")


def test_markup_stays_text_on_the_page_and_in_the_plots(show, device):
    title = "</title><u>t</u>"
    models = {mark: device(*MARKUP, attribute="<u>") for mark in MARKUP}
    values = tuple(ValueChange(mark, mark, 0, 1, given=(mark, mark)) for mark in MARKUP)
    events = [
        Drift(row=55, onset=55, kind="attribute", values=values, key=MARKUP[0]),
        Silent(row=59, silence=9, usual=1, key=MARKUP[0]),
    ]
    page = show(Report(models, title=title, drifts=events).html())
    page.click("#key-1 > summary")
    page.wait_for_selector("#key-1 .diagram tspan")
    assert page.title() == page.inner_text("h1") == title
    assert sorted(page.locator(".name").all_inner_texts()) == sorted(MARKUP)
    assert all(f"<u>={mark}" in page.inner_text("#key-1 .legend") for mark in MARKUP)
    circles = page.locator("#key-1 .diagram .trace").nth(-3).locator(".point")
    for number, mark in enumerate(MARKUP):
        assert hover_text(page, circles.nth(number)).endswith(f"<u>={mark}")
        page.mouse.move(0, 0)
        page.wait_for_selector(".hovertext", state="detached")
    assert "1: <u>=<b>b</b>&amp;" in page.locator("#key-1 .diagram text").all_text_contents()
    assert f"<u>={MARKUP[0]}" in hover_text(page, page.locator("#key-1 .over-time .xy2 .point").first)
    assert page.locator("u, img, svg a").count() == 0


def test_keys_can_be_found_and_opened(show, device):
    models = {f"plant/pump-{n}": device("idle", "idle", "idle") for n in range(60)}
    page = show(Report(models | {"plant/valve": device("shut", "shut", "open")}).html())
    assert page.locator(".js-plotly-plot").count() == 0
    page.click(".latest a")
    page.wait_for_selector("#key-1 .diagram tspan")
    assert page.locator(".js-plotly-plot").count() == 2
    page.fill("#find", "PUMP-59")
    assert page.locator(".key:visible .name").all_inner_texts() == ["plant/pump-59"]
    page.click(".key:visible > summary")
    assert "mode=idle" in page.inner_text(".key:visible .detail")


def test_in_a_notebook_the_report_keeps_to_its_frame(show, device):
    report = Report(device('"&quot;', "b"), title='"quoted"')
    page = show(f"<!doctype html><meta charset=utf-8><h1>Notebook</h1>{report._repr_html_()}")
    frame = page.frames[1]
    assert (page.inner_text("h1"), frame.inner_text("h1")) == ("Notebook", '"quoted"')
    assert 'mode="&quot;' in frame.inner_text(".legend")
    assert page.evaluate("typeof Plotly") == "undefined"
    frame.click(".legend a")
    assert frame.locator(".js-plotly-plot").count() == 2


@pytest.mark.parametrize("names", [("HumidityRatio", "CO2"), ("W" * 50, "温度と湿度" * 6)])
def test_the_diagram_s_labels_are_whole_and_clear_of_each_other(show, names):
    rows = [{name: f"{name[:9]} {n // 25 + n % 3}.0047 to 0.0051" for name in names} for n in range(240)]
    model = cluster.MDDL(n_clusters=3, window_size=30, evolution_threshold=1e9, seed=1)
    model.learn_many(rows)
    page = show(Report(model).html())
    assert not any("…" in text for text in page.locator(".diagram text").all_text_contents())
    assert crowded_labels(page) == []


def crowded_labels(page):
    """The diagram's texts that reach past its edge, or into another."""
    return page.evaluate("""() => {
        const frame = document.querySelector(".diagram svg").getBoundingClientRect();
        const texts = [...document.querySelectorAll(".diagram text")].filter((text) => text.textContent);
        const boxes = texts.map((text) => text.getBoundingClientRect());
        const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 1 < b.bottom && b.top + 1 < a.bottom;
        const isOut = (a) => a.left < frame.left || a.right > frame.right || a.bottom > frame.bottom;
        const isBad = (a) => isOut(a) || boxes.some((b) => a !== b && meet(a, b));
        return texts.filter((_, n) => isBad(boxes[n])).map((text) => text.textContent);
    }""")


def test_the_office_s_diagram_can_be_read(show, data_file):
    frame = pl.read_csv(data_file("feeds/occupancy/datatraining.csv.gz")).drop("time", "class")
    model = cluster.CatStream()
    model.learn_many(frame)
    assert crowded_labels(show(Report(model).html())) == []


def test_an_incident_s_plot_and_the_timeline_keep_markup_as_text_and_fit_a_phone(show):
    mark, model = MARKUP[2] + "x" * 40, cluster.CatStream()
    rows = [{mark: MARKUP[n // 30 % 2], "b": n // 30 % 2} for n in range(3000)] + [
        {mark: MARKUP[3], "b": 0}
    ] * 2
    times = [1_772_323_200 + 120 * n for n in range(len(rows))]
    model.lineage.stamp(0, times, model.predict_learn_many(rows, times))
    page = show(Report({mark: model}).html())
    page.set_viewport_size({"width": 360, "height": 800})
    page.reload()
    assert MARKUP[3] in page.inner_text("#now .spark .caption") and page.is_visible(".days .strip path")
    assert page.locator("u, img, svg a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_page_fits_a_phone(show, device):
    page = show(Report({"a/" * 60: device("x" * 200, *"abcdefghijk")}).html())
    page.set_viewport_size({"width": 380, "height": 800})
    page.reload()
    page.wait_for_selector("body[data-drawn]")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
