// Charts and thread lanes on one time axis, which can be zoomed. They replace the activity strip.
import { CHARTS, CHART_HEIGHT, sumIntervals, paintChart } from "./charts.js";
import { byId, clearCanvas, make, showTooltip, swatch, themed } from "./dom.js";
import { seconds, tickStep } from "./format.js";
import { labelsWidth, paintLabel } from "./lane_labels.js";
import { coloursOf, paintLane } from "./lanes.js";
import { memoize } from "./model.js";
import { explainEmptyGraph } from "./timeline_empty.js";
import { describeInterval, describeLane, lifetimeShares, waitTitles } from "./timeline_tooltips.js";
import { describeUnapplied } from "./unapplied.js";
import { WaitCard } from "./wait_card.js";

const LANE_HEIGHT = 18;
const AXIS_HEIGHT = 16;
const TOP_HEIGHT = CHARTS.length * CHART_HEIGHT + AXIS_HEIGHT;
const SPAN_MIN = 100;
const DRAG_MIN = 3;
const [LABELS_WIDTH_MIN, LABELS_WIDTH_MAX] = [170, 250];
/** How far from a wait a finger may land, in pixels. */
const TOUCH_REACH = 12;
/** A state with less of every thread's life is not in the legend. */
const LEGEND_SHARE_MIN = 0.005;

/**
 * @typedef {import("./timeline_data.js").Lifetime} Lifetime
 * @typedef {import("./timeline_data.js").Wait} Wait
 */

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
    this.labelsWidth = Math.max(LABELS_WIDTH_MIN, Math.min(LABELS_WIDTH_MAX,
      labelsWidth(this.clear(this.charts, 0), timeline.lifetimes.filter(({ isIdle }) => !isIdle))));
    this.card = new WaitCard(model, (direction) => this.step(direction), () => store.set({ wait: -1 }));
    this.showLegend = memoize((/** @type {unknown[]} */ ..._inputs) => this.drawLegend());
    this.reveal = memoize((/** @type {string} */ _thread, /** @type {number} */ _lanes) => this.revealLane());
    this.idleButton = Object.assign(make("button", ""), { id: "idle",
      title: "Threads that wait for work, as a pool's workers do, are set aside. Click to show their lanes and waits, or to hide them (d)" });
    byId("waiting").after(this.idleButton);
    document.body.classList.add("with-timeline");
    byId("timeline").hidden = false;
    byId("timeline-keys").replaceWith(/** @type {HTMLTemplateElement} */ (byId("timeline-keys")).content);
    byId("waiting").title = `The flame graph of waits of ${seconds(timeline.minWait / 1e6)} or more, in place of CPU time (w)`;
    this.connect();
  }

  connect() {
    const { store } = this;
    for (const canvas of [this.charts, this.lanes]) {
      canvas.addEventListener("pointerdown", (event) => this.drag(canvas, event));
      // A tap on a lane has its own effect, and a tap on a chart shows the tooltip.
      if (canvas === this.charts) canvas.addEventListener("mousemove", (event) => this.point(canvas, event));
      else canvas.addEventListener("pointermove", (event) => event.pointerType === "touch" || this.point(canvas, event));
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
    // Before the page's own Escape, wherever the focus is.
    addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || !this.pinned() || event.target === byId("search") || byId("keys").hasAttribute("open")) return;
      event.preventDefault();
      store.set({ wait: -1 });
    }, true);
    this.idleButton.addEventListener("click", () => store.set({ idle: !store.state.idle }));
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
    const left = Math.round(Math.min(this.labelsWidth, whole * 0.36));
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

  /** @returns {Wait | undefined} */
  pinned() {
    const wait = this.timeline.waits[this.store.state.wait];
    return wait && this.model.threads[wait.lifetime.thread] ? wait : undefined;
  }

  /** @param {PointerEvent} event */
  waitAt(event) {
    const { from, to, width } = this.axis();
    const time = this.timeAt(event);
    const reach = event.pointerType === "touch" ? TOUCH_REACH * (to - from) / width : 0;
    const distance = (/** @type {Wait} */ { start, end }) => Math.max(start - time, time - end, 0);
    return time < from ? undefined : this.lifetimeAt(event)?.waits.filter((wait) => distance(wait) <= reach)
      .sort((one, other) => distance(one) - distance(other))[0];
  }

  /**
   * Also chooses the wait's thread, and moves in time if the wait is out of view.
   * @param {Wait | undefined} wait
   * @param {string} [gesture]
   */
  pin(wait, gesture) {
    if (!wait) return;
    const { from, to } = this.axis();
    const start = Math.round(Math.max(this.start, Math.min(this.end - (to - from), wait.start - (to - from) / 4)));
    const view = wait.end > from && wait.start < to ? {} : { viewFrom: start / 1e6, viewTo: Math.round(start + to - from) / 1e6 };
    showTooltip();
    this.store.set({ wait: wait.id, thread: String(wait.lifetime.tid), ...view }, gesture);
  }

  /** @param {number} direction */
  step(direction) {
    const wait = this.pinned();
    if (wait) this.pin(wait.lifetime.waits[wait.lifetime.waits.indexOf(wait) + direction], "waits");
  }

  /** Pins the longest wait in view, of the chosen thread or of any. Idleness comes last. */
  pinLongest() {
    const { from, to } = this.axis();
    const rank = (/** @type {Wait} */ wait) => (Math.min(wait.end, to) - Math.max(wait.start, from)) / (wait.isSetAside ? to - from : 1);
    const waits = this.lifetimes.filter(({ thread }) => this.model.threads[thread]).flatMap((lifetime) => lifetime.waits);
    this.pin(waits.reduce((best, wait) => (rank(wait) > rank(best) ? wait : best), waits[0]));
  }

  /** @param {Lifetime | undefined} lifetime */
  choose(lifetime) {
    const thread = lifetime ? String(lifetime.tid) : "";
    this.store.set({ thread: thread === this.store.state.thread ? "" : thread, wait: -1 });
  }

  /**
   * A drag selects whole slices, which is the time resolution of samples. A click pins a wait,
   * or chooses a lane.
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
      if (canvas === this.charts) this.store.set({ from: 0, to: 0 });
      else if (!this.waitAt(event)) this.choose(this.lifetimeAt(event));
      else if (this.waitAt(event) === this.pinned()) this.choose(undefined);
      else this.pin(this.waitAt(event));
    };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { from, to } = this.axis();
    const along = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const across = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const lane = this.lifetimes.findIndex((lifetime) => String(lifetime.tid) === this.store.state.thread) + (across ?? 0);
    const pins = event.key === "Enter" && event.target === this.scroller;
    if (event.altKey || event.metaKey || !(along || across || pins)) return;
    if (across && event.target === byId("wait-text")) return;
    event.preventDefault();
    if (pins) this.pinLongest();
    else if (!along) this.choose(this.lifetimes[lane]);
    else if (this.pinned()) this.step(along);
    else this.zoom(1, from, along * (to - from) / 5, "keys");
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {MouseEvent} event
   */
  point(canvas, event) {
    const time = this.timeAt(event);
    const pinned = this.pinned();
    const lifetime = this.lifetimeAt(event);
    const isPinned = canvas === this.lanes && pinned && pinned.lifetime === lifetime && pinned.start <= time && time < pinned.end;
    const lines = canvas === this.charts ? describeInterval(this.sumIntervals(this.timeline.intervals, this.model.state.process), time)
      : lifetime ? describeLane(this.model, lifetime, time < this.axis().from ? undefined : time) : [];
    showTooltip(lines.length && !event.buttons && !isPinned ? event : undefined, lines);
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
      const text = `${+(tick * step / 1e6).toFixed(6)} s`;
      if (x + 4 + context.measureText(text).width <= axis.left + axis.width) context.fillText(text, x + 4, TOP_HEIGHT - 9);
    }
  }

  drawLanes() {
    const axis = this.axis();
    const top = this.scroller.scrollTop;
    const height = Math.min(this.scroller.clientHeight, this.lifetimes.length * LANE_HEIGHT);
    const context = this.clear(this.lanes, height);
    const scale = axis.width / (axis.to - axis.from);
    const first = Math.floor(top / LANE_HEIGHT);
    const style = { timeline: this.timeline, axis, colours: this.timeline.states.map(coloursOf), pinned: this.pinned(),
      titles: (/** @type {Wait} */ wait) => waitTitles(this.model, wait) };
    this.lifetimes.slice(first, Math.ceil((top + height) / LANE_HEIGHT)).forEach((lifetime, index) => {
      const y = (first + index) * LANE_HEIGHT - top;
      context.fillStyle = themed("chosen");
      if (String(lifetime.tid) === this.model.state.thread) context.fillRect(0, y, axis.left + axis.width, LANE_HEIGHT);
      paintLabel(context, lifetime, axis.left, y + LANE_HEIGHT / 2);
      paintLane(context, style, lifetime, y + 3, LANE_HEIGHT - 4);
      context.fillStyle = this.gcColour;
      for (const slice of this.collections.get(lifetime.tid) ?? []) {
        const x = (slice * this.slice - axis.from) * scale;
        const end = x + Math.max(2, this.slice * scale);
        if (end > 0) context.fillRect(axis.left + Math.max(x, 0), y, end - Math.max(x, 0), 4);
      }
    });
    this.drawRange(context, height);
  }

  drawLegend() {
    const { timeline } = this;
    const used = new Set(this.lifetimes.flatMap((lifetime) =>
      [...lifetimeShares(timeline, lifetime)].filter(([, share]) => share >= LEGEND_SHARE_MIN).map(([state]) => state)));
    const entries = timeline.states.filter((_, state) => used.has(state)).map((state) =>
      Object.assign(make("span", "", swatch(coloursOf(state).fill), state.title), { title: `The thread was ${state.phrase}` }));
    byId("lane-legend").replaceChildren(...entries, ...(this.collections.size ? [make("span", "", swatch(this.gcColour), "GC")] : []));
  }

  chosenThread() {
    return this.model.state.thread || String(this.pinned()?.lifetime.tid ?? "");
  }

  revealLane() {
    const lane = this.lifetimes.findIndex(({ tid }) => String(tid) === this.chosenThread());
    const { scrollTop, clientHeight } = this.scroller;
    if (lane >= 0) this.scroller.scrollTop = Math.min(lane * LANE_HEIGHT, Math.max(scrollTop, (lane + 1) * LANE_HEIGHT - clientHeight));
  }

  /** Threads that only wait come after the others. Idle ones are last, and only on request or when one is chosen. */
  chooseLanes() {
    const { state } = this.model;
    const all = this.timeline.lifetimes.filter((lifetime) => !state.process || String(lifetime.pid) === state.process);
    const idle = all.filter((lifetime) => lifetime.isIdle);
    const button = this.idleButton;
    const others = all.filter((lifetime) => !lifetime.isIdle).sort((one, other) => +one.isStill - +other.isStill);
    this.lifetimes = [...others, ...idle.filter(({ tid }) =>
      state.idle || idle.length === all.length || String(tid) === this.chosenThread())];
    button.hidden = !all.some(({ waits }) => waits.some((wait) => wait.isSetAside));
    button.textContent = idle.length ? `${idle.length} idle ${idle.length === 1 ? "thread" : "threads"}` : "Idle time";
    button.setAttribute("aria-pressed", String(state.idle));
  }

  /** @param {import("./model.js").Model} model */
  update(model) {
    const { state } = model;
    this.model = model;
    this.chooseLanes();
    byId("lanes-extent").style.height = `${this.lifetimes.length * LANE_HEIGHT}px`;
    byId("charts-unapplied").textContent = describeUnapplied(state, ["thread", "search"]);
    byId("waiting").setAttribute("aria-pressed", String(state.waiting));
    byId("time-range").hidden = !(state.to > 0);
    byId("time-range").textContent = `${state.from} to ${state.to} s ✕`;
    this.showLegend(document.documentElement.dataset.theme, state.process, this.lifetimes.length);
    this.reveal(this.chosenThread(), this.lifetimes.length);
    this.drawCharts();
    this.drawLanes();
    this.card.update(model, this.pinned());
    explainEmptyGraph(this.store, model, this.timeline);
  }
}
