// Global keyboard shortcuts. The help dialog lists them.
import { byId, make } from "./dom.js";
import { pressFramesKey } from "./frames_switch.js";

/** @type {Record<string, string>} */
const BUTTONS = { i: "inverted", l: "lines", t: "theme", 0: "reset", "?": "help", w: "waiting", d: "idle",
  "+": "time-in", "-": "time-out" };

/** @type {[string[], string][]} */
const FRAME_KEYS = [
  [["o", "u"], "Own code or the full stack; all libraries unfolded"],
  [["Space"], "Unfold the library call under the cursor, or fold it"],
  [["d"], "In wall time, off-CPU time and timelines: include idle threads, or set them aside"],
];

function firstRow() {
  return /** @type {HTMLElement | null} */ (document.querySelector("#functions tbody tr"));
}

/** @param {import("./state.js").Store} store */
function stepBack(store) {
  const { zoomStack, search, to, viewTo, wait } = store.state;
  if (wait >= 0) store.set({ wait: -1 });
  else if (zoomStack >= 0) store.set({ zoomStack: -1, zoomDepth: 0 });
  else if (search) store.set({ search: "" });
  else if (viewTo) store.set({ viewFrom: 0, viewTo: 0 });
  else store.set(to ? { from: 0, to: 0 } : { selected: -1, line: -1 });
}

/**
 * @param {import("./state.js").Store} store
 * @param {import("./flame.js").Flame} flame
 * @param {string} key
 */
function pressInSearch(store, flame, key) {
  if (key !== "Enter" && key !== "Escape") return false;
  if (key === "Escape") store.set({ search: "" });
  else if (firstRow()) firstRow()?.click();
  else return true;
  byId("flame-scroll").focus({ preventScroll: true });
  if (key === "Enter") flame.moveToSelection();
  return true;
}

/**
 * Returns whether the key was handled.
 * @param {import("./state.js").Store} store
 * @param {import("./flame.js").Flame} flame
 * @param {KeyboardEvent} event
 */
function press(store, flame, { key, target }) {
  if (target === byId("search")) return pressInSearch(store, flame, key);
  if (byId("keys").hasAttribute("open")) return false;
  if (target instanceof HTMLSelectElement && key !== "/" && key !== "Escape") return false;
  if (key === "/") /** @type {HTMLInputElement} */ (byId("search")).select();
  else if (key === "Escape") stepBack(store);
  else if (key in BUTTONS) document.getElementById(BUTTONS[key])?.click();
  else if (pressFramesKey(store, key)) return true;
  else if (key === " " && target !== byId("flame-scroll")) return false;
  else if (/^[1-9]$/.test(key)) byId("legend").querySelectorAll("button")[+key - 1]?.click();
  else if (target === byId("source") || (key === "Enter" && target instanceof HTMLButtonElement)) return false;
  else if (key === "ArrowDown" && target instanceof Element && target.closest("th")) firstRow()?.focus();
  else return flame.press(key);
  if (key === "/") byId("search").focus();
  return true;
}

/**
 * @param {import("./state.js").Store} store
 * @param {import("./flame.js").Flame} flame
 */
export function connectKeys(store, flame) {
  byId("keys").querySelector("dl")?.prepend(...FRAME_KEYS.flatMap(([keys, text]) =>
    [make("dt", "", ...keys.flatMap((key) => [make("kbd", "", key), " "])), make("dd", "", text)]));
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (press(store, flame, event)) event.preventDefault();
  });
}
