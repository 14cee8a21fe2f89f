// The activity strip: samples over time, stacked by the running layer, or by the threads' state. Dragging
// selects a range. Dragging selects a range.
import { byId, clearCanvas, make, showTooltip, swatch, themed } from "./dom.js";
import { bytes, percent, seconds, tickStep } from "./format.js";
import { memoize } from "./model.js";

const HEIGHT = 62;
const CHART_HEIGHT = 46;
const BAR_WIDTH_MIN = 3;
/** With fewer samples than this in a busy thread's bar, the bars would mostly show rounding. */
const BAR_SAMPLES_MIN = 10;
const DRAG_MIN = 3;
const TOOLTIP_SHARE_MIN = 0.005;

/**
 * For each bar and band (a layer or a state), the count in one of its slices.
 * @param {import("./profile.js").Profile} profile
 * @param {number} bands
 * @param {Uint8Array} bandOfStack
 * @param {Uint8Array} threads
 * @param {Uint8Array | undefined} stacks
 * @param {number} origin
 * @param {number} slices
 * @param {number} width
 */
function makeBars({ samples, sides }, bands, bandOfStack, threads, stacks, origin, slices, width) {
  const step = Math.max(1, Math.ceil(slices * BAR_WIDTH_MIN / width),
    Math.round(BAR_SAMPLES_MIN * sides[0].periodNs / sides[0].sliceNs));
  const bars = Array.from({ length: Math.ceil(slices / step) }, () => new Float64Array(bands));
  for (let index = 0; index < samples.length; index++) {
    if (!threads[samples.thread[index]] || stacks?.[samples.stack[index]] === 0) continue;
    const bar = Math.max(0, Math.min(bars.length - 1, Math.floor((samples.slice[index] - origin) / step)));
    bars[bar][bandOfStack[samples.stack[index]]] +=
      samples.count[index] / Math.min(step, slices - bar * step);
  }
  return { step, bars, sums: bars.map((bar) => bar.reduce((sum, count) => sum + count, 0)) };
}

export class Strip {
  /**
   * @param {import("./state.js").Store} store
   * @param {import("./model.js").Model} model
   */
  constructor(store, model) {
    const { sliceNs, startNs, endNs, periodNs } = model.profile.sides[0];
    this.store = store;
    this.model = model;
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("strip"));
    this.sliceSeconds = sliceNs / 1e9;
    /** The slice at the left edge, from which all others here are counted. */
    this.origin = sliceNs ? Math.floor(startNs / sliceNs) : 0;
    this.slices = sliceNs && !model.profile.comparison && !model.profile.timeline ? Math.ceil(endNs / sliceNs) - this.origin : 0;
    /** The count in one slice of a thread that is always on the CPU; 0 if unknown. */
    this.busy = periodNs ? sliceNs / periodNs : 0;
    /** @type {{title: string, colour: string}[]} */
    this.bands = model.profile.states.length ? model.profile.states : model.profile.layers;
    this.makeBars = memoize(makeBars);
    this.drags = 0;
    byId("activity").hidden = !this.slices;
    byId("range").addEventListener("click", () => store.set({ from: 0, to: 0 }));
    this.canvas.addEventListener("pointerdown", (event) => this.drag(event));
    this.canvas.addEventListener("mousemove", (event) => this.point(event));
    this.canvas.addEventListener("mouseleave", () => showTooltip());
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.update(this.model)).observe(this.canvas);
  }

  bars() {
    const { plainProfile: profile, layerOfStack, threads, stacks } = this.model;
    return this.makeBars(profile, this.bands.length, profile.states.length ? profile.stackStates : layerOfStack, threads, stacks,
      this.origin, this.slices, this.canvas.clientWidth);
  }

  /** The selected slices: the first, and the one after the last. */
  range() {
    const { from, to } = this.store.state;
    return to > 0 ? [from, to].map((time) => Math.round(time / this.sliceSeconds) - this.origin) : undefined;
  }

  /**
   * @param {number} first
   * @param {number} end
   * @param {string} gesture
   */
  select(first, end, gesture) {
    const [from, to] = [first, end].map((slice) => +((this.origin + slice) * this.sliceSeconds).toFixed(6));
    this.store.set({ from, to }, gesture);
  }

  /** @param {MouseEvent} event */
  sliceAt(event) {
    const { left, width } = this.canvas.getBoundingClientRect();
    return Math.max(0, Math.min(this.slices - 1, Math.floor((event.clientX - left) / width * this.slices)));
  }

  /**
   * A drag that starts inside the range moves it; any other selects a new one. A click clears it.
   * @param {PointerEvent} down
   */
  drag(down) {
    if (down.button) return;
    const start = this.sliceAt(down);
    const [first, end] = this.range() ?? [0, 0];
    const moves = start >= first && start < end && end - first < this.slices;
    const gesture = `drag ${this.drags++}`;
    let dragged = false;
    this.canvas.setPointerCapture(down.pointerId);
    this.canvas.onpointermove = (event) => {
      const now = this.sliceAt(event);
      const shift = Math.max(-first, Math.min(this.slices - end, now - start));
      dragged ||= Math.abs(event.clientX - down.clientX) >= DRAG_MIN;
      if (dragged && moves) this.select(first + shift, end + shift, gesture);
      else if (dragged) this.select(Math.min(start, now), Math.max(start, now) + 1, gesture);
    };
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => {
      this.canvas.onpointermove = this.canvas.onpointerup = this.canvas.onpointercancel = null;
      if (!dragged && event.type === "pointerup") this.store.set({ from: 0, to: 0 });
    };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    const step = direction * Math.ceil(this.slices / 50);
    const [first, end] = this.range() ?? [0, 0];
    const shift = Math.max(-first, Math.min(this.slices - end, step));
    event.preventDefault();
    if (!end) this.select(0, Math.ceil(this.slices / 10), "keys");
    else if (!event.shiftKey) this.select(first + shift, end + shift, "keys");
    else this.select(first, Math.max(first + 1, Math.min(this.slices, end + step)), "keys");
  }

  /** @param {number} count in one slice */
  level(count) {
    if (this.model.measure.unit.endsWith("seconds")) return `${+(count / this.busy).toPrecision(3)} threads`;
    if (this.busy) return `${Math.round(100 * count / this.busy)}% CPU`;
    if (this.model.measure.unit.endsWith(" bytes")) return `${bytes(count / this.sliceSeconds)}/s`;
    return `${+(count / this.sliceSeconds).toPrecision(3)} ${this.model.profile.sides[0].unit}/s`;
  }

  /** @param {MouseEvent} event */
  point(event) {
    const { step, bars, sums } = this.bars();
    const slice = this.sliceAt(event);
    const bar = Math.floor(slice / step);
    const parts = this.bands.flatMap(({ title, colour }, band) => (bars[bar][band] > TOOLTIP_SHARE_MIN * sums[bar]
      ? [make("div", "", swatch(colour), `${title} ${percent(100 * bars[bar][band] / sums[bar])}`)] : []));
    const [first, end] = this.range() ?? [0, 0];
    this.canvas.style.cursor = slice >= first && slice < end ? "grab" : "";
    showTooltip(event.buttons ? undefined : event,
      [make("div", "", `${seconds((this.origin + slice) * this.sliceSeconds)}: ${this.level(sums[bar])}`),
        ...parts, make("div", "faint", "Drag to select a range")]);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {string} scale
   */
  drawAxis(context, width, scale) {
    const duration = this.slices * this.sliceSeconds;
    const start = this.origin * this.sliceSeconds;
    const step = tickStep(duration, width);
    const xOf = (/** @type {number} */ tick) => Math.round((tick * step - start) / duration * width);
    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    context.fillStyle = themed("faint");
    const room = width - context.measureText(scale).width;
    context.fillText(scale, room, HEIGHT - 3);
    for (let tick = Math.ceil(start / step - 1e-6); xOf(tick) < room - 60; tick++) {
      const x = xOf(tick);
      context.fillRect(x, CHART_HEIGHT, 1, 5);
      context.fillText(`${+(tick * step).toPrecision(6)} s`, x + 4, HEIGHT - 3);
    }
  }

  /** @param {import("./model.js").Model} model */
  update(model) {
    this.model = model;
    const width = this.canvas.clientWidth;
    if (!this.slices || !width) return;
    const context = clearCanvas(this.canvas, width, HEIGHT);
    const { step, bars, sums } = this.bars();
    const peak = sums.reduce((most, sum) => Math.max(most, sum), this.busy) || 1;
    const xOf = (/** @type {number} */ slice) => Math.round(Math.max(0, Math.min(slice / this.slices, 1)) * width);
    context.fillStyle = themed("panel");
    context.fillRect(0, 0, width, CHART_HEIGHT);
    bars.forEach((bar, index) => {
      let y = CHART_HEIGHT;
      bar.forEach((count, band) => {
        const height = count / peak * CHART_HEIGHT;
        context.fillStyle = this.bands[band].colour;
        context.fillRect(xOf(index * step), (y -= height), xOf((index + 1) * step) - xOf(index * step), height);
      });
    });
    this.drawAxis(context, width, `height: ${this.level(peak)}`);

    const range = this.range();
    byId("range").hidden = !range;
    if (!range) return;
    const [left, right] = range.map(xOf);
    byId("range").textContent = `${model.state.from} to ${model.state.to} s`;
    byId("range").style.right = right > width - 150 && left > 150 ? `${width - left + 6}px` : "";
    context.globalAlpha = 0.72;
    context.fillStyle = themed("page");
    context.fillRect(0, 0, left, CHART_HEIGHT);
    context.fillRect(right, 0, width, CHART_HEIGHT);
    context.globalAlpha = 1;
    context.lineWidth = 2;
    context.strokeStyle = themed("accent");
    context.strokeRect(left + 1, 1, Math.max(right - left - 2, 1), CHART_HEIGHT - 2);
  }
}
