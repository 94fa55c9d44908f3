"""Draw the picture of docs/tutorial-river.md: `python -m benchmarks.water_flow`."""

from pathlib import Path

import plotly.graph_objects as go
from playwright.sync_api import sync_playwright
from river.datasets import WaterFlow

from river_catdrift import drift

from .screenshot import launch

PICTURE = Path(__file__).parents[1] / "docs" / "water-flow.png"
WIDTH, HEIGHT = 900, 280


def main() -> None:
    times, flows = zip(*((x["Time"], flow) for x, flow in WaterFlow()))
    detector = drift.CatDrift()
    detector.update_many([{"flow": flow} for flow in flows], t=times)
    figure = go.Figure(go.Scatter(x=times, y=flows, line={"width": 1.2}))
    for event in detector.events:
        if event.type == "recovered":
            figure.add_vrect(times[event.onset], times[event.end], fillcolor="red", opacity=0.2, line_width=0)
    margin = {"l": 60, "r": 20, "t": 10, "b": 30}
    figure.update_layout(template="simple_white", margin=margin, yaxis_title="litres a second")
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
