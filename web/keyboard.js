// Global keyboard shortcuts. The help dialog in page.html lists them.
import { byId } from "./dom.js";

/** @type {Record<string, string>} */
const BUTTONS = { i: "inverted", l: "lines", t: "theme", 0: "reset", "?": "help", w: "waiting",
  "+": "time-in", "-": "time-out" };

function firstRow() {
  return /** @type {HTMLElement | null} */ (document.querySelector("#functions tbody tr"));
}

/** @param {import("./state.js").Store} store */
function stepBack(store) {
  const { zoomStack, search, to, viewTo } = store.state;
  if (zoomStack >= 0) store.set({ zoomStack: -1, zoomDepth: 0 });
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
  else if (key in BUTTONS) byId(BUTTONS[key]).click();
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
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (press(store, flame, event)) event.preventDefault();
  });
}
