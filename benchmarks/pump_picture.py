"""Draw the picture of docs/tutorial-river.md, from its own stream: `python -m benchmarks.pump_picture`."""

import re
from pathlib import Path

from playwright.sync_api import sync_playwright
from plotly.subplots import make_subplots

from river_catdrift import drift

from .screenshot import launch

DOCS = Path(__file__).parents[1] / "docs"
SHOWN = slice(4000, None)


def main() -> None:
    tutorial = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "tutorial-river.md").read_text(), re.S)[1], tutorial)
    rows, times, _ = zip(*tutorial["pump"](6000))
    detector = drift.CatDrift()
    detector.update_many(list(rows), t=times)
    figure = make_subplots(rows=2, shared_xaxes=True)
    for place, name in enumerate(("amps", "bearing"), 1):
        figure.add_scatter(x=times[SHOWN], y=[x[name] for x in rows[SHOWN]], line_width=1, row=place, col=1)
        figure.update_yaxes(title_text=name, row=place)
    for event in detector.events:
        if event.type == "recovered":
            figure.add_vrect(
                times[event.onset], times[event.end], fillcolor="red", opacity=0.12, line_width=0
            )
    figure.update_layout(
        template="simple_white", showlegend=False, margin={"l": 60, "r": 20, "t": 10, "b": 30}
    )
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(viewport={"width": 900, "height": 320})
        page.set_content(figure.to_html(config={"staticPlot": True}))
        page.screenshot(path=DOCS / "pump.png")


if __name__ == "__main__":
    main()
