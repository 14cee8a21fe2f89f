// The UI state. It is kept in the URL fragment, so it can be shared, and undone with Back.

/**
 * @typedef {object} State
 * @property {number} zoomStack with zoomDepth, a frame of one stack; -1 for none
 * @property {number} zoomDepth counted with every layer on, so that it survives toggling layers
 * @property {boolean} zoomByFunction it was chosen while lines were merged
 * @property {string} search
 * @property {number} from in seconds
 * @property {number} to 0 without a range
 * @property {number} viewFrom with viewTo, the visible part of a timeline, in the same form as from and to
 * @property {number} viewTo
 * @property {boolean} waiting the flame graph shows a timeline's off-CPU time
 * @property {number} wait the index of a timeline's pinned wait; -1 for none
 * @property {string} process
 * @property {string} thread
 * @property {string} frames "own"; "libraries" for the same with everything unfolded; or "full"
 * @property {string} unfolded the functionIds whose library runs the own view shows, with dots between
 * @property {string} off the ids of hidden layers, with dots between
 * @property {string} statesOff the same for the states whose time is left out
 * @property {boolean} idle the time of idle threads is included
 * @property {boolean} inverted
 * @property {boolean} lines
 * @property {number} selected a functionId; -1 for the hottest
 * @property {number} line a place on the line of that function at which its source opens; -1 for the hottest
 * @property {string} sort a column of the table, with a leading "-" to reverse it
 * @property {number} sheet the index of the summary table shown; -1 for the function table
 * @property {string} sheetSort the name of a column of that table, with a leading "-" to reverse it; empty for its own order
 * @property {number} sheetRow the index of its selected row, in its own order; -1 for the first one shown
 * @property {string} theme "light" or "dark"; empty to follow the system
 */

/** After a pause this long, the same gesture makes a new history entry. */
const GESTURE_PAUSE_MS = 2000;
const OWN_SHARE_MIN = 0.05;

export const UNFILTERED = { zoomStack: -1, zoomDepth: 0, search: "", from: 0, to: 0, process: "",
  thread: "", viewFrom: 0, viewTo: 0, wait: -1, unfolded: "", statesOff: "" };

/** @param {Iterable<number>} counts */
function sum(counts) {
  return [...counts].reduce((total, count) => total + count, 0);
}

/**
 * Whether the busy threads have different jobs, judging by name. Names in a pool differ only in digits.
 * @param {import("./profile.js").Thread[]} threads
 * @param {Float64Array} threadCounts
 */
function threadsDiffer(threads, threadCounts) {
  /** @type {Map<string, number>} */
  const jobs = new Map();
  threads.forEach(({ name, scriptName }, id) => {
    const job = (scriptName || name).replace(/\d+/g, "");
    jobs.set(job, (jobs.get(job) ?? 0) + threadCounts[id]);
  });
  const counts = [...jobs.values()].sort((one, other) => other - one);
  return counts[0] < 0.9 * sum(counts);
}

/**
 * @param {import("./profile.js").Profile} profile
 * @returns {State}
 */
function initialState(profile) {
  /** @type {Record<string, string[]>} */
  const views = { mixed: ["interpreter"], all: [], script: ["native", "kernel", "interpreter"],
    native: profile.layers.filter((layer) => layer.isScript).map((layer) => layer.id) };
  // Where little runs under own code, the own view would be one row of unrelated functions.
  const unasked = sum(profile.ownThreadCounts) < OWN_SHARE_MIN * sum(profile.threadCounts) ? "libraries" : "own";
  const frames = !profile.frames ? unasked : profile.frames === "own" ? "own" : "full";
  const byThread = threadsDiffer(profile.threads, frames === "own" ? profile.ownThreadCounts : profile.threadCounts);
  const off = [...views[profile.frames] ?? views.mixed, ...(byThread ? [] : ["threads"])].sort().join(".");
  return { ...UNFILTERED, frames, off, idle: profile.showsIdle,
    zoomByFunction: false, waiting: false, inverted: false, lines: profile.lines, selected: -1,
    line: -1, sort: profile.sort, sheet: profile.summaries.length ? 0 : -1,
    sheetSort: "", sheetRow: -1, theme: "" };
}

export class Store {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {() => void} onChange
   */
  constructor(profile, onChange) {
    this.initial = initialState(profile);
    this.state = this.readFragment();
    this.onChange = onChange;
    this.lastGesture = "";
    this.lastChangeMs = 0;
    this.timer = 0;
    // After Back or Forward, a pending replaceState() would overwrite the wrong entry. "hashchange" comes too late.
    addEventListener("popstate", () => clearTimeout(this.timer));
    addEventListener("hashchange", () => {
      this.lastGesture = "";
      this.state = this.readFragment();
      onChange();
    });
  }

  /** @returns {State} */
  readFragment() {
    const given = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.initial).map(([key, initial]) => {
      const text = given.get(key);
      if (text === null) return [key, initial];
      if (typeof initial === "number") return [key, Number.isFinite(+text) ? +text : initial];
      return [key, typeof initial === "boolean" ? text === "true" : text];
    });
    const state = Object.fromEntries(entries);
    return ["own", "libraries", "full"].includes(state.frames) ? state : { ...state, frames: this.initial.frames };
  }

  fragment() {
    const changed = Object.entries(this.state).filter(
      ([key, value]) => value !== this.initial[/** @type {keyof State} */ (key)]);
    return `#${new URLSearchParams(changed.map(([key, value]) => [key, String(value)]))}`;
  }

  /**
   * @param {Partial<State>} change
   * @param {string} [gesture] consecutive changes with the same gesture make one history entry
   */
  set(change, gesture = "") {
    const before = this.fragment();
    this.state = { ...this.state, ...change };
    if (this.fragment() === before) return;
    clearTimeout(this.timer);
    // Browsers limit how often the history may change.
    if (gesture && gesture === this.lastGesture && performance.now() - this.lastChangeMs < GESTURE_PAUSE_MS) {
      this.timer = setTimeout(() => history.replaceState(null, "", this.fragment()), 150);
    } else {
      if (this.lastGesture) history.replaceState(null, "", before);
      history.pushState(null, "", this.fragment());
    }
    this.lastGesture = gesture;
    this.onChange();
    this.lastChangeMs = performance.now();
  }

  /**
   * The change that adds an item to one of the state's lists, or removes it.
   * @param {"off" | "statesOff" | "unfolded"} list
   * @param {string} item
   */
  toggled(list, item) {
    const items = new Set(this.state[list].split(".").filter(Boolean));
    if (!items.delete(item)) items.add(item);
    return { [list]: [...items].sort().join(".") };
  }

  isDark() {
    const { theme } = this.state;
    return theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  }
}
