// The toolbar, with the legend that toggles layers, and the splitter above the tables.
import { changeColour } from "./changes.js";
import { byId, make, swatch } from "./dom.js";
import { percent, threadLabel } from "./format.js";
import { threadKey } from "./stacks.js";
import { UNFILTERED } from "./state.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./profile.js").Thread} Thread
 */

const SPLITTER_STEP = 30;
/** The menus call a thread idle if the rest of its time is less than this share of its idle time. */
const IDLE_THREAD_SHARE = 0.001;
const SCRIPT_SHARE = "The share includes the interpreter's own code and its built-ins. Libraries and the interpreter are paler than own code.";

/**
 * Tooltips for the layers that have no share of the time.
 * @type {Record<string, string>}
 */
const WITHOUT_SHARE = {
  interpreter: "The interpreter's own frames between script frames.",
  threads: "Groups stacks by their thread's name.",
  waker: "The stack of the thread that ended each wait. The time is the waiter's.",
};

function connectSplitter() {
  const splitter = byId("splitter");
  const resize = (/** @type {number} */ height) => byId("panels").style.setProperty(
    "--panels", `${Math.max(0, Math.min(100 * height / innerHeight, 70))}vh`);
  splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
  splitter.addEventListener("pointermove", (event) => {
    if (splitter.hasPointerCapture(event.pointerId)) resize(innerHeight - event.clientY);
  });
  splitter.addEventListener("keydown", (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!direction) return;
    resize(byId("panels").clientHeight + direction * SPLITTER_STEP);
    event.preventDefault();
  });
}

export class Controls {
  /**
   * @param {import("./state.js").Store} store
   * @param {import("./profile.js").Profile} profile
   */
  constructor(store, profile) {
    const present = new Set(profile.places.map((place) => place.layer));
    if (profile.places.some((place) => place.waker)) present.add(profile.wakerLayer);
    if (profile.places.some((place) => place.isNative && place.layer.id !== "interpreter")) {
      present.add(/** @type {import("./profile.js").Layer} */ (profile.layers.find(({ id }) => id === "native")));
    }
    this.store = store;
    this.profile = profile;
    this.search = /** @type {HTMLInputElement} */ (byId("search"));
    this.process = /** @type {HTMLSelectElement} */ (byId("process"));
    this.thread = /** @type {HTMLSelectElement} */ (byId("thread"));
    /** @type {string | undefined} */
    this.threadsListedFor = undefined;
    this.layers = profile.layers.filter((layer) => present.has(layer) && layer.id !== "marker")
      .map((layer, index) => this.addLayer(layer, index + 1));
    if (profile.comparison) {
      byId("legend").prepend(make("span", "", swatch(changeColour(1, 1)), "More"),
        make("span", "", swatch(changeColour(-1, 1)), "Less"),
        make("span", "", swatch("var(--plain-box)"), "Same, or noise"));
    }
    this.fill(this.process, "All processes", (thread) => String(thread.pid),
      ({ name, pid }) => threadLabel({ name, tid: pid }));
    this.process.hidden = !!profile.comparison || this.process.length < 3;
    byId("lines").hidden = !profile.places.some((place) => place.line);
    this.connect();
    connectSplitter();
  }

  connect() {
    const { store } = this;
    const on = (/** @type {string} */ id, /** @type {string} */ type, /** @type {() => void} */ act) =>
      byId(id).addEventListener(type, act);
    let searches = 0;
    on("search", "focus", () => searches++);
    on("search", "beforeinput", () => {
      // Typing over a selection, or into an empty field, starts another search.
      if (!this.search.value || this.search.selectionStart !== this.search.selectionEnd) searches++;
    });
    on("search", "input", () => store.set({ search: this.search.value }, `search ${searches}`));
    on("process", "change", () => store.set({ process: this.process.value, thread: "" }));
    on("thread", "change", () => store.set({ thread: this.thread.value }));
    on("inverted", "click", () => store.set({ inverted: !store.state.inverted, zoomStack: -1, zoomDepth: 0 }));
    on("lines", "click", () => store.set({ lines: !store.state.lines }));
    on("reset", "click", () => store.set({ ...UNFILTERED, selected: -1, line: -1 }));
    on("theme", "click", () => store.set({ theme: store.isDark() ? "light" : "dark" }));
    on("help", "click", () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal());
  }

  /**
   * @param {import("./profile.js").Layer} layer
   * @param {number} key
   */
  addLayer(layer, key) {
    const share = make("span", "faint");
    const button = make("button", "", swatch(layer.colour), make("span", "name", layer.title), share);
    button.dataset.layer = layer.id;
    button.title = `Show or hide (${key}). ` +
      (WITHOUT_SHARE[layer.id] ?? (layer.isScript ? SCRIPT_SHARE : "The share is of the time spent in this layer itself."));
    button.addEventListener("click", () => this.store.set(this.store.toggled("off", layer.id)));
    byId("legend").append(button);
    return { layer, button, share };
  }

  /**
   * Lists groups of threads, the busiest first.
   * @param {HTMLSelectElement} select
   * @param {string} everything
   * @param {(thread: Thread) => string} keyOf a thread's group; empty to omit the thread
   * @param {(thread: Thread) => string} labelOf a group's label, given its main thread or else its first
   */
  fill(select, everything, keyOf, labelOf) {
    /** @type {Map<string, {thread: Thread, count: number, idle: number}>} */
    const groups = new Map();
    const whole = this.profile.threadCounts.reduce((sum, count) => sum + count, 0);
    this.profile.threads.forEach((thread, id) => {
      const key = keyOf(thread);
      const group = groups.get(key) ?? { thread, count: 0, idle: 0 };
      // A thread has an entry for each name that it had. All but the one that labels it are aliases.
      const keepsName = thread.scriptName || !group.thread.scriptName || group.thread.isAlias;
      if (String(thread.tid) === key && !thread.isAlias && keepsName) group.thread = thread;
      group.count += this.profile.threadCounts[id];
      group.idle += this.profile.setAsideCounts[id];
      if (key) groups.set(key, group);
    });
    select.replaceChildren(new Option(everything, ""));
    for (const [key, { thread, count, idle }] of [...groups].sort(([, one], [, other]) => other.count - one.count)) {
      const share = count < idle * IDLE_THREAD_SHARE ? "idle" : percent(100 * count / (whole || 1));
      select.append(new Option(`${labelOf(thread)} · ${share}`, key));
    }
  }

  /** @param {Model} model */
  showShares({ samples, scale, layerOfStack, state, states }) {
    byId("legend").classList.toggle("without-colours", states.length > 0 && !this.profile.comparison);
    const off = state.off.split(".");
    const counts = new Float64Array(this.profile.layers.length);
    samples.weights[0].forEach((count, stack) => { counts[layerOfStack[stack]] += count; });
    for (const { layer, button, share } of this.layers) {
      const count = counts[this.profile.layers.indexOf(layer)];
      button.setAttribute("aria-pressed", String(!off.includes(layer.id)));
      button.hidden = layer.id === "interpreter" && state.frames !== "full";
      // Shown even at 0%, so that the toolbar does not move during a drag.
      share.hidden = !!this.profile.comparison || states.length > 0 || layer.id in WITHOUT_SHARE;
      share.textContent = share.hidden ? "" : percent(scale.size([count]));
    }
  }

  /** @param {Model} model */
  showMatches({ matches, tree, zoomed, scale }) {
    const share = (/** @type {typeof zoomed} */ box) =>
      (matches && box.size ? 100 * scale.size(tree.countsAmong(box, matches.stacks)) / box.size : 0);
    let text = zoomed.depth ? `${percent(share(zoomed))} of zoom`
      : `${percent(share(tree.root))} matched`;
    if (matches && this.profile.comparison) {
      const { before, after } = scale.change(tree.countsAmong(tree.root, matches.stacks));
      text = `${percent(before)} → ${percent(after)}`;
    }
    byId("matched").title = `${percent(share(tree.root))} of all`;
    byId("matched").textContent = matches ? text : "";
    this.search.setAttribute("aria-invalid", String(!!matches?.problem));
    this.search.title = matches?.problem ?? "";
  }

  /** @param {Model} model */
  update(model) {
    const { state } = model;
    if (this.threadsListedFor !== state.process) {
      this.fill(this.thread, "All threads",
        (thread) => (state.process && String(thread.pid) !== state.process ? "" : threadKey(this.profile, thread)),
        (thread) => threadLabel(this.profile.comparison ? { ...thread, tid: 0 } : thread));
      this.thread.hidden = !state.process && this.thread.length < 3;
      this.threadsListedFor = state.process;
    }
    if (this.search.value !== state.search) this.search.value = state.search;
    this.process.value = state.process;
    this.thread.value = state.thread;
    byId("inverted").setAttribute("aria-pressed", String(state.inverted));
    byId("lines").setAttribute("aria-pressed", String(state.lines));
    // A button that is really disabled loses the focus.
    byId("reset").setAttribute("aria-disabled", String(state.selected < 0 &&
      Object.entries(UNFILTERED).every(([key, value]) => state[/** @type {keyof typeof state} */ (key)] === value)));
    this.showShares(model);
    this.showMatches(model);
  }
}
