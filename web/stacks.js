// The stacks with only the layers that are on, and the samples that the filters let through.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{starts: Int32Array, places: Int32Array}} Paths Stack s, outermost first, is
 *   places[starts[s]] up to places[starts[s + 1]].
 */

/**
 * For each place, whether it is shown.
 * @param {Profile} profile
 * @param {string} off
 */
export function shownPlaces(profile, off) {
  const hidden = new Set(off.split("."));
  return Uint8Array.from(profile.places,
    (place) => +!hidden.has(place.cutsNative ? "native" : place.layer.id));
}

/**
 * @param {Profile} profile
 * @param {Uint8Array} shown
 * @returns {Paths}
 */
export function flatten({ nodes, stackNodes, places, noFrames }, shown) {
  const isFrame = Uint8Array.from(places, (place, id) => shown[id] & +(place.layer.id !== "threads"));
  const lengths = new Int32Array(nodes.parent.length);
  const hasFrames = new Uint8Array(nodes.parent.length);
  for (let node = 1; node < lengths.length; node++) {
    lengths[node] = lengths[nodes.parent[node]] + shown[nodes.place[node]];
    hasFrames[node] = hasFrames[nodes.parent[node]] | isFrame[nodes.place[node]];
  }
  const starts = new Int32Array(stackNodes.length + 1);
  stackNodes.forEach((node, stack) => {
    starts[stack + 1] = starts[stack] + lengths[node] + 1 - hasFrames[node];
  });
  const flat = new Int32Array(starts[stackNodes.length]);
  stackNodes.forEach((leaf, stack) => {
    let at = starts[stack + 1];
    if (!hasFrames[leaf]) flat[--at] = noFrames;
    for (let node = leaf; node; node = nodes.parent[node]) {
      if (shown[nodes.place[node]]) flat[--at] = nodes.place[node];
    }
  });
  return { starts, places: flat };
}

/**
 * One stack with every layer on, outermost first.
 * @param {Profile} profile
 * @param {number} stack
 */
export function wholeStack({ nodes, stackNodes }, stack) {
  const places = [];
  for (let node = stackNodes[stack]; node; node = nodes.parent[node]) places.push(nodes.place[node]);
  return places.reverse();
}

/**
 * For each stack, the index of the layer that was running.
 * @param {Profile} profile
 */
export function runningLayers({ nodes, stackNodes, places, layers }) {
  const marker = layers.findIndex((layer) => layer.id === "marker");
  return Uint8Array.from(stackNodes, (leaf) => {
    let node = leaf;
    while (node && places[nodes.place[node]].layer.id === "interpreter") node = nodes.parent[node];
    const layer = node ? places[nodes.place[node]].layer : undefined;
    return layer && layer.id !== "threads" ? layers.indexOf(layer) : marker;
  });
}

/**
 * What the thread filter calls a thread. Ids mean nothing from one recording to another.
 * @param {Profile} profile
 * @param {import("./profile.js").Thread} thread
 */
export function threadKey(profile, thread) {
  return thread.tid && !profile.comparison ? String(thread.tid) : thread.name;
}

/**
 * For each thread, whether it passes.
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
export function weigh({ samples, sides, stackNodes, threads: all }, threads, from, to) {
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
export function weighWaits({ timeline, stackNodes }, threads, from, to) {
  const weights = new Float64Array(stackNodes.length);
  const [first, last] = to > 0 ? [from * 1e6, to * 1e6] : [0, Infinity];
  for (const { life, stack, start, end } of timeline?.waits ?? []) {
    if (threads[life.thread]) weights[stack] += Math.max(0, Math.min(end, last) - Math.max(start, first));
  }
  return [weights];
}
