// One stack as a list of frames, innermost first: a wait's, a waker's, or that of a table's row.
import { make, swatch } from "./dom.js";
import { label } from "./format.js";
import { DRAWN, UNFOLDED } from "./view.js";

/** A brief list has this many frames on each side of the innermost own one, and of where the stack ends. */
const [CALLEES_SHOWN, CALLERS_SHOWN, INNERMOST_SHOWN] = [1, 3, 2];
const FRAMES_WITHOUT_OWN = 8;
const SOURCE_LENGTH_MAX = 200;

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./profile.js").Place} Place
 */

/**
 * The places that the view draws. The innermost own one is among them whatever layers are off.
 * @param {Model} model
 * @param {number} leaf a node
 */
export function placesOfStack({ profile: { nodes, places }, view }, leaf) {
  const ids = [];
  let hasOwn = false;
  for (let node = leaf; node; node = nodes.parent[node]) {
    const place = places[nodes.place[node]];
    const isDrawn = view.nodes[node] === DRAWN || view.nodes[node] === UNFOLDED;
    if (place.layer.id === "threads" || !(isDrawn || (place.isOwn && !place.isHidden && !hasOwn))) continue;
    hasOwn ||= place.isOwn;
    ids.push(nodes.place[node]);
    if (place.gap) break;
  }
  return ids;
}

/** @param {Place} place */
function sourceLine({ source, line }) {
  return !source || source.changed || !line ? "" : (source.text.split("\n", line)[line - 1] ?? "").trim().slice(0, SOURCE_LENGTH_MAX);
}

/**
 * @param {Place[]} frames
 * @param {number} own the index of the innermost own frame, or -1
 * @returns {(index: number) => boolean}
 */
function briefSelection(frames, own) {
  const script = frames.findIndex((place) => place.layer.isScript);
  const first = Math.max(0, script >= 0 ? script - 1 : frames.findIndex((place) => place.layer.id !== "kernel"));
  if (own < 0) return (index) => index >= first && index < first + FRAMES_WITHOUT_OWN;
  return (index) => (index >= own - CALLEES_SHOWN && index <= own + CALLERS_SHOWN) || (index >= first && index < first + INNERMOST_SHOWN);
}

/**
 * The innermost own frame is in bold, above its source line.
 * @param {Model} model
 * @param {number} leaf a node
 * @param {(count: number) => HTMLElement} [makeGap] makes the list brief, and stands for frames left out
 */
export function listStack(model, leaf, makeGap) {
  const ids = placesOfStack(model, leaf);
  const frames = ids.map((id) => model.profile.places[id]);
  const own = frames.findIndex((place) => place.isOwn);
  const isKept = makeGap ? briefSelection(frames, own) : () => true;
  const lines = [];
  for (let index = 0; index < frames.length; index++) {
    let end = index;
    while (end < frames.length && !isKept(end)) end++;
    if (makeGap && end - index > 1) {
      lines.push(makeGap(end - index));
      index = end - 1;
      continue;
    }
    const line = make("div", "frame", swatch(frames[index].colour), label(frames[index], true));
    const source = index === own ? sourceLine(frames[index]) : "";
    line.classList.toggle("own", index === own);
    line.classList.toggle("match", !!model.matches?.places[ids[index]]);
    lines.push(line, ...(source ? [make("div", "frame-source", source)] : []));
  }
  return lines;
}
