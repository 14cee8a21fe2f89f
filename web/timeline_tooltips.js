// The tooltips of the timeline's charts and lanes.
import { CHARTS } from "./charts.js";
import { make, swatch } from "./dom.js";
import { bytes, percent, seconds, threadLabel, where } from "./format.js";
import { coloursOf, drawnState, piecesOf } from "./lanes.js";
import { listStack } from "./stack_list.js";

/** A shorter time on the run queue after a wait is not mentioned. In microseconds. */
const QUEUED_MIN = 100;

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./timeline_data.js").Lifetime} Lifetime
 * @typedef {import("./timeline_data.js").Timeline} Timeline
 * @typedef {import("./timeline_data.js").Wait} Wait
 */

/** @param {Model} model */
function timelineOf({ profile }) {
  return /** @type {Timeline} */ (profile.timeline);
}

/** @param {Lifetime} lifetime */
function describeThread(lifetime) {
  const facts = [lifetime.entry, lifetime.pid === lifetime.tid ? "" : `process ${lifetime.pid}`].filter(Boolean);
  return make("div", "", make("b", "", threadLabel(lifetime)), make("span", "faint", ` ${facts.join(", ")}`));
}

/**
 * What a wait's bar may say, the longest first.
 * @param {Model} model
 * @param {Wait} wait
 */
export function waitTitles(model, wait) {
  const { nodes, places } = model.plainProfile;
  const timeline = timelineOf(model);
  const { title } = timeline.states[drawnState(timeline, wait)];
  for (let node = wait.node; node; node = nodes.parent[node]) {
    const place = places[nodes.place[node]];
    if (!place.isOwn || place.isHidden) continue;
    const line = place.line ? where(place, true).replace(/.*\//, "") : place.name;
    return [`${title} · ${place.line ? `${place.name} (${line})` : line}`, `${title} · ${line}`, title];
  }
  return [title];
}

/**
 * @param {Model} model
 * @param {Wait} wait
 * @param {(count: number) => HTMLElement} [makeGap] as for listStack()
 */
export function describeWait(model, wait, makeGap) {
  const { nodes, places } = model.profile;
  const timeline = timelineOf(model);
  const { phrase } = timeline.states[wait.state];
  const queued = wait.end - wait.woken >= QUEUED_MIN ? `, then ${seconds((wait.end - wait.woken) / 1e6)} for a CPU` : "";
  const lines = [describeThread(wait.lifetime),
    make("div", "", swatch(coloursOf(timeline.states[drawnState(timeline, wait)]).fill),
      `${wait.isSetAside ? `Idle, ${phrase}` : phrase[0].toUpperCase() + phrase.slice(1)}: ` +
      `${seconds((wait.woken - wait.start) / 1e6)} from ${(wait.start / 1e6).toFixed(3)} s${queued}`),
    ...listStack(model, wait.node, makeGap)];
  if (!wait.wakerNode) return lines;
  let root = wait.wakerNode;
  while (nodes.parent[root]) root = nodes.parent[root];
  const waker = timeline.lifetimes.find(({ tid }) => tid === wait.wakerTid) ??
    { name: places[nodes.place[root]].name, tid: wait.wakerTid, entry: "" };
  return [...lines, make("div", "waker", `Woken by ${threadLabel(waker)}`, make("span", "faint", waker.entry && ` ${waker.entry}`)),
    ...(wait.wakerTid ? listStack(model, wait.wakerNode, makeGap) : [])];
}

/**
 * @param {Timeline} timeline
 * @param {Iterable<[number, number]>} shares pairs of a state and its share
 */
function shareLines({ states }, shares) {
  return [...shares].filter(([, share]) => share >= 0.0005).sort(([, one], [, other]) => other - one)
    .map(([state, share]) => make("div", "", swatch(coloursOf(states[state]).fill), `${states[state].title} ${percent(100 * share)}`));
}

/**
 * @param {Timeline} timeline
 * @param {Lifetime} lifetime
 * @returns {Map<number, number>} each state's share of the thread's life
 */
export function lifetimeShares(timeline, lifetime) {
  const life = lifetime.totals.reduce((sum, each) => sum + each, 0) || 1;
  const rest = [...lifetime.totals];
  const times = timeline.states.map(() => 0);
  for (const wait of lifetime.waits) {
    times[drawnState(timeline, wait)] += wait.woken - wait.start;
    rest[wait.activity] -= wait.woken - wait.start;
  }
  rest.forEach((time, activity) => { times[timeline.activityStates[activity]] += Math.max(time, 0); });
  return new Map(times.map((time, state) => [state, time / life]));
}

/**
 * @param {Model} model
 * @param {Lifetime} lifetime
 * @param {number | undefined} time undefined for the thread's whole lifetime
 */
export function describeLane(model, lifetime, time) {
  const timeline = timelineOf(model);
  if (time === undefined) return [describeThread(lifetime), ...shareLines(timeline, lifetimeShares(timeline, lifetime))];
  const piece = piecesOf(timeline, lifetime).find(({ start, end }) => start <= time && time < end);
  if (!piece?.wait) return [describeThread(lifetime), ...shareLines(timeline, piece?.shares ?? [])];
  return [...describeWait(model, piece.wait, (count) => make("div", "frame-gap", `… ${count} more`)),
    make("div", "hint", "Click to pin and copy")];
}

/**
 * @param {import("./timeline_data.js").Interval[]} rows
 * @param {number} time
 */
export function describeInterval(rows, time) {
  const row = rows.find(({ start, length }) => start <= time && time < start + length);
  if (!row) return [];
  return [make("div", "", make("b", "", seconds(row.start / 1e6))),
    ...CHARTS.flatMap(({ series, format }) => series.map(
      ({ title, colour, of }) => make("div", "", swatch(colour), `${title} ${format(of(row))}`))),
    make("div", "faint", `Data ${bytes(row.data)}, virtual ${bytes(row.virtual)}`)];
}
