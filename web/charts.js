// The charts above the thread lanes: CPU, disk and memory use, summed over the chosen processes.
import { themed } from "./dom.js";
import { bytes } from "./format.js";

export const CHART_HEIGHT = 23;

/**
 * @typedef {import("./timeline_data.js").Interval} Interval
 * @typedef {{title: string, colour: string, of: (row: Interval) => number}} Series
 * @typedef {{series: Series[], least: number, format: (value: number) => string}} Chart
 */

const asPercent = (/** @type {number} */ value) => `${Math.round(value)}%`;

/** @type {Chart[]} */
export const CHARTS = [
  { series: [{ title: "CPU", colour: "#2f9e6e", of: (row) => 100 * row.running / row.length }],
    least: 100, format: asPercent },
  { series: [{ title: "Disk busy", colour: "#c9451f", of: (row) => 100 * row.io / row.length }],
    least: 100, format: asPercent },
  { series: [{ title: "Resident", colour: "#5b8fd9", of: (row) => row.rss }], least: 1, format: bytes },
  { series: [{ title: "Read", colour: "#5b8fd9", of: (row) => 1e6 * row.read / row.length },
    { title: "write", colour: "#e98436", of: (row) => 1e6 * row.write / row.length }],
  least: 1, format: (value) => `${bytes(value)}/s` },
];

/**
 * Sums the processes' rows into one for each interval. The rows of an interval must be adjacent.
 * @param {Interval[]} intervals
 * @param {string} process
 */
export function sumIntervals(intervals, process) {
  /** @type {Interval[]} */
  const rows = [];
  for (const row of intervals) {
    const last = rows.at(-1);
    if (process && String(row.pid) !== process) continue;
    if (last?.start !== row.start) {
      rows.push({ ...row });
      continue;
    }
    for (const key of /** @type {const} */ (["running", "io", "rss", "data", "virtual", "read", "write"])) {
      last[key] += row[key];
    }
  }
  return rows;
}

/**
 * Draws one chart. A pixel that covers several intervals shows their peak.
 * @param {CanvasRenderingContext2D} context
 * @param {Chart} chart
 * @param {Interval[]} rows
 * @param {import("./lanes.js").Axis} axis
 * @param {number} top
 */
export function paintChart(context, chart, rows, { from, to, left, width }, top) {
  const scale = width / (to - from);
  const height = CHART_HEIGHT - 3;
  const columns = chart.series.map((series) => {
    const column = new Float64Array(width);
    for (const row of rows) {
      const end = Math.min(width, (row.start + row.length - from) * scale);
      for (let x = Math.max(0, Math.floor((row.start - from) * scale)); x < end; x++) {
        column[x] = Math.max(column[x], series.of(row));
      }
    }
    return column;
  });
  const peak = columns.reduce((most, column) => Math.max(most, ...column), 0);
  const limit = Math.max(peak, chart.least);
  context.fillStyle = themed("panel");
  context.fillRect(left, top, width, height);
  let x = 0;
  columns.forEach((column, index) => {
    const { title, colour } = chart.series[index];
    context.fillStyle = colour;
    context.globalAlpha = index ? 0.75 : 1;
    column.forEach((value, at) => context.fillRect(left + at, top + height, 1, -height * value / limit));
    context.globalAlpha = 1;
    context.fillRect(x, top + height / 2 - 4, 8, 8);
    context.fillStyle = themed("text");
    context.fillText(title, x + 12, top + height / 2);
    x += context.measureText(title).width + 20;
  });
  context.fillStyle = themed("faint");
  const room = left - 6 - x + 4;
  const text = [`peak ${chart.format(peak)}`, chart.format(peak)].find((each) => context.measureText(each).width < room);
  if (text) context.fillText(text, left - 6 - context.measureText(text).width, top + height / 2);
}
