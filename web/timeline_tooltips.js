// The tooltips of the timeline's charts and lanes.
import { CHARTS } from "./charts.js";
import { make, swatch } from "./dom.js";
import { bytes, label, percent, seconds } from "./format.js";
import { piecesOf } from "./lanes.js";
import { ACTIVITIES } from "./timeline_data.js";

const FRAMES_SHOWN = 9;

/** @typedef {import("./model.js").Model} Model */

/**
 * A stack's innermost frames, from two below its first script frame, or else its first non-kernel frame.
 * @param {Model} model
 * @param {number} leaf
 */
function stackLines({ profile: { nodes, places }, shown }, leaf) {
  const frames = [];
  for (let node = leaf; node; node = nodes.parent[node]) {
    const place = places[nodes.place[node]];
    if (!shown[nodes.place[node]] || place.layer.id === "threads") continue;
    frames.push(place);
    if (place.gap) break;
  }
  const script = frames.findIndex((place) => place.layer.isScript);
  const native = frames.findIndex((place) => place.layer.id !== "kernel");
  const from = Math.max(0, script < 0 ? native - 2 : script - 2);
  const lines = frames.slice(from, from + FRAMES_SHOWN).map(
    (place) => make("div", "frame", swatch(place.layer.colour), label(place, true)));
  const more = (/** @type {number} */ count) => (count > 0 ? [make("div", "faint frame", `… ${count} more`)] : []);
  return [...more(from), ...lines, ...more(frames.length - from - FRAMES_SHOWN)];
}

/**
 * @param {Model} model
 * @param {import("./timeline_data.js").Wait} wait
 */
function describeWait(model, wait) {
  const { nodes, places, timeline } = model.profile;
  const { title, colour } = ACTIVITIES[wait.activity];
  const queued = wait.end > wait.woken ? `, then runnable for ${seconds((wait.end - wait.woken) / 1e6)}` : "";
  const lines = [make("div", "", swatch(colour), `${title} for ${seconds((wait.woken - wait.start) / 1e6)}${queued}`),
    ...stackLines(model, wait.node)];
  if (!wait.wakerNode) return lines;
  let root = wait.wakerNode;
  while (nodes.parent[root]) root = nodes.parent[root];
  const entry = timeline?.lifetimes.find((lifetime) => lifetime.tid === wait.wakerTid)?.entry;
  const waker = places[nodes.place[root]].name + (wait.wakerTid ? ` (${wait.wakerTid})` : "");
  return [...lines, make("div", "waker", `Woken by ${waker}${entry ? `: ${entry}` : ""}`),
    ...(wait.wakerTid ? stackLines(model, wait.wakerNode) : [])];
}

/** @param {number[]} shares */
function shareLines(shares) {
  return ACTIVITIES.flatMap(({ title, colour }, activity) =>
    (shares[activity] >= 0.0005 ? [make("div", "", swatch(colour), `${title} ${percent(100 * shares[activity])}`)] : []));
}

/**
 * @param {Model} model
 * @param {import("./timeline_data.js").Lifetime} lifetime
 * @param {number | undefined} time undefined for the thread's whole lifetime
 */
export function describeLane(model, lifetime, time) {
  const head = make("div", "", make("b", "", lifetime.entry || "?"), ` ${lifetime.name} (${lifetime.pid}/${lifetime.tid})`);
  if (time === undefined) {
    const whole = lifetime.totals.reduce((sum, each) => sum + each, 0) || 1;
    return [head, ...shareLines(lifetime.totals.map((each) => each / whole))];
  }
  const piece = piecesOf(lifetime).find(({ start, end }) => start <= time && time < end);
  if (!piece) return [head];
  return [head, ...(piece.wait ? describeWait(model, piece.wait) : shareLines(piece.shares))];
}

/**
 * @param {import("./timeline_data.js").Interval[]} rows
 * @param {number} time
 */
export function describeInterval(rows, time) {
  const row = rows.find(({ start, length }) => start <= time && time < start + length);
  if (!row) return [];
  return [make("div", "", make("b", "", seconds(row.start / 1e6))),
    ...CHARTS.flatMap(({ series, format }) => series.map(
      ({ title, colour, of }) => make("div", "", swatch(colour), `${title} ${format(of(row))}`))),
    make("div", "faint", `Data ${bytes(row.data)}, virtual ${bytes(row.virtual)}`)];
}
