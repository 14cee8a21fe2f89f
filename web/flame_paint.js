// Lays the flame graph out in rows, and draws the visible rows.
import { changeColour } from "./changes.js";
import { tint } from "./colours.js";
import { themed } from "./dom.js";
import { where } from "./format.js";
import { statesOfBox } from "./states.js";

export const ROW_HEIGHT = 19;
const BOX_WIDTH_MIN = 0.5;
const TEXT_WIDTH_MIN = 22;
const FOLD_SIGN_WIDTH = 10;
const STATE_BAR_HEIGHT = 3;
const INK = "#14171c";
const [STATE_STRENGTH, OWN_STATE_STRENGTH] = [0.25, 0.45];
/** The layer's own colour would look like a state's. */
const WAKER_AMONG_STATES = "#f1ede4";

/**
 * @typedef {import("./call_tree.js").Box} Box
 * @typedef {import("./model.js").Model} Model
 * @typedef {{box: Box, x: number, width: number, merged: number}} Slot A drawn rectangle. If `merged` is
 *   not 0, it stands for that many narrow boxes, of which `box` is the first.
 */

/**
 * A box's children from left to right. Neighbours that are too narrow to draw share one slot, or
 * the gap would look like the parent's self time.
 * @param {import("./call_tree.js").CallTree} tree
 * @param {Slot} parent
 * @param {number} pixels for each unit of size
 */
function childSlots(tree, parent, pixels) {
  /** @type {Slot[]} */
  const slots = [];
  let { x } = parent;
  for (const box of parent.merged ? [] : tree.childrenOf(parent.box)) {
    const width = box.size * pixels;
    const last = slots.at(-1);
    if (width < BOX_WIDTH_MIN && last?.merged) {
      last.merged++;
      last.width += width;
    } else {
      slots.push({ box, x, width, merged: +(width < BOX_WIDTH_MIN) });
    }
    x += width;
  }
  return slots.filter((slot) => slot.width >= BOX_WIDTH_MIN);
}

/**
 * The zoomed box and its callers take the whole width.
 * @param {import("./call_tree.js").CallTree} tree
 * @param {Box} zoomed
 * @param {number} width
 */
export function layOut(tree, zoomed, width) {
  /** @type {Slot[][]} */
  const rows = [];
  if (!zoomed.size) return rows;
  for (let box = zoomed.parent; box; box = box.parent) rows.unshift([{ box, x: 0, width, merged: 0 }]);
  for (let row = [{ box: zoomed, x: 0, width, merged: 0 }]; row.length;) {
    rows.push(row);
    row = row.flatMap((slot) => childSlots(tree, slot, width / zoomed.size));
  }
  return rows;
}

/**
 * @param {Model} model
 * @param {Box} box
 */
export function isMatch({ matches, profile, tree }, box) {
  const place = profile.places[box.place];
  return !!(tree.byLine[box.place] ? matches?.lines.has(place?.lineId) : matches?.functions.has(place?.functionId));
}

/**
 * A box has the colour of its change, of the state that has most of its time, or of its layer.
 * @param {Model} model
 * @param {Slot[][]} rows
 * @returns {(box: Box) => string}
 */
function colouring(model, rows) {
  const { profile, scale } = model;
  const plain = themed("plain-box");
  if (model.states.length && !profile.comparison) {
    return (box) => {
      const place = profile.places[box.place];
      const most = statesOfBox(model, box).find(({ share }) => share > 0.5);
      if (place?.waker) return WAKER_AMONG_STATES;
      return most ? tint(most.state.colour, place?.isOwn ? OWN_STATE_STRENGTH : STATE_STRENGTH) : plain;
    };
  }
  if (!profile.comparison) {
    return ({ place }) => (profile.places[place]?.waker ? profile.wakerLayer.colour : profile.places[place]?.fill ?? plain);
  }
  const largest = rows.flat().reduce(
    (most, { box }) => Math.max(most, Math.abs(scale.change(box.counts).points)), 0);
  return (box) => {
    const change = scale.change(box.counts);
    return change.isNoise || !change.points ? plain : changeColour(change.points, largest);
  };
}

/**
 * Draws as much of the text as fits, and returns its width.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 */
function drawFitted(context, text, x, y, room) {
  let fitted = text;
  let width = context.measureText(text).width;
  for (let letters = [...text]; width > room; width = context.measureText(fitted).width) {
    letters = letters.slice(0, Math.min(letters.length - 1, Math.floor(letters.length * room / width)));
    if (!letters.length) return room;
    fitted = `${letters.join("")}…`;
  }
  context.fillText(fitted, x, y);
  return width;
}

/**
 * A bar along the bottom of a box, divided among the states of its time.
 * @param {CanvasRenderingContext2D} context
 * @param {ReturnType<typeof statesOfBox>} states
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function drawStates(context, states, x, y, width) {
  let left = x;
  for (const { state, share } of states) {
    context.fillStyle = state.colour;
    context.fillRect(left, y + ROW_HEIGHT - 1 - STATE_BAR_HEIGHT, share * width, STATE_BAR_HEIGHT);
    left += share * width;
  }
}

/**
 * A triangle that points right, or down if the box is unfolded.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x of its centre
 * @param {number} y
 * @param {boolean} isUnfolded
 */
function drawFoldSign(context, x, y, isUnfolded) {
  context.beginPath();
  for (const [along, across] of [[-2.5, -4], [3, 0], [-2.5, 4]]) {
    context.lineTo(x + (isUnfolded ? across : along), y + (isUnfolded ? along : across));
  }
  context.fill();
}

/**
 * A name and its file. The own view gives a library's package instead.
 * @param {CanvasRenderingContext2D} context
 * @param {Model} model
 * @param {Slot} slot
 * @param {number} y
 */
function drawLabel(context, { profile, state, tree, view }, { box, x, width }, y) {
  const place = profile.places[box.place];
  const middle = y + ROW_HEIGHT / 2;
  const indent = box.hasRun ? FOLD_SIGN_WIDTH : 0;
  if (box.hasRun) drawFoldSign(context, x + 7, middle - 0.5, view.unfolded.has(place.functionId));
  const used = indent + drawFitted(context, place?.name ?? "all", x + 4 + indent, middle, width - 7 - indent) + 12;
  if (!place || width - used < 2 * TEXT_WIDTH_MIN) return;
  const byPackage = state.frames !== "full" && !place.isOwn && (!place.file || (state.frames === "own" && place.inOwnView));
  const whole = byPackage && place.package && place.name[0] !== "[" ? place.package : place.file && where(place, !!tree.byLine[box.place]);
  const fits = context.measureText(whole).width < width - used - 3;
  context.globalAlpha *= 0.72;
  drawFitted(context, fits ? whole : whole.replace(/.*\//, ""), x + used, middle, width - used - 3);
}

/**
 * Names the package of neighbouring library boxes that are too narrow for names of their own.
 * @param {CanvasRenderingContext2D} context
 * @param {Model} model
 * @param {Slot[]} row
 * @param {number} y
 */
function drawPackages(context, { profile }, row, y) {
  const packageOf = (/** @type {Slot} */ { box, width }) => (width < TEXT_WIDTH_MIN && profile.places[box.place]?.package) || "";
  context.globalAlpha = 0.8;
  context.fillStyle = INK;
  for (let first = 0, end; first < row.length; first = end) {
    const name = packageOf(row[first]);
    end = first + 1;
    while (end < row.length && packageOf(row[end]) === name && row[end].box.parent === row[first].box.parent) end++;
    const width = row[end - 1].x + row[end - 1].width - row[first].x;
    if (name && width >= 2 * TEXT_WIDTH_MIN) drawFitted(context, name, row[first].x + 3, y + ROW_HEIGHT / 2, width - 5);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Model} model
 * @param {Slot[][]} rows
 * @param {{top: number, height: number, marked: (Box | undefined)[]}} viewport
 */
export function paint(context, model, rows, { top, height, marked }) {
  const { matches, profile, state, tree, zoomed } = model;
  const colourOf = colouring(model, rows);
  const text = themed("text");
  const accent = themed("accent");
  const plain = themed("faint");
  const end = Math.min(rows.length, Math.ceil((top + height) / ROW_HEIGHT));
  context.font = `12px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < end; depth++) {
    const y = depth * ROW_HEIGHT - top;
    for (const slot of rows[depth]) {
      const { box, x, width } = slot;
      const place = profile.places[box.place];
      const faded = matches ? !isMatch(model, box) : depth < zoomed.depth;
      if (slot.merged) {
        context.globalAlpha = matches ? 0.12 : 0.3;
        context.fillStyle = plain;
        context.fillRect(x, y, width, ROW_HEIGHT - 1);
        continue;
      }
      const inner = width > 3 ? width - 1 : width;
      context.globalAlpha = faded ? 0.27 : 1;
      context.fillStyle = colourOf(box);
      context.fillRect(x, y, inner, ROW_HEIGHT - 1);
      if (!place?.waker) drawStates(context, statesOfBox(model, box), x, y, inner);
      context.globalAlpha = 1;
      const isChosen = marked.includes(box) || place?.functionId === state.selected;
      // A match in a pale box would hardly stand out from the faded ones.
      if (isChosen || (matches && !faded)) {
        context.lineWidth = marked.includes(box) ? 2 : 1;
        context.strokeStyle = isChosen ? text : accent;
        context.strokeRect(x + 0.5, y + 0.5, Math.max(inner - 1, 0.5), ROW_HEIGHT - 2);
      }
      context.globalAlpha = faded ? 0.8 : 1;
      context.fillStyle = faded ? text : INK;
      if (width >= TEXT_WIDTH_MIN) drawLabel(context, model, slot, y);
    }
    if (tree.isOwnView && !tree.inverted && !matches) drawPackages(context, model, rows[depth], y);
  }
}
