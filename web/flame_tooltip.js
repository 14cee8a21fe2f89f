// What the flame graph says about a box.
import { make, swatch } from "./dom.js";
import { amount, percent, quantity, where } from "./format.js";
import { ORIGIN_BUILTIN } from "./places.js";
import { statesOfBox } from "./states.js";

/**
 * @typedef {import("./call_tree.js").Box} Box
 * @typedef {import("./model.js").Model} Model
 */

/**
 * The shares of a comparison's root cannot change, so it gives its counts.
 * @param {Model} model
 * @param {Box} box
 */
export function amountOfBox(model, { counts, depth }) {
  const { comparison, sides } = model.profile;
  if (depth || !comparison || comparison.absolute) return amount(model, counts);
  return counts.map((count, side) => `${quantity(sides[side], count)} ${side ? "after" : "before"}`).join("; ");
}

/** @param {import("./places.js").Place} place */
function kindOf({ isOwn, language, layer, origin, package: library }) {
  if (language && layer.id !== "gc" && layer.id !== "gil") return `${language.title} ${origin === ORIGIN_BUILTIN ? "built-in" : "interpreter"}`;
  return layer.title + (isOwn ? ", own code" : library && `, in ${library}`);
}

/**
 * @param {Model} model
 * @param {Box} box
 */
function hintsFor({ profile: { places }, state, view }, box) {
  const place = places[box.place];
  if (box.hasRun) return [`Click to ${view.unfolded.has(place.functionId) ? "fold" : "unfold"}; double-click to zoom`];
  const isRoot = !places[box.parent?.place ?? -1] || places[box.parent?.place ?? -1].layer.id === "threads";
  return state.frames === "own" && !state.inverted && isRoot && place?.origin && !place.isOwn
    ? ["No own code called this. “Libraries” shows its callers."] : [];
}

/**
 * @param {Model} model
 * @param {Box} box
 */
export function describeBox(model, box) {
  const { profile, state, tree, zoomed } = model;
  const place = profile.places[box.place];
  const lines = [make("div", "", make("b", "", place?.name ?? "all"))];
  const origin = place && [kindOf(place), where(place, !!tree.byLine[box.place])].filter(Boolean).join(" · ");
  if (place) lines.push(make("div", "faint", model.states.length ? "" : swatch(place.fill), origin));
  if (place?.waker) {
    lines.push(make("div", "", `Waker of waits of ${amount(model, box.counts)}`),
      make("div", "faint", "This time is the waiter's, and counts in no table."));
  } else {
    lines.push(make("div", "", `${state.inverted && box.depth === 1 ? "Self" : "Total"} ${amountOfBox(model, box)}`));
    if (!state.inverted && tree.selfOf(box).some(Boolean)) lines.push(make("div", "", `Self ${amount(model, tree.selfOf(box))}`));
    if (zoomed.depth && box.depth > zoomed.depth) {
      lines.push(make("div", "faint", `${percent(100 * box.size / zoomed.size)} of the zoomed frame`));
    }
    lines.push(...[...statesOfBox(model, box)].sort((one, other) => other.share - one.share).map(({ state: { title, colour }, share }) =>
      make("div", "", swatch(colour), `${title} ${percent(100 * share)}, ${quantity(model.measure, share * box.counts[0])}`)));
  }
  return [...lines, ...hintsFor(model, box).map((hint) => make("div", "faint", hint))];
}
