// The model: all data derived from the profile and the state. Each part is memoized on its inputs,
// so a view can compare by identity to decide whether to redraw.
import { CallTree } from "./call_tree.js";
import { Scale } from "./changes.js";
import { label } from "./format.js";
import { countFunctions } from "./function_counts.js";
import { Matcher } from "./matcher.js";
import { chosenThreads, flatten, runningLayers, shownPlaces, sumSamples, sumWaits, wholeStack } from "./stacks.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {ReturnType<ReturnType<typeof modelBuilder>>} Model
 */

/**
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} compute
 * @returns {(...inputs: Inputs) => Result}
 */
export function memoize(compute) {
  /** @type {{inputs: Inputs, result: Result} | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, index) => input !== inputs[index])) {
      last = { inputs, result: compute(...inputs) };
    }
    return last.result;
  };
}

/**
 * @param {Profile} profile
 * @param {string} text
 * @param {import("./stacks.js").Paths} paths
 */
function search(profile, text, paths) {
  if (!text) return undefined;
  const matcher = new Matcher(text, (name) => profile.places.some(
    (place) => name === place.name || name === label(place, true) || name === label(place, false)));
  const places = Uint8Array.from(profile.places,
    (place) => +[place.name, label(place, true), label(place, false)].some((each) => matcher.test(each)));
  const stacks = Uint8Array.from(profile.stackNodes, (_, stack) => {
    for (let at = paths.starts[stack]; at < paths.ownEnds[stack]; at++) {
      if (places[paths.places[at]]) return 1;
    }
    return 0;
  });
  const functions = new Set(
    profile.places.filter((_, id) => places[id]).map((place) => place.functionId));
  return { problem: matcher.problem, places, stacks, functions };
}

/**
 * The frames of a stack in the tree's direction, including those of hidden layers.
 * @param {Profile} profile
 * @param {Uint8Array} shown
 * @param {boolean} inverted
 * @param {number} stack
 */
function framesAlong(profile, shown, inverted, stack) {
  const frames = wholeStack(profile, shown, stack);
  return inverted ? frames.filter(({ place }) => !profile.places[place].waker).reverse() : frames;
}

/**
 * The state that zooms to a box.
 * @param {Model} model
 * @param {import("./call_tree.js").Box} box
 */
export function zoomTo({ profile, shown, tree, state }, box) {
  if (!box.depth) return { zoomStack: -1, zoomDepth: 0 };
  const zoomStack = tree.order[box.from];
  let left = box.depth;
  const index = framesAlong(profile, shown, tree.inverted, zoomStack)
    .findIndex(({ isDrawn }) => isDrawn && !--left);
  return { zoomStack, zoomDepth: index + 1, zoomByFunction: !state.lines };
}

/**
 * The reverse of zoomTo(). If the filters leave a frame no samples, its nearest caller is found instead.
 * @param {{profile: Profile, shown: Uint8Array, tree: CallTree}} model
 * @param {{zoomStack: number, zoomDepth: number, zoomByFunction?: boolean}} position
 */
export function findBox({ profile, shown, tree }, { zoomStack, zoomDepth, zoomByFunction = false }) {
  const path = zoomStack in profile.stackNodes
    ? framesAlong(profile, shown, tree.inverted, zoomStack).slice(0, zoomDepth) : [];
  const wanted = path.filter(({ isDrawn }) => isDrawn).map(({ place }) => place);
  const box = tree.follow(wanted, zoomByFunction);
  return { box, missed: box.depth < wanted.length ? profile.places[wanted[wanted.length - 1]] : undefined };
}

/** @param {Profile} profile */
export function modelBuilder(profile) {
  const { places } = profile;
  const layerOfStack = runningLayers(profile);
  const shownFor = memoize(shownPlaces);
  const pathsFor = memoize(flatten);
  const cutPathsFor = memoize(flatten);
  const threadsFor = memoize(chosenThreads);
  const weightsFor = memoize(sumSamples);
  const waitsFor = memoize(sumWaits);
  const searchFor = memoize(search);
  const functionsFor = memoize(countFunctions);
  const samplesFor = memoize(
    (/** @type {import("./stacks.js").Paths} */ paths, /** @type {Float64Array[]} */ weights) => {
      const totals = weights.map((side) => side.reduce((sum, count) => sum + count, 0));
      return { places, paths, weights, scale: new Scale(totals, profile.comparison) };
    });
  const treeFor = memoize(
    (/** @type {ReturnType<typeof samplesFor>} */ { weights, scale }, /** @type {import("./stacks.js").Paths} */ paths,
      /** @type {boolean} */ lines, /** @type {boolean} */ inverted) =>
      new CallTree(places, paths, weights, scale, { lines, inverted }));

  return (/** @type {import("./state.js").State} */ state) => {
    const shown = shownFor(profile, state.off);
    const threads = threadsFor(profile, state.process, state.thread);
    const waiting = state.waiting && !!profile.timeline;
    const samples = samplesFor(pathsFor(profile, shown, 0),
      (waiting ? waitsFor : weightsFor)(profile, threads, state.from, state.to));
    // The depth limit applies only to the flame graph. Totals need whole stacks.
    const graphPaths = profile.depth ? cutPathsFor(profile, shown, profile.depth) : samples.paths;
    const tree = treeFor(samples, graphPaths, state.lines, state.inverted);
    const { box: zoomed, missed } = findBox({ profile, shown, tree }, state);
    return { profile, state, shown, threads, samples, tree, layerOfStack, zoomed,
      scale: samples.scale,
      measure: waiting ? { unit: "microseconds", periodNs: 1000 } : profile.sides[0],
      /** The frame that was zoomed to, if the filters leave it no samples. */
      missed,
      matches: searchFor(profile, state.search, samples.paths),
      functions: functionsFor(samples) };
  };
}
