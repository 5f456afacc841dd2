// What is wrong with the page as it is laid out now; each fault is a line of text.
async ({ narrow, everyVersion = true }) => {
  await document.fonts.ready;
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  if (everyVersion) document.querySelectorAll(".version").forEach((one) => (one.hidden = false));
  await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
  const all = (selector) => [...document.querySelectorAll(selector)];
  const start = (node) => node.textContent.trim().slice(0, 60);
  const overflows = (node) => node.scrollWidth > node.clientWidth + 1;
  const scrolling = all("article :is(.formula, .md-typeset__scrollwrap)").filter(overflows);
  const faults = scrolling
    .filter((node) => node.tabIndex < 0)
    .map((node) => `scrolls, but not by keyboard: ${start(node)}`);
  if (overflows(document.documentElement)) faults.push("the page scrolls sideways");
  const width = (node) => node.getBoundingClientRect().width;
  const INDENT = 50; // pixels, at most
  for (const formula of scrolling.filter((node) => node.matches(".wraps"))) {
    const pieces = [...formula.querySelectorAll(":is(:scope, .member) > :is(math, .bracket)")];
    if (pieces.every((piece) => width(piece) + INDENT < width(formula)))
      faults.push(`scrolls where it could wrap: ${start(formula)}`);
  }
  if (narrow) return faults;

  const prose = document.querySelector("article").cloneNode(true);
  prose.querySelectorAll("pre, code, script").forEach((node) => node.remove());
  const raw =
    prose.textContent.match(
      /.{0,20}(\\[a-zA-Z]{2,}|\$\$|\$[^\s$\d][^$]*\$|<<.*>>|<%|[_^]\{).{0,20}/g,
    ) ?? [];
  const edge = document.querySelector("article").getBoundingClientRect().right + 2;
  return [
    ...faults,
    ...raw.map((text) => `raw LaTeX or template text: ${text}`),
    ...all("merror").map((node) => `bad mathematics: ${start(node)}`),
    ...scrolling
      .filter((node) => node.querySelector("math"))
      .map((node) => `clipped: ${start(node)}`),
    ...all("article p > math")
      .filter((node) => node.getBoundingClientRect().right > edge)
      .map((node) => `clipped: ${start(node)}`),
    ...all(".figure .drawing")
      .filter((node) => /NaN|Infinity|undefined/.test(node.outerHTML))
      .map(() => "a figure has a place that is no number"),
    ...all(".figure .message:not(:empty)").map((node) => `a figure complains: ${start(node)}`),
  ];
};
