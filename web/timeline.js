// Charts and thread lanes on one time axis, which can be zoomed. They replace the activity strip.
import { CHARTS, CHART_HEIGHT, sumIntervals, paintChart } from "./charts.js";
import { byId, clearCanvas, make, showTooltip, swatch, themed } from "./dom.js";
import { seconds, tickStep } from "./format.js";
import { paintLane } from "./lanes.js";
import { memoize } from "./model.js";
import { ACTIVITIES } from "./timeline_data.js";
import { describeInterval, describeLane } from "./timeline_tooltips.js";

const LANE_HEIGHT = 18;
const AXIS_HEIGHT = 16;
const TOP_HEIGHT = CHARTS.length * CHART_HEIGHT + AXIS_HEIGHT;
const SPAN_MIN = 100;
const DRAG_MIN = 3;

/**
 * For each thread id, the slices in which it was sampled during garbage collection.
 * @param {import("./profile.js").Profile} profile
 */
function findCollections({ nodes, places, samples, stackNodes, threads }) {
  const collecting = new Uint8Array(nodes.parent.length);
  for (let node = 1; node < collecting.length; node++) {
    collecting[node] = collecting[nodes.parent[node]] | +(places[nodes.place[node]].layer.id === "gc");
  }
  /** @type {Map<number, Set<number>>} */
  const slices = new Map();
  for (let index = 0; index < samples.length; index++) {
    const { tid } = threads[samples.thread[index]];
    if (collecting[stackNodes[samples.stack[index]]]) slices.set(tid, (slices.get(tid) ?? new Set()).add(samples.slice[index]));
  }
  return slices;
}

export class TimelineView {
  /**
   * @param {import("./state.js").Store} store
   * @param {import("./model.js").Model} model
   * @param {import("./timeline_data.js").Timeline} timeline
   */
  constructor(store, model, timeline) {
    const { sliceNs, startNs, endNs } = model.profile.sides[0];
    this.store = store;
    this.model = model;
    this.timeline = timeline;
    this.slice = sliceNs / 1000 || 1;
    this.start = startNs / 1000;
    this.end = Math.max(endNs / 1000, this.start + SPAN_MIN);
    this.collections = findCollections(model.profile);
    this.gcColour = model.profile.layers.find((layer) => layer.id === "gc")?.colour ?? "";
    this.sumIntervals = memoize(sumIntervals);
    this.charts = /** @type {HTMLCanvasElement} */ (byId("charts"));
    this.lanes = /** @type {HTMLCanvasElement} */ (byId("lanes"));
    this.scroller = byId("lanes-scroll");
    this.lifetimes = timeline.lifetimes;
    this.gestures = 0;
    document.body.classList.add("with-timeline");
    byId("timeline").hidden = false;
    byId("lane-legend").append(...[...ACTIVITIES, { title: "GC", colour: this.gcColour }].map(
      ({ title, colour }) => make("span", "", swatch(colour), title)));
    byId("waiting").title = `The flame graph of waits of ${seconds(timeline.minWait / 1e6)} or more, in place of CPU time (w)`;
    this.connect();
  }

  connect() {
    const { store } = this;
    for (const canvas of [this.charts, this.lanes]) {
      canvas.addEventListener("pointerdown", (event) => this.drag(canvas, event));
      canvas.addEventListener("mousemove", (event) => this.point(canvas, event));
      canvas.addEventListener("mouseleave", () => showTooltip());
      canvas.addEventListener("wheel", (event) => {
        // Over the lanes, the wheel alone scrolls.
        if (canvas === this.lanes && !event.ctrlKey && Math.abs(event.deltaY) > Math.abs(event.deltaX)) return;
        event.preventDefault();
        const { from, to, width } = this.axis();
        this.zoom(Math.exp(event.deltaY / 400), this.timeAt(event), event.deltaX * (to - from) / width, "wheel");
      }, { passive: false });
    }
    this.scroller.addEventListener("scroll", () => this.drawLanes());
    byId("timeline").addEventListener("keydown", (event) => this.press(event));
    byId("waiting").addEventListener("click", () => store.set({ waiting: !store.state.waiting, zoomStack: -1 }));
    byId("time-in").addEventListener("click", () => (store.state.to
      ? store.set({ viewFrom: store.state.from, viewTo: store.state.to }) : this.zoom(0.5)));
    byId("time-out").addEventListener("click", () => this.zoom(2));
    byId("time-range").addEventListener("click", () => store.set({ from: 0, to: 0 }));
    new ResizeObserver(() => this.update(this.model)).observe(this.scroller);
  }

  /** @returns {import("./lanes.js").Axis} */
  axis() {
    const { viewFrom, viewTo } = this.store.state;
    const whole = this.scroller.clientWidth;
    const left = Math.round(Math.min(200, whole / 3));
    const zoomed = viewTo > viewFrom;
    return { from: zoomed ? viewFrom * 1e6 : this.start, to: zoomed ? viewTo * 1e6 : this.end, left, width: Math.max(1, whole - left) };
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    const { from, to, left, width } = this.axis();
    return from + (event.clientX - this.charts.getBoundingClientRect().left - left) / width * (to - from);
  }

  /** @param {MouseEvent} event */
  lifetimeAt(event) {
    return this.lifetimes.at(Math.floor((event.clientY - this.lanes.getBoundingClientRect().top + this.scroller.scrollTop) / LANE_HEIGHT));
  }

  /**
   * @param {number} factor
   * @param {number} [around] the time that stays in place
   * @param {number} [shift]
   * @param {string} [gesture]
   */
  zoom(factor, around, shift = 0, gesture = "") {
    const { from, to } = this.axis();
    const fixed = Math.max(from, around ?? (from + to) / 2);
    const span = Math.max(SPAN_MIN, Math.min(this.end - this.start, (to - from) * factor));
    const start = Math.max(this.start, Math.min(this.end - span, fixed - (fixed - from) * span / (to - from) + shift));
    this.store.set(span < this.end - this.start ? { viewFrom: Math.round(start) / 1e6, viewTo: Math.round(start + span) / 1e6 }
      : { viewFrom: 0, viewTo: 0 }, gesture);
  }

  /** @param {import("./timeline_data.js").Lifetime | undefined} lifetime */
  choose(lifetime) {
    const thread = lifetime ? String(lifetime.tid) : "";
    this.store.set({ thread: thread === this.store.state.thread ? "" : thread });
  }

  /**
   * A drag selects whole slices, which is the time resolution of samples. A click chooses a lane.
   * @param {HTMLCanvasElement} canvas
   * @param {PointerEvent} down
   */
  drag(canvas, down) {
    if (down.button) return;
    const sliceAt = (/** @type {MouseEvent} */ event) =>
      Math.floor(Math.max(this.axis().from, Math.min(this.end - 1, this.timeAt(event))) / this.slice);
    const gesture = `drag ${this.gestures++}`;
    let dragged = false;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      dragged ||= Math.abs(event.clientX - down.clientX) >= DRAG_MIN;
      const [first, last] = [sliceAt(down), sliceAt(event)].sort((one, other) => one - other);
      if (dragged) this.store.set({ from: first * this.slice / 1e6, to: (last + 1) * this.slice / 1e6 }, gesture);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
      if (dragged || event.type !== "pointerup") return;
      if (canvas === this.lanes) this.choose(this.lifetimeAt(event));
      else this.store.set({ from: 0, to: 0 });
    };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { from, to } = this.axis();
    const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const across = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const lane = this.lifetimes.findIndex((lifetime) => String(lifetime.tid) === this.store.state.thread) + (across ?? 0);
    if (event.altKey || event.metaKey || !(along || across)) return;
    event.preventDefault();
    if (along) this.zoom(1, from, along * (to - from) / 5, "keys");
    else this.choose(this.lifetimes[lane]);
    if (across) this.scroller.scrollTop = lane * LANE_HEIGHT - this.scroller.clientHeight / 2;
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {MouseEvent} event
   */
  point(canvas, event) {
    const time = this.timeAt(event);
    const lifetime = this.lifetimeAt(event);
    const lines = canvas === this.charts ? describeInterval(this.sumIntervals(this.timeline.intervals, this.model.state.process), time)
      : lifetime ? describeLane(this.model, lifetime, time < this.axis().from ? undefined : time) : [];
    showTooltip(lines.length && !event.buttons ? event : undefined, lines);
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {number} height
   */
  clear(canvas, height) {
    canvas.style.width = `${this.scroller.clientWidth}px`;
    canvas.style.height = `${height}px`;
    const context = clearCanvas(canvas, this.scroller.clientWidth, height);
    context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
    context.textBaseline = "middle";
    return context;
  }

  /**
   * Fades what lies outside the selected range.
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  drawRange(context, height) {
    const { from, to, left, width } = this.axis();
    const { state } = this.model;
    if (!(state.to > 0)) return;
    const [start, end] = [state.from, state.to].map(
      (time) => left + Math.max(0, Math.min(width, (time * 1e6 - from) / (to - from) * width)));
    context.globalAlpha = 0.65;
    context.fillStyle = themed("page");
    context.fillRect(left, 0, start - left, height);
    context.fillRect(end, 0, width, height);
    context.globalAlpha = 1;
    context.fillStyle = themed("accent");
    for (const x of [start, end - 1]) context.fillRect(x, 0, 1, height);
  }

  drawCharts() {
    const axis = this.axis();
    const context = this.clear(this.charts, TOP_HEIGHT);
    const rows = this.sumIntervals(this.timeline.intervals, this.model.state.process);
    const step = tickStep(axis.to - axis.from, axis.width);
    CHARTS.forEach((chart, index) => paintChart(context, chart, rows, axis, index * CHART_HEIGHT));
    this.drawRange(context, TOP_HEIGHT - AXIS_HEIGHT);
    context.fillStyle = themed("faint");
    for (let tick = Math.ceil(axis.from / step); tick * step < axis.to; tick++) {
      const x = Math.round(axis.left + (tick * step - axis.from) / (axis.to - axis.from) * axis.width);
      context.fillRect(x, TOP_HEIGHT - AXIS_HEIGHT, 1, AXIS_HEIGHT - 3);
      context.fillText(`${+(tick * step / 1e6).toFixed(6)} s`, x + 4, TOP_HEIGHT - 9);
    }
  }

  drawLanes() {
    const axis = this.axis();
    const top = this.scroller.scrollTop;
    const height = Math.min(this.scroller.clientHeight, this.lifetimes.length * LANE_HEIGHT);
    const context = this.clear(this.lanes, height);
    const scale = axis.width / (axis.to - axis.from);
    const first = Math.floor(top / LANE_HEIGHT);
    this.lifetimes.slice(first, Math.ceil((top + height) / LANE_HEIGHT)).forEach((lifetime, index) => {
      const y = (first + index) * LANE_HEIGHT - top;
      context.fillStyle = themed("chosen");
      if (String(lifetime.tid) === this.model.state.thread) context.fillRect(0, y, axis.left + axis.width, LANE_HEIGHT);
      context.save();
      context.beginPath();
      context.rect(0, y, axis.left - 6, LANE_HEIGHT);
      context.clip();
      context.fillStyle = themed("faint");
      context.fillText(String(lifetime.tid), 2, y + LANE_HEIGHT / 2);
      context.fillStyle = themed("text");
      context.fillText(lifetime.entry && lifetime.entry !== "main" ? lifetime.entry : lifetime.name, 54, y + LANE_HEIGHT / 2);
      context.restore();
      paintLane(context, lifetime, axis, y + 3, LANE_HEIGHT - 4);
      context.fillStyle = this.gcColour;
      for (const slice of this.collections.get(lifetime.tid) ?? []) {
        const x = (slice * this.slice - axis.from) * scale;
        const end = x + Math.max(2, this.slice * scale);
        if (end > 0) context.fillRect(axis.left + Math.max(x, 0), y, end - Math.max(x, 0), 4);
      }
    });
    this.drawRange(context, height);
  }

  /** @param {import("./model.js").Model} model */
  update(model) {
    const { state } = model;
    this.model = model;
    this.lifetimes = this.timeline.lifetimes.filter((lifetime) => !state.process || String(lifetime.pid) === state.process);
    byId("lanes-extent").style.height = `${this.lifetimes.length * LANE_HEIGHT}px`;
    byId("waiting").setAttribute("aria-pressed", String(state.waiting));
    byId("time-range").hidden = !(state.to > 0);
    byId("time-range").textContent = `${state.from} to ${state.to} s ✕`;
    this.drawCharts();
    this.drawLanes();
  }
}
