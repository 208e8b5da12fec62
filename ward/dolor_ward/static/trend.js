// Draws the strings that trend.py makes, a character for each stretch of time.
const KINDS = [
  ["calm", /[0-9]/, (code) => 1 + Number(code) * 0.6],
  ["pain", /[A-J]/, (code) => 7.3 + (code.charCodeAt(0) - 65) * 0.3],
  ["blind", /x/, () => 10],
  ["care", /c/, () => 10],
  ["study", /s/, () => 10],
  ["gap", /\./, () => 10],
];

// Percentages, not a viewBox, so that hatching and dots are never stretched.
export function drawTrend(svg, codes) {
  const shapes = [];
  for (const run of codes.matchAll(/(\S)\1*/g)) {
    const [kind, , tenths] = KINDS.find(([, pattern]) => pattern.test(run[1]));
    const [x, width] = [run.index, run[0].length].map((steps) => (100 * steps) / codes.length);
    const height = 10 * tenths(run[1]);
    const box = { x, width: width + 0.05, y: 100 - height, height };
    const shape = document.createElementNS(svg.namespaceURI, "rect");
    shape.classList.add(kind);
    for (const [name, value] of Object.entries(box)) shape.setAttribute(name, `${value}%`);
    shapes.push(shape);
  }
  svg.setAttribute("shape-rendering", "crispEdges");
  svg.replaceChildren(...shapes);
}

export function drawTrends(root) {
  for (const svg of root.querySelectorAll("[data-trend]")) drawTrend(svg, svg.dataset.trend);
}
