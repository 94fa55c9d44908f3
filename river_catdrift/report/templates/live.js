
// The page fetches itself, and swaps the sections that have changed. What the reader opened or scrolled stays so.
const REFRESH = 1500, PATIENCE = 15000, PLOT_LIFE = 30000; // milliseconds
const toggled = new Map(), swappedAt = new Map();
let heardAt = new Date(), version;

document.addEventListener("click", (event) => {
  const details = event.target.closest("summary")?.parentElement;
  if (details?.id) toggled.set(details.id, !details.open);
});

function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && part.contains(selection.anchorNode);
  const isFresh = performance.now() - (swappedAt.get(part.id) ?? 0) < PLOT_LIFE;
  const isUrgent = part.matches("#top, #now");
  return (isSelected && !isUrgent) || (part.querySelector(".plot") && (isFresh || part.matches(":hover")));
}

function swap(old, fresh) {
  const scrolled = old.querySelector(".long")?.scrollTop;
  for (const plot of old.querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  old.replaceWith(fresh);
  for (const details of fresh.querySelectorAll("details")) details.open = toggled.get(details.id) ?? details.open;
  fresh.querySelector(".long")?.scrollTo(0, scrolled ?? 0);
}

// Returns whether the page now shows all of `page`.
function adopt(page) {
  const main = document.querySelector("main"), parts = [...page.querySelector("main").children];
  let previous, isWhole = true;
  for (const old of [...main.children]) if (!page.getElementById(old.id)) old.remove();
  for (const fresh of parts) {
    const old = document.getElementById(fresh.id), text = fresh.outerHTML;
    if (old && (text === served.get(old.id) || isInUse(old))) {
      isWhole &&= text === served.get(old.id);
      previous = old;
      continue;
    }
    if (old) swap(old, fresh);
    else previous.after(fresh);
    served.set(fresh.id, text);
    swappedAt.set(fresh.id, performance.now());
    previous = fresh;
  }
  document.title = page.title;
  filterKeys();
  draw(main);
  return isWhole;
}

async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const answer = await fetch(location.href, { cache: "no-cache", signal: AbortSignal.timeout(PATIENCE) });
    if (answer.status === 404) return location.assign("."); // the device was forgotten
    if (!answer.ok) throw new Error(answer.statusText);
    if (answer.headers.get("ETag") !== version) {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      version = adopt(page) ? answer.headers.get("ETag") : undefined;
    }
    heardAt = new Date();
    lost.hidden = true;
  } catch {
    lost.textContent = `The monitor doesn't answer. This is how things stood at ${heardAt.toLocaleString()}.`;
    lost.hidden = false;
  }
  // A tab in the background asks again once it is looked at.
  if (document.hidden) document.addEventListener("visibilitychange", refresh, { once: true });
  else setTimeout(refresh, REFRESH);
}

setTimeout(refresh, REFRESH);
