// Filters stacks by the enabled layers, and samples by thread and time range.
// src/recording/view.c picks the same frames for every other output.
import { NATIVE_GAP, SCRIPT_GAP, WAKER_MARKER } from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{starts: Int32Array, ownEnds: Int32Array, ends: Int32Array, places: Int32Array}} Paths
 *   Stack s, outermost first, is places[starts[s]] up to places[ends[s]]. From ownEnds[s] on, the
 *   frames are its waker's.
 */

/**
 * For each place, whether it is shown.
 * @param {Profile} profile
 * @param {string} off
 */
export function shownPlaces(profile, off) {
  const hidden = new Set(off.split("."));
  const hidesScripts = profile.layers.some((layer) => layer.isScript && hidden.has(layer.id)) &&
    profile.places.every(({ layer }) => !layer.isScript || hidden.has(layer.id));
  return Uint8Array.from(profile.places, ({ layer, isNative, gap, waker }) => {
    if (hidden.has(layer.id) || (waker && hidden.has("waker"))) return 0;
    if (gap === SCRIPT_GAP) return +!hidesScripts;
    return +!(hidden.has("native") && (gap === NATIVE_GAP || (isNative && layer.id !== "interpreter")));
  });
}

/**
 * Returns a function that walks a stack from its innermost frame, and calls `visit` with each frame
 * and whether it is drawn. A thread without any frame to draw gets `[no frames]`.
 * @param {Profile} profile
 * @param {Uint8Array} shown
 * @param {number} depth the most frames of the waiter, and of its waker; 0 for no limit
 * @returns {(stack: number, visit: (place: number, isDrawn: boolean) => void) => void}
 */
function stackWalker({ nodes, stackNodes, places, noFrames }, shown, depth) {
  const isThread = Uint8Array.from(places, (place) => +(place.layer.id === "threads"));
  const isWakerMarker = Uint8Array.from(places, (place) => +(place.waker === WAKER_MARKER));
  const gaps = Uint8Array.from(places, (place) => place.gap);
  const limit = depth || nodes.parent.length;
  return (stack, visit) => {
    let node = stackNodes[stack];
    let room = limit;
    for (; node && !isThread[nodes.place[node]]; node = nodes.parent[node]) {
      const place = nodes.place[node];
      if (isWakerMarker[place]) {
        room = limit;
        visit(place, !!shown[place]);
      } else if (shown[place] && room) {
        // Stop at a gap: the frames beyond it would seem to have called those inside it.
        room = gaps[place] ? 0 : room - 1;
        visit(place, true);
      } else {
        visit(place, false);
      }
    }
    if (room === limit) visit(noFrames, true);
    if (node) visit(nodes.place[node], !!shown[nodes.place[node]]);
  };
}

/**
 * @param {Profile} profile
 * @param {Uint8Array} shown
 * @param {number} depth
 * @returns {Paths}
 */
export function flatten(profile, shown, depth) {
  const { nodes, stackNodes, places } = profile;
  const walk = stackWalker(profile, shown, depth);
  const ofWaker = Uint8Array.from(places, (place) => place.waker);
  const lengths = new Int32Array(nodes.parent.length);
  for (let node = 1; node < lengths.length; node++) lengths[node] = lengths[nodes.parent[node]] + shown[nodes.place[node]];
  let size = 0;
  // Each stack gets room for all of its shown frames and for `[no frames]`, and fills it from the end.
  const ends = Int32Array.from(stackNodes, (node) => (size += lengths[node] + 1));
  const paths = { starts: ends.slice(), ownEnds: ends.slice(), ends, places: new Int32Array(size) };
  let stack = 0;
  const add = (/** @type {number} */ place, /** @type {boolean} */ isDrawn) => {
    if (!isDrawn) return;
    paths.places[--paths.starts[stack]] = place;
    if (ofWaker[place]) paths.ownEnds[stack] = paths.starts[stack];
  };
  for (; stack < stackNodes.length; stack++) walk(stack, add);
  return paths;
}

/**
 * One stack, outermost first, including the frames that are not drawn.
 * @param {Profile} profile
 * @param {Uint8Array} shown
 * @param {number} stack
 */
export function wholeStack(profile, shown, stack) {
  /** @type {{place: number, isDrawn: boolean}[]} */
  const frames = [];
  stackWalker(profile, shown, profile.depth)(stack, (place, isDrawn) => frames.push({ place, isDrawn }));
  frames.reverse();
  // Move `[no frames]` after the hidden frames, so that they keep the depths that zoomDepth counts.
  const at = frames.findIndex(({ place }) => place === profile.noFrames);
  if (at >= 0) {
    const added = frames.splice(at, 1);
    frames.splice(frames.filter(({ place }) => !profile.places[place].waker).length, 0, ...added);
  }
  return frames;
}

/**
 * For each stack, the index of the layer that was running, or waiting.
 * @param {Profile} profile
 */
export function runningLayers({ nodes, stackNodes, places, layers }) {
  const marker = layers.findIndex((layer) => layer.id === "marker");
  const isSkipped = Uint8Array.from(places, (place) => +(!!place.waker || place.layer.id === "interpreter"));
  return Uint8Array.from(stackNodes, (leaf) => {
    let node = leaf;
    while (node && isSkipped[nodes.place[node]]) node = nodes.parent[node];
    const layer = node ? places[nodes.place[node]].layer : undefined;
    return layer && layer.id !== "threads" ? layers.indexOf(layer) : marker;
  });
}

/**
 * A thread's key in the thread filter. A comparison uses names, since tids differ between recordings.
 * @param {Profile} profile
 * @param {import("./profile.js").Thread} thread
 */
export function threadKey(profile, thread) {
  return thread.tid && !profile.comparison ? String(thread.tid) : thread.scriptName || thread.name;
}

/**
 * For each thread, whether it passes the process and thread filters.
 * @param {Profile} profile
 * @param {string} process
 * @param {string} thread
 */
export function chosenThreads(profile, process, thread) {
  return Uint8Array.from(profile.threads, (each) =>
    +((!process || String(each.pid) === process) && (!thread || threadKey(profile, each) === thread)));
}

/**
 * For each side, the count of each stack.
 * @param {Profile} profile
 * @param {Uint8Array} threads
 * @param {number} from
 * @param {number} to
 */
export function sumSamples({ samples, sides, stackNodes, threads: all }, threads, from, to) {
  const weights = sides.map(() => new Float64Array(stackNodes.length));
  const ofThread = all.map((thread) => weights[thread.side]);
  const perSecond = 1e9 / sides[0].sliceNs;
  const timed = to > 0 && sides[0].sliceNs > 0;
  const first = timed ? Math.round(from * perSecond) : 0;
  const end = timed ? Math.round(to * perSecond) : Infinity;
  for (let index = 0; index < samples.length; index++) {
    const thread = samples.thread[index];
    if (threads[thread] && samples.slice[index] >= first && samples.slice[index] < end) {
      ofThread[thread][samples.stack[index]] += samples.count[index];
    }
  }
  return weights;
}

/**
 * The same for a timeline's waits, in microseconds.
 * @param {Profile} profile
 * @param {Uint8Array} threads
 * @param {number} from
 * @param {number} to
 */
export function sumWaits({ timeline, stackNodes }, threads, from, to) {
  const weights = new Float64Array(stackNodes.length);
  const [first, last] = to > 0 ? [from * 1e6, to * 1e6] : [0, Infinity];
  for (const { lifetime, stack, start, end } of timeline?.waits ?? []) {
    if (threads[lifetime.thread]) weights[stack] += Math.max(0, Math.min(end, last) - Math.max(start, first));
  }
  return [weights];
}
