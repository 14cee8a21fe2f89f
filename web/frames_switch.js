// The toolbar's switch between own code, own code with its libraries, and the full stack.
import { byId, make } from "./dom.js";

const CHOICES = [
  { frames: "own", text: "Own code", title: "Your code, with each call into a library folded into one box (o)" },
  { frames: "libraries", text: "Libraries", title: "Your code and all library code, by the names that programs use (u)" },
  { frames: "full", text: "Full stack", title: "Every frame of the layers that are on, by its symbol or address (o)" },
];

/**
 * Returns whether the key was handled.
 * @param {import("./state.js").Store} store
 * @param {string} key
 */
export function pressFramesKey(store, key) {
  const { frames } = store.state;
  if (key === "o") store.set({ frames: frames !== "full" ? "full" : store.initial.frames === "libraries" ? "libraries" : "own" });
  else if (key === "u") store.set({ frames: frames === "libraries" ? "own" : "libraries" });
  else return false;
  return true;
}

/** @param {import("./state.js").Store} store */
export function framesSwitchUpdater(store) {
  const buttons = CHOICES.map(({ frames, text, title }) => {
    const button = Object.assign(make("button", "", text), { title });
    button.dataset.frames = frames;
    button.addEventListener("click", () => store.set({ frames }));
    return button;
  });
  const group = Object.assign(make("div", "", ...buttons), { id: "frames" });
  group.setAttribute("role", "group");
  group.setAttribute("aria-label", "Frames");
  byId("inverted").before(group);
  return (/** @type {import("./model.js").Model} */ { state }) => {
    for (const button of buttons) button.setAttribute("aria-pressed", String(button.dataset.frames === state.frames));
  };
}
