// Counts by function, by caller and callee, and by line. A stack counts once towards each, however
// often it recurses.

/**
 * @typedef {import("./profile.js").Place} Place
 * @typedef {{places: Place[], paths: import("./stacks.js").Paths, weights: Float64Array[]}} Samples
 * @typedef {{id: number, counts: number[]}} Entry
 * @typedef {{id: number, self: number[], total: number[]}} FunctionRow
 */

/** Sums by id, in which a stack is added to an id at most once. */
export class Tally {
  /**
   * @param {number} size
   * @param {Float64Array[]} weights
   */
  constructor(size, weights) {
    this.weights = weights;
    this.sums = weights.map(() => new Float64Array(size));
    this.lastStack = new Int32Array(size).fill(-1);
    /** @type {number[]} */
    this.ids = [];
  }

  /**
   * @param {number} id
   * @param {number} stack
   */
  add(id, stack) {
    if (this.lastStack[id] === stack) return;
    if (this.lastStack[id] < 0) this.ids.push(id);
    this.lastStack[id] = stack;
    for (let side = 0; side < this.sums.length; side++) this.sums[side][id] += this.weights[side][stack];
  }

  /** @param {number} id */
  countsOf(id) {
    return this.sums.map((side) => side[id]);
  }

  /** @returns {Entry[]} */
  entries() {
    return this.ids.map((id) => ({ id, counts: this.countsOf(id) }));
  }
}

/**
 * Calls `visit` for each stack that has samples, with its range in paths.places less the thread
 * and the waker.
 * @param {Samples} samples
 * @param {(stack: number, start: number, end: number) => void} visit
 */
function forStacks({ places, paths, weights }, visit) {
  const last = weights[weights.length - 1];
  for (let stack = 0; stack < last.length; stack++) {
    if (!weights[0][stack] && !last[stack]) continue;
    const start = paths.starts[stack];
    visit(stack, start + +(places[paths.places[start]].layer.id === "threads"), paths.ownEnds[stack]);
  }
}

/**
 * @param {Samples} samples
 * @returns {FunctionRow[]}
 */
export function countFunctions(samples) {
  const ids = Int32Array.from(samples.places, (place) => place.functionId);
  const flat = samples.paths.places;
  const self = new Tally(ids.length, samples.weights);
  const total = new Tally(ids.length, samples.weights);
  forStacks(samples, (stack, start, end) => {
    for (let at = start; at < end; at++) total.add(ids[flat[at]], stack);
    self.add(ids[flat[end - 1]], stack);
  });
  return total.ids.map((id) => ({ id, self: self.countsOf(id), total: total.countsOf(id) }));
}

/**
 * `callingLines` has, for each caller, the place from which it calls the function most.
 * @param {Samples} samples
 * @param {number} functionId
 */
export function countNeighbours(samples, functionId) {
  const ids = Int32Array.from(samples.places, (place) => place.functionId);
  const flat = samples.paths.places;
  const callers = new Tally(ids.length, samples.weights);
  const callees = new Tally(ids.length, samples.weights);
  const sites = new Tally(ids.length, samples.weights);
  forStacks(samples, (stack, start, end) => {
    for (let at = start; at < end; at++) {
      if (ids[flat[at]] !== functionId) continue;
      if (at > start) callers.add(ids[flat[at - 1]], stack);
      if (at > start) sites.add(flat[at - 1], stack);
      if (at + 1 < end) callees.add(ids[flat[at + 1]], stack);
    }
  });
  const sum = (/** @type {Entry} */ { counts }) => counts[0] + (counts[1] ?? 0);
  const callingLines = new Map(sites.entries().sort((one, other) => sum(one) - sum(other)).map(({ id }) => [ids[id], id]));
  return { callers: callers.entries(), callees: callees.entries(), callingLines };
}

/**
 * The total counts of each line that some of the places are on.
 * @param {Samples} samples
 * @param {(place: Place) => boolean} wanted
 * @returns {Map<number, number[]>}
 */
export function countLines(samples, wanted) {
  /** @type {Map<number, number>} */
  const firsts = new Map();
  const ids = Int32Array.from(samples.places, (place, id) => {
    if (!place.line || !wanted(place)) return -1;
    return firsts.get(place.line) ?? (firsts.set(place.line, id), id);
  });
  const flat = samples.paths.places;
  const tally = new Tally(ids.length, samples.weights);
  if (!firsts.size) return new Map();
  forStacks(samples, (stack, start, end) => {
    for (let at = start; at < end; at++) if (ids[flat[at]] >= 0) tally.add(ids[flat[at]], stack);
  });
  return new Map(tally.entries().map(({ id, counts }) => [samples.places[id].line, counts]));
}

/**
 * For each line of a function, the functions that it calls.
 * @param {Samples} samples
 * @param {(place: Place) => boolean} wanted
 * @returns {Map<number, Entry[]>}
 */
export function countCallsByLine(samples, wanted) {
  const { places, paths, weights } = samples;
  const lines = Int32Array.from(places, (place) => (wanted(place) ? place.line : 0));
  /** @type {Map<number, Map<number, Entry & {lastStack: number}>>} */
  const calls = new Map();
  forStacks(samples, (stack, start, end) => {
    for (let at = start; at + 1 < end; at++) {
      const line = lines[paths.places[at]];
      if (!line) continue;
      const id = places[paths.places[at + 1]].functionId;
      const callees = calls.get(line) ?? new Map();
      const callee = callees.get(id) ?? { id, counts: weights.map(() => 0), lastStack: -1 };
      if (callee.lastStack !== stack) weights.forEach((side, index) => { callee.counts[index] += side[stack]; });
      callee.lastStack = stack;
      calls.set(line, callees.set(id, callee));
    }
  });
  return new Map([...calls].map(([line, callees]) => [line, [...callees.values()]]));
}
