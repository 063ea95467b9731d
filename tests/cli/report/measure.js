// Loads each of `pages` ({html, width}) into a frame, and leaves what it measured in the document, as JSON.
// A page's Content-Security-Policy allows no script and no request, so each attempt at one shows as a violation.
const listen = "<script>violations = []; " +
  "addEventListener('securitypolicyviolation', (event) => violations.push(event.effectiveDirective))<\/script>";

function measureChart(figure) {
  const box = figure.querySelector("svg").getBoundingClientRect();
  const top = Number(figure.querySelector(".y span").textContent.replaceAll(",", ""));
  const days = figure.querySelector("svg").viewBox.baseVal.width;
  const inUnits = (pixels) => Math.round((pixels / box.height) * top * 10) / 10;
  const limit = figure.querySelector(".limit");
  return {
    caption: figure.querySelector("figcaption").innerText.replace(/\s+/g, " "),
    drawn: box.width > 200 && box.height > 80,
    limit: limit ? inUnits(box.bottom - limit.getBoundingClientRect().top) : undefined,
    // For each series, how thick it is in the middle of each day, in the axis's units.
    series: [...figure.querySelectorAll("path:not(.grid, .limit)")].map((path) =>
      Array.from({ length: Math.min(days, 7) }, (_, day) => {
        let filled = 0;
        for (let y = 0.5; y < 1000; y++) filled += path.isPointInFill(new DOMPoint(day + 0.5, y));
        return inUnits((filled / 1000) * box.height);
      }),
    ),
  };
}

function measure(view) {
  const all = (selector) => [...view.document.querySelectorAll(selector)];
  all("details").forEach((details) => (details.open = true));
  const spills = (inner, outer) => inner.getBoundingClientRect().right > outer.getBoundingClientRect().right + 1;
  return {
    violations: view.violations.sort(),
    heading: all("h1")[0].textContent,
    background: view.getComputedStyle(view.document.body).backgroundColor,
    overflows:
      all("html, figure, dl div").filter((each) => each.scrollWidth > each.clientWidth).length +
      all("figure *").filter((each) => spills(each, each.closest("figure"))).length,
    chartCount: all("figure").length,
    charts: all("figure").slice(0, 4).map(measureChart),
    rows: all("tbody tr").map((row) => [...row.cells].map((cell) => cell.textContent.trim()).join("|")),
  };
}

Promise.all(
  pages.map((page) => new Promise((resolve) => {
    const frame = document.createElement("iframe");
    frame.style = `width: ${page.width}px; height: 800px; color-scheme: ${page.scheme ?? "light"}`;
    frame.srcdoc = page.html.replace("<meta", listen + "<meta");
    frame.onload = () => setTimeout(() => resolve(measure(frame.contentWindow)), 100);
    document.body.append(frame);
  })),
).then(JSON.stringify, (error) => JSON.stringify(String(error)))
  .then((json) => (document.body.textContent = `MEASURED ${encodeURIComponent(json)} END`));
