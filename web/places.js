// Reads the places of the stack tree, and groups them into functions and lines.
import { tint } from "./colours.js";

// These match the enums of the same names in src/format/html/write.c and src/recording/recording.h.
export const [NO_GAP, NATIVE_GAP, SCRIPT_GAP] = [0, 1, 2];
export const [OWN_FRAME, WAKER_MARKER, WAKER_FRAME] = [0, 1, 2];
export const [ORIGIN_NONE, ORIGIN_USER, ORIGIN_LIBRARY, ORIGIN_BUILTIN, ORIGIN_INTERPRETER, ORIGIN_SYSTEM] = [0, 1, 2, 3, 4, 5];
const [PLACE_NATIVE, PLACE_OWN, PLACE_HIDDEN, PLACE_IN_OWN_VIEW] = [1, 2, 4, 8];

/** How strong the colour of other code is, beside that of own code. */
const LIBRARY_STRENGTH = 0.45;

/**
 * @typedef {import("./profile.js").Layer} Layer
 * @typedef {import("./profile.js").Source} Source
 * @typedef {[string, string, string, number, number, number, number, number, number, number, string, string]} PlaceRow
 *
 * @typedef {object} Place A line of a function, in one layer; much like a pprof Location.
 * @property {string} name `symbol` or `plainName`, depending on the view
 * @property {string} symbol
 * @property {string} plainName
 * @property {string} file
 * @property {string} module
 * @property {string} package
 * @property {number} line
 * @property {Layer} layer
 * @property {Layer | undefined} language of an interpreter's own native code
 * @property {string} colour of its function, whatever layer that runs in here
 * @property {string} fill of its box
 * @property {Source | undefined} source
 * @property {number} origin
 * @property {boolean} isNative native code, including that in the layers of the collector, the global lock and the interpreter
 * @property {boolean} isOwn
 * @property {boolean} isHidden by --hide
 * @property {boolean} inOwnView the own view keeps it here; the same line may have another place that it does not keep
 * @property {number} gap for `[truncated]`, which frames are missing
 * @property {number} waker not OWN_FRAME if it belongs to the thread that ended a wait
 * @property {number} functionId the first place of the same function
 * @property {number} lineId the first place on the same line of it
 */

/**
 * An interpreter's file belongs to the language whose frames it calls or is called by.
 * @param {Place[]} places
 * @param {{parent: Int32Array, place: Int32Array}} nodes
 */
function setLanguages(places, nodes) {
  const isPart = places.map(({ isNative, origin }) => isNative && (origin === ORIGIN_BUILTIN || origin === ORIGIN_INTERPRETER));
  if (!isPart.includes(true)) return;
  /** @type {Map<string, Layer>} */
  const languages = new Map();
  for (let node = 1; node < nodes.place.length; node++) {
    if (!nodes.parent[node]) continue;
    const caller = nodes.place[nodes.parent[node]];
    const callee = nodes.place[node];
    if (isPart[caller] && places[callee].layer.isScript) languages.set(places[caller].module, places[callee].layer);
    if (isPart[callee] && places[caller].layer.isScript) languages.set(places[callee].module, places[caller].layer);
  }
  places.forEach((place, id) => { if (isPart[id]) place.language = languages.get(place.module); });
}

/**
 * Code is paler than own code of the same layer, and an interpreter's code has its language's pale colour.
 * @param {Place[]} places
 * @param {Layer} native
 */
function setColours(places, native) {
  const withOwnCode = new Set(places.filter((place) => place.isOwn).map((place) => place.layer));
  for (const place of places) {
    const layer = place.language ?? (place.isNative ? native : place.layer);
    const isPale = !place.isOwn && (place.language || withOwnCode.has(layer));
    place.colour = isPale ? tint(layer.colour, LIBRARY_STRENGTH) : layer.colour;
    place.fill = !place.isNative || place.layer === native ? place.colour : place.layer.colour;
  }
}

/**
 * The places have no functions yet: see withNames().
 * @param {PlaceRow[]} rows
 * @param {Layer[]} layers
 * @param {Source[]} sources
 * @param {{parent: Int32Array, place: Int32Array}} nodes
 */
export function readPlaces(rows, layers, sources, nodes) {
  /** @type {Place[]} */
  const places = rows.map(([symbol, file, module, line, layer, source, flags, gap, waker, origin, plainName, library]) => (
    { name: symbol, symbol, plainName: plainName || symbol, file, module, package: library, line, layer: layers[layer],
      language: undefined, colour: "", fill: "", source: sources[source - 1], origin, isNative: !!(flags & PLACE_NATIVE),
      isOwn: !!(flags & PLACE_OWN), isHidden: !!(flags & PLACE_HIDDEN), inOwnView: !!(flags & PLACE_IN_OWN_VIEW),
      gap, waker, functionId: 0, lineId: 0 }));
  setLanguages(places, nodes);
  setColours(places, /** @type {Layer} */ (layers.find(({ id }) => id === "native")));
  return places;
}

/**
 * A copy in which functions are named, and told apart, by one of their two names.
 * @param {Place[]} places
 * @param {"symbol" | "plainName"} naming
 * @returns {Place[]}
 */
export function withNames(places, naming) {
  /** @type {Map<string, number>} */
  const firsts = new Map();
  const first = (/** @type {string} */ key, /** @type {number} */ id) =>
    firsts.get(key) ?? (firsts.set(key, id), id);

  return places.map((place, id) => {
    // Native code is one function wherever it runs.
    const kind = place.isNative ? "native" : place.layer.id;
    const functionId = first(`${+!place.waker}${kind}\n${place[naming]}\n${place.file || place.module}`, id);
    const fill = naming === "plainName" && place.layer.id === "interpreter" ? place.colour : place.fill;
    return { ...place, name: place[naming], fill, functionId, lineId: first(`${functionId}:${place.line}`, id) };
  });
}
