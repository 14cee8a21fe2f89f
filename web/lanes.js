// Draws a thread's lane. Its longer waits are placed exactly. Between them only each activity's share
// of a span of time is known, and the shares are drawn as a stacked bar.
import { themed } from "./dom.js";
import { RUNNABLE } from "./timeline_data.js";

/** A wait narrower than this, in pixels, gets no gap to part it from its neighbours. */
const PARTED_WIDTH_MIN = 3;
const TEXT_MARGIN = 4;

/**
 * @typedef {import("./timeline_data.js").Lifetime} Lifetime
 * @typedef {import("./timeline_data.js").Timeline} Timeline
 * @typedef {import("./timeline_data.js").Wait} Wait
 * @typedef {{from: number, to: number, left: number, width: number}} Axis microseconds, and pixels
 *
 * @typedef {object} Piece A part of a wait, or of the time between waits.
 * @property {number} start
 * @property {number} end
 * @property {[number, number][]} shares pairs of a state and its share
 * @property {Wait} [wait]
 * @property {number} [activity] of a part of a wait
 */

/** @type {WeakMap<Lifetime, Piece[]>} */
const cache = new WeakMap();

/**
 * The parts of a span that no wait covers, with the time that the waits do not account for.
 * @param {Timeline} timeline
 * @param {import("./timeline_data.js").Span} span
 * @param {Piece[]} exact the waits' pieces, in order
 * @param {number} first the index of the first piece that can overlap the span
 * @returns {Piece[]}
 */
function gapsIn({ activityStates }, span, exact, first) {
  const end = span.times.reduce((sum, time) => sum + time, span.start);
  const rest = [...span.times];
  const gaps = [];
  let at = span.start;
  for (let index = first; index < exact.length && exact[index].start < end; index++) {
    const piece = exact[index];
    rest[piece.activity ?? 0] -= Math.min(piece.end, end) - Math.max(piece.start, span.start);
    if (piece.start > at) gaps.push([at, piece.start]);
    at = piece.end;
  }
  if (at < end) gaps.push([at, end]);
  const whole = rest.reduce((sum, time) => sum + Math.max(time, 0), 0);
  /** @type {Piece["shares"]} */
  const shares = rest.flatMap((time, activity) => (time > 0 ? [[activityStates[activity], time / whole]] : []));
  return gaps.map(([start, stop]) => ({ start, end: stop, shares }));
}

/**
 * The state whose colour a wait has.
 * @param {Timeline} timeline
 * @param {Wait} wait
 */
export function drawnState({ idleState }, wait) {
  return wait.isSetAside ? idleState : wait.state;
}

/**
 * @param {Timeline} timeline
 * @param {Lifetime} lifetime
 */
export function piecesOf(timeline, lifetime) {
  const cached = cache.get(lifetime);
  if (cached) return cached;
  /** @type {Piece["shares"][]} */
  const pure = timeline.states.map((_, state) => [[state, 1]]);
  /** @type {Piece[]} */
  const exact = lifetime.waits.flatMap((wait) => [
    { start: wait.start, end: wait.woken, shares: pure[drawnState(timeline, wait)], wait, activity: wait.activity },
    { start: wait.woken, end: wait.end, shares: pure[timeline.activityStates[RUNNABLE]], wait, activity: RUNNABLE },
  ]).filter((piece) => piece.end > piece.start);
  let first = 0;
  const pieces = exact.concat(lifetime.spans.flatMap((span) => {
    while (first < exact.length && exact[first].end <= span.start) first++;
    return gapsIn(timeline, span, exact, first);
  }));
  cache.set(lifetime, pieces);
  return pieces;
}

/**
 * Idleness recedes, and dark colours are lightened for a dark page.
 * @param {import("./timeline_data.js").LaneState} state
 * @returns {{fill: string, text: string}}
 */
export function coloursOf({ id, colour }) {
  if (id === "idle") return { fill: themed("hover"), text: themed("faint") };
  const parts = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const brightness = 0.3 * parts[0] + 0.59 * parts[1] + 0.11 * parts[2];
  const lift = brightness < 80 && document.documentElement.dataset.theme === "dark" ? 36 : 0;
  return { fill: `rgb(${parts.map((part) => part + lift)})`, text: brightness < 135 ? "#fff" : "#111" };
}

/**
 * @typedef {object} LaneStyle
 * @property {Timeline} timeline
 * @property {Axis} axis
 * @property {ReturnType<typeof coloursOf>[]} colours by state
 * @property {(wait: Wait) => string[]} titles what a wait's bar may say, the longest first
 * @property {Wait | undefined} pinned
 */

/**
 * Parts each wait from its neighbours, and writes on it what it waited for.
 * @param {CanvasRenderingContext2D} context
 * @param {LaneStyle} style
 * @param {Lifetime} lifetime
 * @param {number} top
 * @param {number} height
 */
function markWaits(context, { timeline, axis: { from, to, left, width }, colours, titles, pinned }, lifetime, top, height) {
  const xOf = (/** @type {number} */ time) => left + Math.max(0, Math.min(width, (time - from) / (to - from) * width));
  for (const wait of lifetime.waits) {
    const [start, woken] = [xOf(wait.start), xOf(wait.woken)];
    if (woken - start < PARTED_WIDTH_MIN) continue;
    if (wait.start > from) context.clearRect(Math.ceil(start), top, 1, height);
    const room = woken - start - 2 * TEXT_MARGIN;
    const title = room > 15 ? titles(wait).find((text) => context.measureText(text).width <= room) : "";
    context.fillStyle = colours[drawnState(timeline, wait)].text;
    if (title) context.fillText(title, start + TEXT_MARGIN + 1, top + height / 2 + 0.5);
  }
  if (pinned?.lifetime !== lifetime || pinned.end < from || pinned.start > to) return;
  context.strokeStyle = themed("text");
  context.lineWidth = 2;
  context.strokeRect(xOf(pinned.start), top, xOf(pinned.end) - xOf(pinned.start), height);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {LaneStyle} style
 * @param {Lifetime} lifetime
 * @param {number} top
 * @param {number} height
 */
export function paintLane(context, style, lifetime, top, height) {
  const { from, to, left, width } = style.axis;
  /** @type {Float32Array[]} by state; it has holes */
  const columns = [];
  const scale = width / (to - from);
  for (const { start, end, shares } of piecesOf(style.timeline, lifetime)) {
    const first = Math.max(0, (start - from) * scale);
    const last = Math.min(width, (end - from) * scale);
    for (let x = Math.floor(first); x < last; x++) {
      const cover = Math.min(x + 1, last) - Math.max(x, first);
      for (const share of shares) (columns[share[0]] ??= new Float32Array(width))[x] += cover * share[1];
    }
  }
  const filled = new Float32Array(width);
  columns.forEach((column, state) => {
    context.fillStyle = style.colours[state].fill;
    context.beginPath();
    for (let x = 0; x < width; x++) {
      // At least one pixel, so that a brief activity stays visible.
      const part = Math.min(height - filled[x], column[x] > 0.002 ? Math.max(1, column[x] * height) : 0);
      if (part > 0) context.rect(left + x, top + height - (filled[x] += part), 1, part);
    }
    context.fill();
  });
  markWaits(context, style, lifetime, top, height);
}
