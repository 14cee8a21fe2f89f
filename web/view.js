// Decides which nodes of the stack tree are drawn. The full stack follows src/recording/view.c. The
// frames of the own view are marked in the data, and what lies between them can be unfolded.
import { NATIVE_GAP, ORIGIN_INTERPRETER, ORIGIN_SYSTEM, SCRIPT_GAP, WAKER_MARKER } from "./places.js";

/**
 * What becomes of a node. FOLDED and UNFOLDED are in the run of a non-own frame of the own view.
 * CUT is a `[truncated]` that is not drawn, but still ends the stack.
 */
export const [HIDDEN, DRAWN, FOLDED, UNFOLDED, CUT] = [0, 1, 2, 3, 4];

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./places.js").Place} Place
 *
 * @typedef {object} View
 * @property {Uint8Array} shown by place, whether it is drawn without unfolding anything
 * @property {Uint8Array} nodes by node, one of the constants above
 * @property {Set<number>} unfolded functionIds
 */

/**
 * For each place, whether its layer is on.
 * @param {Profile} profile
 * @param {Set<string>} off
 */
function placesInLayers({ layers, places }, off) {
  const hidesScripts = layers.some((layer) => layer.isScript && off.has(layer.id)) &&
    places.every(({ layer }) => !layer.isScript || off.has(layer.id));
  return Uint8Array.from(places, ({ layer, isNative, gap, waker }) => {
    if (off.has(layer.id) || (waker && off.has("waker"))) return 0;
    if (gap === SCRIPT_GAP) return +!hidesScripts;
    return +!(off.has("native") && (gap === NATIVE_GAP || (isNative && layer.id !== "interpreter")));
  });
}

/**
 * Whether two frames of one plain name read as one call: parts of one function, or nameless code of one file.
 * @param {Place} outer
 * @param {Place} inner
 */
function isSameCall(outer, inner) {
  return inner.isNative && !(outer.inOwnView && inner.inOwnView) &&
    (outer.symbol !== inner.symbol || inner.name[0] === "[");
}

/**
 * @param {Profile} profile with plain names
 * @param {Uint8Array} allowed by place
 * @param {Set<number> | undefined} unfolded undefined to draw everything
 */
function foldNodes({ nodes: { parent, place: placeOf }, places }, allowed, unfolded) {
  const kinds = new Uint8Array(parent.length);
  /** By node: what becomes of the frames below it, up to the next one of the own view. */
  const runs = new Uint8Array(parent.length);
  /** By node: the innermost place that is drawn or folded. */
  const callers = new Int32Array(parent.length).fill(-1);
  const anchors = Uint8Array.from(places, (place) => +(place.inOwnView || place.layer.id === "threads"));
  const opens = Uint8Array.from(places, (place, id) => {
    if (!unfolded) return DRAWN;
    if (!allowed[id] || place.isOwn || place.gap || place.waker === WAKER_MARKER || place.layer.id === "threads") return HIDDEN;
    return unfolded.has(place.functionId) ? UNFOLDED : FOLDED;
  });
  const functions = Int32Array.from(places, (place) => place.functionId);
  const isSystem = Uint8Array.from(places, (place) => +(place.origin === ORIGIN_SYSTEM));
  runs[0] = unfolded ? HIDDEN : DRAWN;
  for (let node = 1; node < parent.length; node++) {
    const id = placeOf[node];
    const caller = callers[parent[node]];
    runs[node] = anchors[id] ? opens[id] : runs[parent[node]];
    const repeats = caller >= 0 && functions[caller] === functions[id] && !(unfolded && anchors[id]) &&
      isSameCall(places[caller], places[id]);
    const startsThread = !anchors[id] && isSystem[id] && (caller < 0 || places[caller].layer.id === "threads");
    if (allowed[id] && !repeats && !startsThread) kinds[node] = anchors[id] ? DRAWN : runs[node];
    callers[node] = kinds[node] ? id : caller;
  }
  return kinds;
}

/**
 * @param {Profile} profile
 * @param {string} frames with `off` and `unfolded`, as in the state
 * @param {string} off
 * @param {string} unfolded
 * @returns {View}
 */
export function makeView(profile, frames, off, unfolded) {
  const { nodes, places } = profile;
  const layersOff = new Set(off.split("."));
  const open = new Set(unfolded.split(".").filter(Boolean).map(Number));
  if (frames === "full") {
    const inLayers = placesInLayers(profile, layersOff);
    const shown = inLayers.map((isOn, id) => +(isOn && !places[id].isHidden));
    const kinds = shown.map((isShown, id) => (isShown ? DRAWN : inLayers[id] && places[id].gap ? CUT : HIDDEN));
    const byNode = new Uint8Array(nodes.place.length);
    for (let node = 1; node < byNode.length; node++) byNode[node] = kinds[nodes.place[node]];
    return { shown, nodes: byNode, unfolded: open };
  }
  // Here the interpreter's layer holds built-ins, which are shown as any native code is.
  if (layersOff.has("native")) layersOff.add("interpreter");
  else layersOff.delete("interpreter");
  const allowed = placesInLayers(profile, layersOff).map((isOn, id) =>
    +(isOn && !places[id].isHidden && (places[id].inOwnView || places[id].origin !== ORIGIN_INTERPRETER)));
  return { unfolded: open, nodes: foldNodes(profile, allowed, frames === "own" ? open : undefined),
    shown: allowed.map((isOn, id) => +(isOn && (frames !== "own" || places[id].inOwnView || places[id].layer.id === "threads"))) };
}
