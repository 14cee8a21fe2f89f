// The names at the left of the lanes.
import { themed } from "./dom.js";
import { threadLabel } from "./format.js";

const MARGIN = 8;

/** @typedef {import("./timeline_data.js").Lifetime} Lifetime */

/**
 * A thread's entry function, where its name does not tell it from the process's other threads.
 * @param {Lifetime} lifetime
 */
function entryOf({ entry, scriptName, hasSharedName }) {
  return hasSharedName && !scriptName && entry ? ` ${entry}` : "";
}

/**
 * The width that the labels need, judged by the one with the most characters.
 * @param {CanvasRenderingContext2D} context
 * @param {Lifetime[]} lifetimes
 */
export function labelsWidth(context, lifetimes) {
  const longest = lifetimes.map((lifetime) => threadLabel(lifetime) + entryOf(lifetime))
    .reduce((best, text) => (text.length > best.length ? text : best), "");
  return Math.ceil(context.measureText(longest).width) + 2 * MARGIN;
}

/**
 * Cuts out the middle, since the names of a pool's threads differ at their ends.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
export function fitText(context, text, width) {
  const letters = [...text];
  let fitted = text;
  for (let kept = Math.min(letters.length - 1, Math.floor(width / 3)); kept > 1 && context.measureText(fitted).width > width; kept--) {
    fitted = `${letters.slice(0, kept >> 1).join("")}…${letters.slice((kept >> 1) - kept).join("")}`;
  }
  return fitted;
}

/**
 * Where there is little room the id is left out, and then the name is shortened.
 * @param {CanvasRenderingContext2D} context
 * @param {Lifetime} lifetime
 * @param {number} width
 * @param {number} middle
 */
export function paintLabel(context, lifetime, width, middle) {
  const name = threadLabel({ ...lifetime, tid: 0 });
  const id = threadLabel(lifetime).slice(name.length);
  const widthOf = (/** @type {string} */ text) => context.measureText(text).width;
  const room = width - MARGIN;
  const keepsId = widthOf(name + id) <= room || (lifetime.hasSharedName && !lifetime.scriptName);
  const shown = fitText(context, name, room - (keepsId ? widthOf(id) : 0));
  const rest = room - widthOf(shown + id);
  context.fillStyle = themed(lifetime.isIdle ? "faint" : "text");
  context.fillText(shown, 2, middle);
  context.fillStyle = themed("faint");
  if (keepsId) context.fillText(id + (rest > 40 ? fitText(context, entryOf(lifetime), rest) : ""), 2 + widthOf(shown), middle);
}
