// The model: all data derived from the profile and the state. Each part is memoized on its inputs,
// so a view can compare by identity to decide whether to redraw.
import { CallTree } from "./call_tree.js";
import { Scale } from "./changes.js";
import { label } from "./format.js";
import { countFunctions } from "./function_counts.js";
import { Matcher } from "./matcher.js";
import { countOwn } from "./own_lines.js";
import { withNames } from "./places.js";
import { runningLayers } from "./running.js";
import { chosenThreads, flatten, sumSamples, sumWaits, wholeStack } from "./stacks.js";
import { chosenStacks } from "./states.js";
import { makeView } from "./view.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./view.js").View} View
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
  const spellings = (/** @type {import("./places.js").Place} */ place) => [...new Set([place.symbol, place.plainName])]
    .flatMap((name) => (place.file ? [name, label({ ...place, name }, true), label({ ...place, name }, false)] : [name]));
  const matcher = new Matcher(text, (name) => profile.places.some((place) => spellings(place).includes(name)));
  const places = Uint8Array.from(profile.places, (place) => +spellings(place).some((each) => matcher.test(each)));
  const stacks = Uint8Array.from(profile.stackNodes, (_, stack) => {
    for (let at = paths.starts[stack]; at < paths.ownEnds[stack]; at++) {
      if (places[paths.places[at]]) return 1;
    }
    return 0;
  });
  const functions = new Set(
    profile.places.filter((_, id) => places[id]).map((place) => place.functionId));
  const lines = new Set(profile.places.filter((_, id) => places[id]).map((place) => place.lineId));
  return { problem: matcher.problem, places, stacks, functions, lines };
}

/**
 * The frames of a stack in the tree's direction, including those of hidden layers.
 * @param {Profile} profile
 * @param {View} view
 * @param {boolean} inverted
 * @param {number} stack
 */
function framesAlong(profile, view, inverted, stack) {
  const frames = wholeStack(profile, view, stack);
  return inverted ? frames.filter(({ place }) => !profile.places[place].waker).reverse() : frames;
}

/**
 * The state that zooms to a box.
 * @param {Model} model
 * @param {import("./call_tree.js").Box} box
 */
export function zoomTo({ profile, view, tree, state }, box) {
  if (!box.depth) return { zoomStack: -1, zoomDepth: 0 };
  const zoomStack = tree.order[box.from];
  let left = box.depth;
  const index = framesAlong(profile, view, tree.inverted, zoomStack)
    .findIndex(({ isDrawn }) => isDrawn && !--left);
  return { zoomStack, zoomDepth: index + 1, zoomByFunction: !state.lines };
}

/**
 * The reverse of zoomTo(). If the filters leave a frame no samples, its nearest caller is found instead.
 * @param {{profile: Profile, view: View, tree: CallTree}} model
 * @param {{zoomStack: number, zoomDepth: number, zoomByFunction?: boolean}} position
 */
export function findBox({ profile, view, tree }, { zoomStack, zoomDepth, zoomByFunction = false }) {
  const path = zoomStack in profile.stackNodes
    ? framesAlong(profile, view, tree.inverted, zoomStack).slice(0, zoomDepth) : [];
  const wanted = path.filter(({ isDrawn }) => isDrawn).map(({ place }) => place);
  const box = tree.follow(wanted, zoomByFunction);
  return { box, missed: box.depth < wanted.length ? profile.places[wanted[wanted.length - 1]] : undefined };
}

/** @param {Profile} bySymbol */
export function modelBuilder(bySymbol) {
  const plainProfile = { ...bySymbol, places: withNames(bySymbol.places, "plainName") };
  const layerOfStack = runningLayers(bySymbol);
  const viewFor = memoize(makeView);
  const pathsFor = memoize(flatten);
  const cutPathsFor = memoize(flatten);
  const threadsFor = memoize(chosenThreads);
  const weightsFor = memoize(sumSamples);
  const waitsFor = memoize(sumWaits);
  const stacksFor = memoize(chosenStacks);
  const chosenWeightsFor = memoize((/** @type {Float64Array[]} */ weights, /** @type {Uint8Array | undefined} */ stacks) =>
    (stacks ? weights.map((side) => side.map((count, stack) => count * stacks[stack])) : weights));
  const searchFor = memoize(search);
  const functionsFor = memoize(countFunctions);
  const ownLinesFor = memoize((/** @type {Float64Array[]} */ weights) =>
    countOwn(plainProfile, weights, "lineId").sort((one, other) => other.counts[0] - one.counts[0]));
  const samplesFor = memoize((/** @type {Profile} */ { places, comparison }, /** @type {import("./stacks.js").Paths} */ paths,
    /** @type {Float64Array[]} */ weights) => {
    const totals = weights.map((side) => side.reduce((sum, count) => sum + count, 0));
    return { places, paths, weights, scale: new Scale(totals, comparison) };
  });
  const treeFor = memoize(
    (/** @type {ReturnType<typeof samplesFor>} */ { places, weights, scale }, /** @type {import("./stacks.js").Paths} */ paths,
      /** @type {boolean} */ lines, /** @type {boolean} */ inverted, /** @type {boolean} */ isOwnView) =>
      new CallTree(places, paths, weights, scale, { lines, inverted, isOwnView }));

  return (/** @type {import("./state.js").State} */ given) => {
    const profile = given.frames === "full" ? bySymbol : plainProfile;
    // The two namings group places into functions differently.
    const state = { ...given, selected: profile.places[given.selected]?.functionId ?? -1 };
    const view = viewFor(profile, state.frames, state.off, state.unfolded);
    const threads = threadsFor(bySymbol, state.process, state.thread);
    const waiting = state.waiting && !!profile.timeline;
    const stacks = stacksFor(bySymbol, state.statesOff, state.idle);
    const allWeights = waiting ? waitsFor(bySymbol, threads, state.from, state.to, state.idle || !!state.thread)
      : weightsFor(bySymbol, threads, state.from, state.to);
    const samples = samplesFor(profile, pathsFor(profile, view, 0), chosenWeightsFor(allWeights, stacks));
    // The depth limit applies only to the flame graph. Totals need whole stacks.
    const graphPaths = profile.depth ? cutPathsFor(profile, view, profile.depth) : samples.paths;
    const tree = treeFor(samples, graphPaths, state.lines, state.inverted, state.frames === "own");
    const { box: zoomed, missed } = findBox({ profile, view, tree }, state);
    return { profile, plainProfile, state, view, shown: view.shown, threads, samples, tree, layerOfStack, zoomed,
      scale: samples.scale,
      /** By stack, whether it passes the filters of state and idleness; undefined if all do. */
      stacks,
      /** The weights before those two filters. */
      allWeights,
      /** What the stacks' states refer to; empty if the time shown has none. */
      states: waiting ? profile.timeline?.states ?? [] : profile.states,
      measure: waiting ? { unit: "microseconds", periodNs: 1000 } : profile.sides[0],
      /** The frame that was zoomed to, if the filters leave it no samples. */
      missed,
      matches: searchFor(profile, state.search, samples.paths),
      /** By `lineId` of `plainProfile`, the hottest first. */
      ownLines: ownLinesFor(samples.weights),
      functions: functionsFor(samples) };
  };
}
