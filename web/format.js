// Formats frame labels, numbers and table cells.
import { make, swatch } from "./dom.js";

const TICK_SPACING = 80;

/**
 * @typedef {import("./profile.js").Place} Place
 * @typedef {import("./model.js").Model} Model
 */

/**
 * @param {Place} place
 * @param {boolean} withLine
 */
export function where(place, withLine) {
  return place.file ? place.file + (withLine && place.line ? `:${place.line}` : "") : place.module;
}

/**
 * A frame's label, as in every other output of transect.
 * @param {Place} place
 * @param {boolean} withLine
 */
export function label(place, withLine) {
  return place.file ? `${place.name} (${where(place, withLine)})` : place.name;
}

/**
 * A thread as the menu, the lanes and the tooltips name it: by the name that its program gave it, or
 * else the kernel's, with its id.
 * @param {{name: string, scriptName?: string, tid: number}} thread
 */
export function threadLabel({ name, scriptName, tid }) {
  return tid ? `${scriptName || name} (${tid})` : scriptName || name;
}

/** @param {number} value */
export function percent(value) {
  return value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

/** @param {number} value in seconds */
export function seconds(value) {
  if (value > 0 && value < 1) return `${+(value * 1000).toPrecision(3)} ms`;
  return `${+value.toFixed(2)} s`;
}

/** @param {number} value in nanoseconds */
export function duration(value) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(value * 1.0005 || 1) / 3)));
  const scaled = value / 1000 ** power;
  return `${power && scaled < 1000 ? scaled.toPrecision(3) : Math.round(scaled)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(value || 1) / 10)));
  return `${+(value / 1024 ** power).toPrecision(3)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/**
 * A round distance between the ticks of an axis.
 * @param {number} span
 * @param {number} width in pixels
 */
export function tickStep(span, width) {
  const rough = span * TICK_SPACING / width;
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => power * factor >= rough) ?? 10);
}

/** @param {ReturnType<import("./changes.js").Scale["change"]>} change */
export function points({ points: value, isNoise }) {
  const size = Math.abs(value).toFixed(1);
  return `${+size ? (value < 0 ? "−" : "+") : ""}${size}${isNoise ? "~" : ""}`;
}

/**
 * "240 samples, 241 ms"
 * @param {{unit: string, periodNs: number}} measure
 * @param {number} count
 */
export function quantity({ unit, periodNs }, count) {
  if (unit.endsWith("microseconds")) return seconds(count / 1e6);
  if (unit.endsWith("nanoseconds")) return duration(count);
  if (unit.endsWith(" bytes")) return bytes(count);
  return `${count.toLocaleString("en")} ${count === 1 ? unit.replace(/s$/, "") : unit}` +
    (periodNs && count ? `, ${seconds(count * periodNs / 1e9)}` : "");
}

/**
 * "12.0%, 240 samples, 241 ms", or how that changed.
 * @param {Model} model
 * @param {number[]} counts
 */
export function amount({ profile, scale, measure }, counts) {
  if (profile.comparison) {
    const change = scale.change(counts);
    return `${percent(change.before)} → ${percent(change.after)}, ` +
      points({ ...change, isNoise: false }) + (change.isNoise ? ", within noise" : "");
  }
  return `${percent(scale.size(counts))}, ${quantity(measure, counts[0])}`;
}

/**
 * A function with its layer's colour and its file.
 * @param {Place} place
 */
export function functionParts(place) {
  const repeats = place.name.startsWith(`[${place.module}`) && !place.file;
  return [swatch(place.colour), make("span", "function", place.name),
    make("span", "where", repeats ? "" : where(place, false))];
}

/**
 * A table cell with a share and its bar.
 * @param {number} share
 */
export function shareCell(share) {
  const cell = make("td", share ? "number" : "number faint", share ? percent(share) : "–");
  cell.style.setProperty("--share", `${Math.min(share, 100)}%`);
  return cell;
}

/** @param {ReturnType<import("./changes.js").Scale["change"]>} change */
export function changeCell(change) {
  const tone = change.isNoise || !change.points ? "faint" : change.points > 0 ? "more" : "less";
  return make("td", `number ${tone}`, change.points ? points(change) : "–");
}
