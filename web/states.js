// What threads were doing, in wall and off-CPU time: computing, preempted, or waiting and for what.
import { byId, make, swatch } from "./dom.js";
import { percent, quantity } from "./format.js";

/** A state with less of the time gets no entry in the legend, or in a tooltip. */
const PERCENT_MIN = 0.05;

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./profile.js").Profile} Profile
 */

/**
 * For each stack, whether it passes the filters of state and idleness; undefined if all do.
 * @param {Profile} profile
 * @param {string} statesOff with `idle`, as in the state
 * @param {boolean} idle
 */
export function chosenStacks({ states, stackStates, idleStacks }, statesOff, idle) {
  if (!states.length || (idle && !statesOff)) return undefined;
  const isOff = states.map(({ id }) => statesOff.split(".").includes(id));
  return stackStates.map((state, stack) => +(!isOff[state] && (idle || !idleStacks[stack])));
}

/** @type {WeakMap<import("./call_tree.js").Box, {state: import("./profile.js").ThreadState, share: number}[]>} */
const boxStates = new WeakMap();

/**
 * Each state's share of a box, from 0 to 1, in the legend's order.
 * @param {Model} model
 * @param {import("./call_tree.js").Box} box
 */
export function statesOfBox({ profile: { stackStates, comparison }, states, tree }, box) {
  if (!states.length || comparison) return [];
  let shares = boxStates.get(box);
  if (!shares) {
    const counts = new Float64Array(states.length);
    for (let at = box.from; at < box.to; at++) counts[stackStates[tree.order[at]]] += tree.weights[0][tree.order[at]];
    shares = states.map((state, index) => ({ state, share: counts[index] / box.counts[0] }))
      .filter(({ share }) => 100 * share >= PERCENT_MIN);
    boxStates.set(box, shares);
  }
  return shares;
}

/**
 * @param {Profile} profile
 * @param {Float64Array[]} weights
 * @returns {{busy: number[], idle: number[]}[]} by state, the counts of each side
 */
function countStates({ states, stackStates, idleStacks }, weights) {
  const counts = states.map(() => ({ busy: weights.map(() => 0), idle: weights.map(() => 0) }));
  weights.forEach((side, index) => side.forEach((count, stack) => {
    counts[stackStates[stack]][idleStacks[stack] ? "idle" : "busy"][index] += count;
  }));
  return counts;
}

/** The legend of states. Its buttons filter by state, and bring back the time of idle threads. */
export class StateLegend {
  /**
   * @param {import("./state.js").Store} store
   * @param {Profile} profile
   */
  constructor(store, profile) {
    this.element = Object.assign(make("div", "notice"), { id: "states" });
    this.entries = profile.states.map((state) => {
      const share = make("span", "faint");
      const button = make("button", "", swatch(state.colour), make("span", "name", state.title), share);
      button.dataset.state = state.id;
      button.title = `Time in which a thread was ${state.phrase}. Click to leave it out, or to bring it back.`;
      button.addEventListener("click", () => store.set(store.toggled("statesOff", state.id)));
      return { state, button, share };
    });
    this.idle = Object.assign(make("button", ""), { id: "idle", hidden: !profile.idleStacks.includes(1),
      title: "Time in which threads waited for work, as a pool's workers do. Click to show it, or to set it aside (d)." });
    this.idle.addEventListener("click", () => store.set({ idle: !store.state.idle }));
    this.element.setAttribute("role", "group");
    this.element.setAttribute("aria-label", "States");
    this.element.append(...this.entries.map(({ button }) => button), this.idle);
    byId("activity").before(this.element);
  }

  /** @param {Model} model */
  update({ profile, state, allWeights, measure }) {
    const counts = countStates(profile, allWeights);
    const sum = (/** @type {number[][]} */ rows) => allWeights.map((_, side) => rows.reduce((total, row) => total + row[side], 0));
    const shares = (/** @type {number[]} */ part, /** @type {number[]} */ whole) => part.map((count, side) => 100 * count / (whole[side] || 1));
    const shown = counts.map(({ busy, idle }) => (state.idle ? sum([busy, idle]) : busy));
    this.entries.forEach(({ state: { id }, button, share }, index) => {
      const percents = shares(shown[index], sum(shown));
      const isOn = !state.statesOff.split(".").includes(id);
      button.hidden = isOn && Math.max(...percents) < PERCENT_MIN;
      button.setAttribute("aria-pressed", String(isOn));
      share.textContent = percents.map(percent).join(" → ");
    });
    const idle = sum(counts.map((each) => each.idle));
    this.idle.setAttribute("aria-pressed", String(state.idle));
    this.idle.textContent = `Idle threads ${state.idle ? "included" : "set aside"}: ` +
      `${idle.map((count) => quantity(measure, count)).join(" → ")}, ` +
      `${shares(idle, sum([idle, ...counts.map((each) => each.busy)])).map(percent).join(" → ")} of all`;
  }
}
