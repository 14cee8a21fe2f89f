// The line above the graph that gives the answer: the hottest own lines, or a comparison's largest changes.
import { byId, make, swatch } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { amount, label, percent, points, where } from "./format.js";
import { memoize } from "./model.js";
import { countOwn, dearestExit, mainState } from "./own_lines.js";

const FINDINGS_SHOWN = 4;
const PERCENT_MIN = 1;

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./state.js").Store} Store
 */

/**
 * @param {Store} store
 * @param {{selected: number, line: number}} selection
 * @param {string} title
 * @param {(Node | string)[]} parts
 */
function makeFinding(store, selection, title, parts) {
  const button = Object.assign(make("button", "", ...parts), { title });
  button.dataset.focus = String(selection.selected);
  button.addEventListener("click", () => store.set(selection));
  return button;
}

/**
 * Prefers self time, since a change in total time repeats in every caller.
 * @param {Store} store
 * @param {Model} model
 */
function describeChanges(store, { functions, scale, profile, samples, state }) {
  const inTable = (/** @type {"self" | "total"} */ column) => functions.map((row) => ({ id: row.id, counts: row[column] }));
  const measures = [
    { title: "own code and its library calls", entries: state.frames === "own" ? countOwn(profile, samples.weights, "functionId") : [] },
    { title: "self", entries: inTable("self") },
    { title: "total", entries: inTable("total") }];
  for (const { title, entries } of measures) {
    const changes = entries.map(({ id, counts }) => ({ id, change: scale.change(counts) }))
      .filter(({ change }) => !change.isNoise && Math.abs(change.points) >= 0.05)
      .sort((one, other) => Math.abs(other.change.points) - Math.abs(one.change.points));
    if (!changes.length) continue;
    const heading = Object.assign(make("span", "faint", "Largest changes, in points:"), { title: `In percentage points of ${title}` });
    return [heading, ...changes.slice(0, FINDINGS_SHOWN).map(({ id, change }) => makeFinding(store, { selected: id, line: -1 },
      `${label(profile.places[id], false)}\n${percent(change.before)} → ${percent(change.after)} in ${title}`,
      [make("span", "function", profile.places[id].name), " ", make("b", change.points > 0 ? "more" : "less", points(change))]))];
  }
  return [`No function changed${profile.comparison?.noiseLimit ? " beyond sampling noise" : ""}.`];
}

/**
 * @param {Store} store
 * @param {Model} model
 */
function describeOwnLines(store, model) {
  const { plainProfile, ownLines, samples, scale } = model;
  const { places } = plainProfile;
  const buttons = ownLines.slice(0, FINDINGS_SHOWN).filter(({ counts }) => scale.size(counts) >= PERCENT_MIN).map(({ id, counts }) => {
    const place = places[id];
    const exit = dearestExit(plainProfile, samples.weights, id);
    const callee = exit && exit.counts[0] >= counts[0] / 2 ? [make("span", "faint", "→"), make("span", "function", places[exit.id].name)] : [];
    const state = mainState(plainProfile, samples.weights[0], id);
    return makeFinding(store, { selected: id, line: id },
      `${label(place, true)}\n${amount(model, counts)}, with the libraries that it calls`,
      [make("b", "", percent(scale.size(counts))),
        make("span", "function", place.line ? where(place, true).replace(/.*\//, "") : place.name), ...callee,
        ...(state ? [swatch(state.colour), state.title] : [])]);
  });
  if (buttons.length) return [make("span", "faint", "Top own lines:"), ...buttons];
  return [make("span", "faint", places.some((place) => place.isOwn) ? `No own line has ${PERCENT_MIN}% here.`
    : "No own code was found. Give --own PATH to say which code is yours.")];
}

/**
 * @param {Store} store
 * @param {import("./profile.js").Profile} profile
 */
export function findingsUpdater(store, { comparison }) {
  const element = Object.assign(make("div", "notice"), { id: "findings" });
  /** @type {Model} */
  let latest;
  const redraw = memoize((/** @type {unknown} */ _counts) => keepingFocus(element,
    () => element.replaceChildren(...(comparison ? describeChanges : describeOwnLines)(store, latest))));
  byId("flame-pane").before(element);
  return (/** @type {Model} */ model) => {
    latest = model;
    redraw(comparison ? model.functions : model.ownLines);
  };
}
