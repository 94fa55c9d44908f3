"use strict";

// A key's plots are drawn when it is first opened.
async function draw(root) {
  for (const plot of root.querySelectorAll(".plot:not(.js-plotly-plot)")) {
    const source = plot.querySelector("script");
    if (!source || plot.closest("details:not([open])")) continue;
    source.remove();
    if (!window.Plotly) await fetchPlotly();
    if (!plot.isConnected) continue;
    const { data, layout } = JSON.parse(source.textContent);
    await Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: !layout.width });
    const frame = plot.parentElement;
    if (layout.meta) frame.scrollLeft = layout.meta.focus - frame.clientWidth / 2; // the latest drift
    plot.on("plotly_click", ({ points }) => {
      const marker = points.find((point) => point.customdata);
      if (marker) show(`${frame.dataset.prefix}-change-${marker.customdata}`);
    });
  }
  document.body.dataset.drawn = "true";
}

// A file has Plotly inside it. A live page fetches it when the first plot needs it.
let plotlyFetched;
function fetchPlotly() {
  return (plotlyFetched ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: "plotly.js", onload }));
  }));
}

function show(id) {
  const target = document.getElementById(id);
  if (!target) return;
  target.hidden = false;
  target.closest("details")?.setAttribute("open", "");
  target.scrollIntoView({ block: target.matches(".key") ? "start" : "center" });
}

// In a notebook's frame, following a link to "#id" would load the notebook itself.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  show(link.getAttribute("href").slice(1));
});

document.addEventListener("toggle", (event) => draw(event.target), true);

function filterKeys() {
  const wanted = document.getElementById("find")?.value.toLowerCase() ?? "";
  for (const key of document.querySelectorAll(".key")) {
    key.hidden = !key.querySelector(".name").textContent.toLowerCase().includes(wanted);
  }
}

document.addEventListener("input", filterKeys);

// As they were served, before any plot is drawn into them.
const served = new Map([...document.querySelector("main").children].map((part) => [part.id, part.outerHTML]));
draw(document);
