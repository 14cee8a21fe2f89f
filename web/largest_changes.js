// The line with which a comparison opens: the functions that changed most.
import { byId, make } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { label, points } from "./format.js";
import { memoize } from "./model.js";

const CHANGES_SHOWN = 4;

/**
 * Ranks by self time, since a change in total time repeats in every caller.
 * @param {import("./state.js").Store} store
 * @param {import("./model.js").Model} model
 */
function describeChanges(store, { functions, scale, profile }) {
  const changesIn = (/** @type {"self" | "total"} */ measure) => functions
    .map((row) => ({ id: row.id, change: scale.change(row[measure]) }))
    .filter(({ change }) => !change.isNoise && Math.abs(change.points) >= 0.05)
    .sort((one, other) => Math.abs(other.change.points) - Math.abs(one.change.points));
  const bySelf = changesIn("self");
  const changes = bySelf.length ? bySelf : changesIn("total");
  if (!changes.length) return [`No function changed${profile.comparison?.noiseLimit ? " beyond sampling noise" : ""}.`];
  const buttons = changes.slice(0, CHANGES_SHOWN).map(({ id, change }) => {
    const button = make("button", "", make("span", "function", profile.places[id].name), " ",
      make("b", change.points > 0 ? "more" : "less", points(change)));
    button.title = label(profile.places[id], false);
    button.dataset.focus = String(id);
    button.addEventListener("click", () => store.set({ selected: id, line: -1 }));
    return button;
  });
  return [make("span", "faint", `Largest changes in ${bySelf.length ? "self" : "total"}, in points:`), ...buttons];
}

/** @param {import("./state.js").Store} store */
export function changesUpdater(store) {
  const element = Object.assign(make("div", "notice"), { id: "changes" });
  /** @type {import("./model.js").Model} */
  let latest;
  const redraw = memoize((/** @type {unknown} */ _functions) =>
    keepingFocus(element, () => element.replaceChildren(...describeChanges(store, latest))));
  byId("flame-pane").before(element);
  return (/** @type {typeof latest} */ model) => redraw((latest = model).functions);
}
