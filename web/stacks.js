// Lists each stack's frames in a view, and sums samples by thread and time range.
import { WAKER_MARKER } from "./places.js";
import { CUT, DRAWN, FOLDED, UNFOLDED } from "./view.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./view.js").View} View
 * @typedef {{starts: Int32Array, ownEnds: Int32Array, ends: Int32Array, places: Int32Array, hasRun: Uint8Array}} Paths
 *   Stack s, outermost first, is places[starts[s]] up to places[ends[s]]. From ownEnds[s] on, the
 *   frames are its waker's. `hasRun` is 1 beside a frame that has frames to fold and unfold.
 */

/**
 * Returns a function that walks a stack from its innermost frame, and calls `visit` with each frame
 * and whether it is drawn. A thread without any frame to draw gets `[no frames]`.
 * @param {Profile} profile
 * @param {View} view
 * @param {number} depth the most frames of the waiter, and of its waker; 0 for no limit
 * @returns {(stack: number, visit: (place: number, isDrawn: boolean, hasRun?: boolean) => void) => void}
 */
function stackWalker({ nodes, stackNodes, places, noFrames }, { nodes: kinds }, depth) {
  const isThread = Uint8Array.from(places, (place) => +(place.layer.id === "threads"));
  const isWakerMarker = Uint8Array.from(places, (place) => +(place.waker === WAKER_MARKER));
  const gaps = Uint8Array.from(places, (place) => place.gap);
  const limit = depth || nodes.parent.length;
  return (stack, visit) => {
    let node = stackNodes[stack];
    let room = limit;
    let isEmpty = true;
    let inRun = false;
    for (; node && !isThread[nodes.place[node]]; node = nodes.parent[node]) {
      const place = nodes.place[node];
      const kind = kinds[node];
      if (isWakerMarker[place]) {
        room = limit;
        isEmpty = true;
        visit(place, kind === DRAWN);
      } else if ((kind === DRAWN || kind === UNFOLDED) && room) {
        // Stop at a gap: the frames beyond it would seem to have called those inside it.
        room = gaps[place] ? 0 : room - 1;
        isEmpty = false;
        visit(place, true, inRun && kind === DRAWN);
      } else {
        if (kind === CUT) room = 0;
        visit(place, false);
      }
      inRun = kind === FOLDED || kind === UNFOLDED || (inRun && kind !== DRAWN);
    }
    if (isEmpty) visit(noFrames, true);
    if (node) visit(nodes.place[node], kinds[node] === DRAWN);
  };
}

/**
 * @param {Profile} profile
 * @param {View} view
 * @param {number} depth
 * @returns {Paths}
 */
export function flatten(profile, view, depth) {
  const { nodes, stackNodes, places } = profile;
  const walk = stackWalker(profile, view, depth);
  const ofWaker = Uint8Array.from(places, (place) => place.waker);
  const lengths = new Int32Array(nodes.parent.length);
  for (let node = 1; node < lengths.length; node++) {
    lengths[node] = lengths[nodes.parent[node]] + +(view.nodes[node] === DRAWN || view.nodes[node] === UNFOLDED);
  }
  let size = 0;
  // Each stack gets room for all of its shown frames and for `[no frames]`, and fills it from the end.
  const ends = Int32Array.from(stackNodes, (node) => (size += lengths[node] + 1));
  const paths = { starts: ends.slice(), ownEnds: ends.slice(), ends, places: new Int32Array(size), hasRun: new Uint8Array(size) };
  let stack = 0;
  const add = (/** @type {number} */ place, /** @type {boolean} */ isDrawn, hasRun = false) => {
    if (!isDrawn) return;
    paths.places[--paths.starts[stack]] = place;
    if (hasRun) paths.hasRun[paths.starts[stack]] = 1;
    if (ofWaker[place]) paths.ownEnds[stack] = paths.starts[stack];
  };
  for (; stack < stackNodes.length; stack++) walk(stack, add);
  return paths;
}

/**
 * One stack, outermost first, including the frames that are not drawn.
 * @param {Profile} profile
 * @param {View} view
 * @param {number} stack
 */
export function wholeStack(profile, view, stack) {
  /** @type {{place: number, isDrawn: boolean}[]} */
  const frames = [];
  stackWalker(profile, view, profile.depth)(stack, (place, isDrawn) => frames.push({ place, isDrawn }));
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
 * @param {boolean} withIdle
 */
export function sumWaits({ timeline, stackNodes }, threads, from, to, withIdle) {
  const weights = new Float64Array(stackNodes.length);
  const [first, last] = to > 0 ? [from * 1e6, to * 1e6] : [0, Infinity];
  const inRange = (/** @type {number} */ start, /** @type {number} */ end) => Math.max(0, Math.min(end, last) - Math.max(start, first));
  for (const { lifetime, stack, preemptedStack, start, woken, end, isSetAside } of timeline?.waits ?? []) {
    if ((isSetAside && !withIdle) || !threads[lifetime.thread]) continue;
    weights[stack] += inRange(start, woken);
    weights[preemptedStack] += inRange(woken, end);
  }
  return [weights];
}
