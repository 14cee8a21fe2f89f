// Counts by the innermost line of own code, whatever runs beneath it, like `self` in the view `own_lines`.
import { Tally } from "./function_counts.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{own: Int32Array, exits: Int32Array}} OwnLeaves By stack: its innermost own place, and the
 *   next one of the own view; -1 for none.
 */

/**
 * A block or lambda counts for the line that holds it, if it is all on that line.
 * @param {import("./places.js").Place} inner
 * @param {import("./places.js").Place} outer
 */
function isSameLine(inner, outer) {
  return inner.line > 0 && inner.line === outer.line && inner.file === outer.file && inner.name !== outer.name;
}

/**
 * @param {{nodes: {parent: Int32Array, place: Int32Array}, places: import("./places.js").Place[], stackNodes: number[]}} profile
 * @returns {OwnLeaves}
 */
export function findOwnLeaves({ nodes, places, stackNodes }) {
  const counts = Uint8Array.from(places, (place) => +(place.inOwnView && !place.waker));
  const isOwn = Uint8Array.from(places, (place) => +place.isOwn);
  const own = new Int32Array(nodes.parent.length).fill(-1);
  const exits = own.slice();
  for (let node = 1; node < own.length; node++) {
    const parent = nodes.parent[node];
    const place = nodes.place[node];
    if (counts[place] && isOwn[place] && (own[parent] < 0 || !isSameLine(places[place], places[own[parent]]))) {
      own[node] = place;
    } else {
      own[node] = own[parent];
      exits[node] = exits[parent] < 0 && counts[place] && !isOwn[place] ? place : exits[parent];
    }
  }
  return { own: Int32Array.from(stackNodes, (node) => own[node]), exits: Int32Array.from(stackNodes, (node) => exits[node]) };
}

/**
 * @param {Profile} profile with plain names
 * @param {Float64Array[]} weights
 * @param {"lineId" | "functionId"} key
 */
export function countOwn({ ownLeaves: { own }, places }, weights, key) {
  const tally = new Tally(places.length, weights);
  own.forEach((place, stack) => place >= 0 && tally.add(places[place][key], stack));
  return tally.entries().filter(({ counts }) => counts.some(Boolean));
}

/**
 * The function in which a line spends most of its time outside own code, and that count.
 * @param {Profile} profile with plain names
 * @param {Float64Array[]} weights
 * @param {number} lineId
 */
export function dearestExit({ ownLeaves: { own, exits }, places }, weights, lineId) {
  const tally = new Tally(places.length, weights);
  own.forEach((place, stack) => {
    if (exits[stack] >= 0 && places[place]?.lineId === lineId) tally.add(places[exits[stack]].functionId, stack);
  });
  return tally.entries().sort((one, other) => other.counts[0] - one.counts[0]).at(0);
}

/**
 * The state that has most of a line's time, if one has.
 * @param {Profile} profile with plain names
 * @param {Float64Array} weights
 * @param {number} lineId
 */
export function mainState({ ownLeaves: { own }, places, states, stackStates }, weights, lineId) {
  if (!states.length) return undefined;
  const counts = new Float64Array(states.length);
  own.forEach((place, stack) => { if (places[place]?.lineId === lineId) counts[stackStates[stack]] += weights[stack]; });
  const whole = counts.reduce((sum, count) => sum + count, 0);
  return states.find((_, state) => counts[state] > whole / 2);
}
