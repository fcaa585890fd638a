"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

for (const box of document.querySelectorAll(".table")) {
  const body = box.querySelector("tbody");
  const rows = [...body.rows];
  const headers = [...box.querySelectorAll("th")];

  headers.forEach((header, column) => header.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const numeric = header.classList.contains("number");
    const key = row => numeric ? Number(row.cells[column].dataset.value) : row.cells[column].textContent;
    const compare = (a, b) => numeric ? isNaN(a) - isNaN(b) || sign * (a - b) : sign * collator.compare(a, b);
    body.append(...rows.sort((a, b) => compare(key(a), key(b))));
  }));

  box.querySelector("input")?.addEventListener("input", event => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
    }
    box.querySelector("output").value = `${rows.filter(row => !row.hidden).length} of ${rows.length} rows`;
  });
}

// The dots of a layer are one path, so the one under the pointer is found from its coordinates.
const tip = document.getElementById("tip");
const dotsOfPlot = new WeakMap();

function namedDots(plot) {
  if (!dotsOfPlot.has(plot)) {
    dotsOfPlot.set(plot, [...plot.querySelectorAll("path.dot")].flatMap(path => {
      const places = [...path.getAttribute("d").matchAll(/M(-?\d+) (-?\d+)/g)];
      return JSON.parse(path.dataset.names).map((name, dot) => ({ name, x: +places[dot][1], y: +places[dot][2] }));
    }));
  }
  return dotsOfPlot.get(plot);
}

function nameNearestDot(event) {
  tip.hidden = true;
  const plot = event.target.closest(".plot");
  const toScreen = plot?.querySelector("path")?.getScreenCTM();
  if (!toScreen) return;
  let reach = event.pointerType === "touch" ? 24 : 10;
  let nearest;
  for (const dot of namedDots(plot)) {
    const { x, y } = new DOMPoint(dot.x, dot.y).matrixTransform(toScreen);
    const distance = Math.hypot(x - event.clientX, y - event.clientY);
    if (distance <= reach) [reach, nearest] = [distance, { name: dot.name, x, y }];
  }
  if (!nearest) return;
  tip.textContent = nearest.name;
  tip.hidden = false;
  tip.style.left = "0";
  tip.style.left = `${Math.max(0, Math.min(nearest.x - tip.offsetWidth / 2, innerWidth - tip.offsetWidth - 16))}px`;
  tip.style.top = `${nearest.y - tip.offsetHeight - 8}px`;
}

addEventListener("pointermove", nameNearestDot);
addEventListener("pointerdown", nameNearestDot);
addEventListener("scroll", () => { tip.hidden = true; });

// A link into a folded trait unfolds it.
addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  document.getElementById(link?.hash.slice(1))?.closest("details")?.setAttribute("open", "");
});
