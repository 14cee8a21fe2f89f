// The flame graph's hover, zoom and keyboard navigation. Its canvas is only as tall as the pane.
import { byId, clearCanvas, make, showTooltip } from "./dom.js";
import { ROW_HEIGHT, isMatch, layOut, paint } from "./flame_paint.js";
import { amountOfBox, describeBox } from "./flame_tooltip.js";
import { label } from "./format.js";
import { findBox, memoize, zoomTo } from "./model.js";

/**
 * @typedef {import("./call_tree.js").Box} Box
 * @typedef {import("./flame_paint.js").Slot} Slot
 */

/** A box with this share of the width is part of the trunk, which the initial scroll skips. */
const TRUNK_SHARE = 0.8;

/** Unfolding a narrower box also zooms to it, so that what is inside can be read. */
const UNFOLD_WIDTH_MIN = 60;

export class Flame {
  /**
   * @param {import("./state.js").Store} store
   * @param {import("./model.js").Model} model
   */
  constructor(store, model) {
    this.store = store;
    this.model = model;
    this.scroller = byId("flame-scroll");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame"));
    this.layOut = memoize(layOut);
    /** @type {Slot[][]} */
    this.rows = [];
    /** @type {Box | undefined} */
    this.pointed = undefined;
    /** @type {Box | undefined} the keyboard cursor */
    this.cursor = undefined;
    /** The state that the last automatic scroll was for; it is not repeated until that changes. */
    this.scrolledFor = "";
    this.matchScrolledFor = "";
    /** @type {Partial<import("./state.js").State>} what the second click of a double click does */
    this.secondClick = {};
    byId("above").addEventListener("click", () => { this.scroller.scrollTop = 0; });
    this.scroller.addEventListener("scroll", () => this.point());
    this.canvas.addEventListener("mousemove", (event) => this.point(event));
    this.canvas.addEventListener("mouseleave", () => this.point());
    this.canvas.addEventListener("click", (event) => this.click(event));
    this.scroller.addEventListener("focus", () => {
      if (this.scroller.matches(":focus-visible")) this.cursor ??= this.firstVisible();
      this.draw();
    });
    new ResizeObserver(() => this.update(this.model)).observe(this.scroller);
  }

  /** @param {import("./model.js").Model} model */
  update(model) {
    const before = this.rows;
    if (this.cursor && model.tree !== this.model.tree) {
      this.cursor = model.tree.inverted === this.model.tree.inverted ? findBox(model, zoomTo(this.model, this.cursor)).box : undefined;
    }
    this.model = model;
    this.rows = this.layOut(model.tree, model.zoomed, this.scroller.clientWidth);
    if (this.rows !== before) {
      this.pointed = undefined;
      this.cursor = this.slotOf(this.cursor)?.box;
      showTooltip();
    }
    byId("flame-extent").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    byId("empty").hidden = this.rows.length > 0;
    this.scrollToFocus();
    this.scrollToMatch();
    this.draw();
  }

  /** Scrolls to the zoomed box or, without one, past the callers that nearly all stacks share. */
  scrollToFocus() {
    const { state, zoomed } = this.model;
    const key = [state.zoomStack, zoomed.depth, state.frames, state.off, state.inverted, state.waiting].join();
    if (key === this.scrolledFor) return;
    this.scrolledFor = key;
    if (zoomed.depth) this.reveal(zoomed, this.scroller.clientHeight / ROW_HEIGHT * 0.7);
    else if (!this.cursor) this.scrollPastTrunk();
    if (this.cursor) this.reveal(this.cursor, 1);
  }

  scrollPastTrunk() {
    const { profile, state, tree } = this.model;
    const isScript = (/** @type {Box} */ { place }) =>
      profile.places[place]?.layer.isScript && !profile.places[place].waker;
    const wide = this.rows.flat().map(({ box }) => box)
      .filter((box) => box.size > TRUNK_SHARE * tree.root.size && !profile.places[box.place]?.waker);
    // Keep the trunk's last script frame visible, however much native code it calls.
    const last = wide.filter(isScript).at(-1) ?? wide.at(-1);
    const trunk = Math.max((last?.depth ?? -1) + 1,
      this.rows.findIndex((row) => row.some(({ box }) => isScript(box) && box.size > tree.root.size / 2)) + 1);
    const hidesLittle = trunk * ROW_HEIGHT < this.scroller.clientHeight / 3;
    this.scroller.scrollTop = hidesLittle || state.inverted ? 0 : (trunk - 2) * ROW_HEIGHT;
  }

  /** Scrolls to the widest box of the selected function or the search, unless one half as wide is visible. */
  scrollToMatch() {
    const { state, profile } = this.model;
    const key = `${state.selected} ${state.search}`;
    const bySelection = state.selected >= 0 && !this.matchScrolledFor.startsWith(`${state.selected} `);
    if (key === this.matchScrolledFor) return;
    this.matchScrolledFor = key;
    const slots = this.rows.flat().filter(({ box, merged }) => !merged &&
      (bySelection ? profile.places[box.place]?.functionId === state.selected : isMatch(this.model, box)))
      .sort((one, other) => other.width - one.width);
    if (slots.length && !slots.some(({ box, width }) => width > slots[0].width / 2 && this.isVisible(box.depth))) {
      this.scroller.scrollTop = (slots[0].box.depth - 3) * ROW_HEIGHT;
    }
  }

  /** Puts the keyboard cursor on the widest box of the selected function that matches the search. */
  moveToSelection() {
    const { matches, profile, state, tree, zoomed } = this.model;
    const passes = Uint8Array.from(profile.places, (place) =>
      +(place.functionId === state.selected && (!matches || !state.lines || matches.lines.has(place.lineId))));
    this.cursor = tree.widestBox(zoomed, passes) ?? tree.widestBox(tree.root, passes);
    if (this.cursor && this.slotOf(this.cursor)) this.reveal(this.cursor, 1);
    this.point();
  }

  /** @param {number} depth */
  isVisible(depth) {
    const y = depth * ROW_HEIGHT - this.scroller.scrollTop;
    return y > -1 && y + ROW_HEIGHT <= this.scroller.clientHeight;
  }

  /** The box at which the keyboard cursor starts. */
  firstVisible() {
    const { zoomed } = this.model;
    const row = this.rows.find((_, depth) => depth >= zoomed.depth && this.isVisible(depth)) ?? [];
    return row.filter((slot) => !slot.merged).sort((one, other) => other.width - one.width)[0]?.box ?? zoomed;
  }

  draw() {
    const height = Math.min(this.scroller.clientHeight, this.rows.length * ROW_HEIGHT);
    this.canvas.style.height = `${height}px`;
    paint(clearCanvas(this.canvas, this.scroller.clientWidth, height), this.model, this.rows,
      { top: this.scroller.scrollTop, height, marked: [this.pointed, this.cursor] });
    const above = Math.round(this.scroller.scrollTop / ROW_HEIGHT);
    byId("above").hidden = !above;
    byId("above").textContent = `↑ ${above} more ${above === 1 ? "row" : "rows"}`;
    const box = this.pointed ?? this.cursor ?? this.model.zoomed;
    const place = this.model.profile.places[box.place];
    const { missed } = this.model;
    const status = (missed ? `${missed.name} has no samples here, so this is its nearest caller. ` : "") +
      `${place ? label(place, !!this.model.tree.byLine[box.place]) : "all"}: ${place?.waker ? "waker of waits of " : ""}` +
      amountOfBox(this.model, box);
    if (byId("status").textContent !== status) byId("status").textContent = status;
  }

  /** @param {Box | undefined} box */
  slotOf(box) {
    return box && this.rows[box.depth]?.find((slot) => slot.box === box);
  }

  /** @param {MouseEvent} event */
  slotAt(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.rows[Math.floor((event.clientY - top + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find((slot) => x >= slot.x && x < slot.x + slot.width);
  }

  /** @param {MouseEvent} [event] */
  point(event) {
    const slot = event && this.slotAt(event);
    const box = slot?.merged ? undefined : slot?.box;
    showTooltip(slot && event, box ? describeBox(this.model, box) : [make("div", "", `${slot?.merged} frames too narrow to draw`)]);
    this.canvas.style.cursor = box ? "pointer" : "";
    if (event && box === this.pointed) return;
    this.pointed = box;
    this.draw();
  }

  /**
   * The change of state that shows a box's function and line in the details.
   * @param {Box} box
   */
  selectionOf(box) {
    const place = this.model.profile.places[box.place];
    const selected = place && !place.waker && place.layer.id !== "threads" ? place.functionId : -1;
    return { selected, line: selected >= 0 && this.model.tree.byLine[box.place] ? box.place : -1 };
  }

  /** @param {Box} box */
  zoom(box) {
    this.store.set({ ...zoomTo(this.model, box), ...this.selectionOf(box) });
  }

  /** @param {Box} box one that has a run */
  toggleRun(box) {
    const { profile, state, view } = this.model;
    const { functionId } = profile.places[box.place];
    const change = this.store.toggled("unfolded", String(functionId));
    const unfolds = !view.unfolded.has(functionId);
    const zoom = zoomTo(this.model, box);
    this.secondClick = { ...zoom, ...(unfolds ? change : { unfolded: state.unfolded }) };
    this.store.set({ ...change, ...this.selectionOf(box), ...(unfolds && (this.slotOf(box)?.width ?? 0) < UNFOLD_WIDTH_MIN ? zoom : {}) });
  }

  /** @param {MouseEvent} event */
  click(event) {
    // The first click of a double click may have moved other boxes under the pointer.
    if (event.detail > 1) {
      this.store.set(this.secondClick);
      return;
    }
    const slot = this.slotAt(event);
    const box = slot?.merged ? slot.box.parent : slot?.box;
    this.secondClick = {};
    if (box?.hasRun && !slot?.merged) this.toggleRun(box);
    else if (box) this.zoom(box);
  }

  /**
   * Scrolls until a box is visible, with some rows below it.
   * @param {Box} box
   * @param {number} rowsBelow
   */
  reveal(box, rowsBelow) {
    const top = box.depth * ROW_HEIGHT;
    const least = top + (rowsBelow + 1) * ROW_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(top, Math.max(least, this.scroller.scrollTop));
  }

  /**
   * Returns whether the key was handled.
   * @param {string} key
   */
  press(key) {
    const from = this.cursor ?? this.firstVisible();
    const row = (this.rows[from.depth] ?? []).filter((slot) => !slot.merged);
    const index = row.findIndex((slot) => slot.box === from);
    const below = (this.rows[from.depth + 1] ?? []).filter((slot) => !slot.merged && slot.box.parent === from);
    /** @type {Record<string, Box | null | undefined>} */
    const moves = {
      ArrowUp: from.parent,
      ArrowDown: below.sort((one, other) => other.width - one.width)[0]?.box,
      ArrowLeft: row[index - 1]?.box,
      ArrowRight: row[index + 1]?.box,
      Enter: from,
      " ": from,
    };
    if (!(key in moves)) return false;
    this.scroller.focus({ preventScroll: true });
    this.cursor = moves[key] ?? from;
    if (key === "Enter") this.zoom(from);
    if (key === " " && from.hasRun) this.toggleRun(from);
    if (this.cursor) this.reveal(this.cursor, 1);
    this.point();
    return true;
  }
}
