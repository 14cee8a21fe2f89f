// The cells of a summary table, and the details of one row: its histogram, callers or stack.
import { make } from "./dom.js";
import { bytes, duration } from "./format.js";
import { listStack } from "./stack_list.js";

/**
 * @param {import("./summary_data.js").Cell} value
 * @param {import("./summary_data.js").Column["kind"]} kind
 * @param {number} most what a full bar stands for; 0 for no bar
 */
export function cellOf(value, kind, most) {
  if (typeof value === "string") return Object.assign(make("td", value === "-" ? "function blank" : "function", make("div", "", value)), { title: value.trim() });
  if (value === null) return make("td", kind === "text" ? "function faint" : "number faint", "–");
  const cell = make("td", "number", kind === "duration" ? duration(value) : kind === "bytes" ? bytes(value)
    : kind === "seconds" ? `${value.toFixed(3)} s` : most ? value.toLocaleString("en") : String(value));
  if (most) cell.style.setProperty("--share", `${100 * value / most}%`);
  return cell;
}

/** @param {HTMLElement} cell */
function asCallsCell(cell) {
  cell.classList.add("calls");
  return cell;
}

/** @param {number[][]} sizes */
function describeSizes(sizes) {
  const [mostBlocks, mostBytes] = [2, 3].map((column) => Math.max(1, ...sizes.map((row) => row[column])));
  return [make("h3", "", "Size, blocks and bytes"),
    make("table", "", ...sizes.map(([from, to, blocks, total]) => make("tr", "",
      make("td", "range", `${bytes(from)} – ${bytes(to)}`), cellOf(blocks, "count", mostBlocks), cellOf(total, "bytes", mostBytes))))];
}

/**
 * @param {import("./model.js").Model} model
 * @param {import("./summary_data.js").Details} details
 */
export function describeRow(model, { latencies = [], callers = [], sizes, node }) {
  if (sizes) return describeSizes(sizes);
  if (node !== undefined) {
    const frames = listStack(model, node);
    return [make("h3", "", "Stack, innermost first"),
      ...(frames.length ? frames : [make("p", "", node ? "No frames in the layers that are on." : "No script was running.")])];
  }
  const most = Math.max(...latencies.map(([, , calls]) => calls));
  const mostCalls = Math.max(1, ...callers.map(([calls]) => calls));
  return [make("h3", "", "Latency"),
    latencies.length ? make("table", "", ...latencies.map(([from, to, calls]) => make("tr", "",
      make("td", "range", `${duration(from)} – ${duration(to)}`), cellOf(calls, "count", most))))
      : make("p", "", "No call both began and ended while it was traced."),
    make("h3", "", "Calls, self time, and callers"),
    make("table", "", ...callers.map(([calls, self, caller]) => make("tr", "",
      asCallsCell(cellOf(calls, "count", mostCalls)), asCallsCell(cellOf(self, "duration", 0)),
      cellOf(caller === "-" ? "outside what is traced" : caller, "text", 0))))];
}
