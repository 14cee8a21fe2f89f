// The chart of live bytes and resident memory over time, for allocation recordings.
import { byId, clearCanvas, make, showTooltip, swatch, themed } from "./dom.js";
import { bytes, seconds, tickStep } from "./format.js";
import { describeUnapplied } from "./unapplied.js";

const CHART_TOP = 2;
const AXIS_HEIGHT = 16;
const SERIES = [
  { title: "Resident", column: 2, colour: "#5b8fd9", opacity: 0.18 },
  { title: "Allocated during capture, and live", column: 1, colour: "#e98436", opacity: 0.35 },
];

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number[][]} points
 * @param {number} start
 */
function paint(canvas, points, start) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const bottom = height - AXIS_HEIGHT;
  const context = clearCanvas(canvas, width, height);
  const span = points[points.length - 1][0] - start || 1;
  const xOf = (/** @type {number} */ time) => width * (time - start) / span;
  const most = points.reduce((largest, [, live, resident]) => Math.max(largest, live, resident), 1);
  context.fillStyle = themed("panel");
  context.fillRect(0, 0, width, bottom);
  for (const { column, colour, opacity } of SERIES) {
    context.strokeStyle = context.fillStyle = colour;
    context.lineWidth = 1.5;
    context.beginPath();
    for (const point of points) context.lineTo(xOf(point[0]), bottom - (bottom - CHART_TOP) * point[column] / most);
    context.stroke();
    context.lineTo(width, bottom);
    context.lineTo(xOf(points[0][0]), bottom);
    context.globalAlpha = opacity;
    context.fill();
    context.globalAlpha = 1;
  }
  context.font = "11px system-ui, sans-serif";
  context.fillStyle = themed("faint");
  context.fillText(bytes(most), 4, 14);
  const step = tickStep(span, width || 1);
  for (let time = Math.ceil(start / step) * step; xOf(time) < width - 40; time += step) {
    context.fillRect(xOf(time), bottom, 1, 4);
    context.fillText(seconds(time / 1e9), xOf(time) + 3, height - 3);
  }
}

/**
 * Returns a function that repaints the chart. The chart stays hidden with fewer than two points.
 * @param {number[][]} all
 * @param {number} start of the time axis, in nanoseconds
 * @returns {(state: import("./state.js").State) => void}
 */
export function memoryPainter(all, start) {
  // With nothing resident, the process had exited.
  const points = all.some(([, , resident]) => resident) ? all.filter(([, live, resident], index) => !index || live || resident) : all;
  if (points.length < 2) return () => {};
  const canvas = /** @type {HTMLCanvasElement} */ (byId("memory-chart"));
  const last = points[points.length - 1];
  const describe = (/** @type {number[]} */ point) =>
    SERIES.map(({ title, column, colour }) => make("div", "", swatch(colour), `${title}: ${bytes(point[column])}`));
  byId("memory").hidden = false;
  byId("memory-legend").append(...describe(last));
  canvas.setAttribute("aria-label", `At the end, ${bytes(last[1])} were live and ${bytes(last[2])} resident.`);
  canvas.addEventListener("mousemove", (event) => {
    const time = start + (last[0] - start) * event.offsetX / canvas.clientWidth;
    const point = points.reduce((best, other) => (Math.abs(other[0] - time) < Math.abs(best[0] - time) ? other : best));
    showTooltip(event, [make("div", "faint", seconds(point[0] / 1e9)), ...describe(point)]);
  });
  canvas.addEventListener("mouseleave", () => showTooltip());
  new ResizeObserver(() => paint(canvas, points, start)).observe(canvas);
  return (state) => {
    byId("memory-unapplied").textContent = describeUnapplied(state, ["process", "thread", "range", "search"]);
    paint(canvas, points, start);
  };
}
