// Draws a thread's lane. Its longer waits are placed exactly. Between them only each activity's share
// of a span of time is known, and the shares are drawn as a stacked bar.
import { ACTIVITIES, RUNNABLE } from "./timeline_data.js";

/**
 * @typedef {import("./timeline_data.js").Lifetime} Lifetime
 * @typedef {{start: number, end: number, shares: number[], wait?: import("./timeline_data.js").Wait}} Piece
 * @typedef {{from: number, to: number, left: number, width: number}} Axis microseconds, and pixels
 */

const PURE = ACTIVITIES.map((_, one) => ACTIVITIES.map((__, other) => +(one === other)));

/** @type {WeakMap<Lifetime, Piece[]>} */
const cache = new WeakMap();

/**
 * The parts of a span that no wait covers, with the time that the waits do not account for.
 * @param {import("./timeline_data.js").Span} span
 * @param {Piece[]} exact the waits' pieces, in order
 * @param {number} first the index of the first piece that can overlap the span
 */
function gapsIn(span, exact, first) {
  const end = span.times.reduce((sum, time) => sum + time, span.start);
  const rest = [...span.times];
  const gaps = [];
  let at = span.start;
  for (let index = first; index < exact.length && exact[index].start < end; index++) {
    const piece = exact[index];
    rest[piece.shares.indexOf(1)] -= Math.min(piece.end, end) - Math.max(piece.start, span.start);
    if (piece.start > at) gaps.push([at, piece.start]);
    at = piece.end;
  }
  if (at < end) gaps.push([at, end]);
  const whole = rest.reduce((sum, time) => sum + Math.max(time, 0), 0) || 1;
  const shares = rest.map((time) => Math.max(time, 0) / whole);
  return gaps.map(([start, stop]) => ({ start, end: stop, shares }));
}

/** @param {Lifetime} lifetime */
export function piecesOf(lifetime) {
  const cached = cache.get(lifetime);
  if (cached) return cached;
  /** @type {Piece[]} */
  const exact = lifetime.waits.flatMap((wait) => [
    { start: wait.start, end: wait.woken, shares: PURE[wait.activity], wait },
    { start: wait.woken, end: wait.end, shares: PURE[RUNNABLE], wait },
  ]).filter((piece) => piece.end > piece.start);
  let first = 0;
  const pieces = exact.concat(lifetime.spans.flatMap((span) => {
    while (first < exact.length && exact[first].end <= span.start) first++;
    return gapsIn(span, exact, first);
  }));
  cache.set(lifetime, pieces);
  return pieces;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Lifetime} lifetime
 * @param {Axis} axis
 * @param {number} top
 * @param {number} height
 */
export function paintLane(context, lifetime, { from, to, left, width }, top, height) {
  const columns = ACTIVITIES.map(() => new Float32Array(width));
  const scale = width / (to - from);
  for (const { start, end, shares } of piecesOf(lifetime)) {
    const first = Math.max(0, (start - from) * scale);
    const last = Math.min(width, (end - from) * scale);
    for (let x = Math.floor(first); x < last; x++) {
      const cover = Math.min(x + 1, last) - Math.max(x, first);
      for (let activity = 0; activity < shares.length; activity++) columns[activity][x] += cover * shares[activity];
    }
  }
  const filled = new Float32Array(width);
  columns.forEach((column, activity) => {
    context.fillStyle = ACTIVITIES[activity].colour;
    context.beginPath();
    for (let x = 0; x < width; x++) {
      // At least one pixel, so that a brief activity stays visible.
      const part = Math.min(height - filled[x], column[x] > 0.002 ? Math.max(1, column[x] * height) : 0);
      if (part > 0) context.rect(left + x, top + height - (filled[x] += part), 1, part);
    }
    context.fill();
  });
}
