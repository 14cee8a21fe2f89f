// The details pane of the selected function: its callers, its callees and its source.
import { byId, make } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { amount, changeCell, functionParts, label, shareCell } from "./format.js";
import { countNeighbours } from "./function_counts.js";
import { makeSelectable } from "./function_table.js";
import { memoize } from "./model.js";
import { makeSource } from "./source.js";

const NEIGHBOURS_MAX = 100;

/** @typedef {import("./model.js").Model} Model */

/**
 * @param {import("./state.js").Store} store
 * @param {Model} model
 * @param {string} title
 * @param {import("./function_counts.js").Entry[]} entries
 * @param {Map<number, number>} [lines] for each of them, the place at which its source is to open
 */
function makeNeighbours(store, model, title, entries, lines) {
  const { profile, scale } = model;
  entries.sort((one, other) => scale.size(other.counts) - scale.size(one.counts));
  const rows = entries.slice(0, NEIGHBOURS_MAX).map(({ id, counts }) => {
    const row = make("tr", "",
      profile.comparison ? changeCell(scale.change(counts)) : shareCell(scale.size(counts)),
      make("td", "", ...functionParts(profile.places[id])));
    row.title = `${label(profile.places[id], false)}\n${amount(model, counts)}`;
    makeSelectable(row, store, id, lines?.get(id));
    row.dataset.focus = `${title} ${id}`;
    return row;
  });
  const section = make("div", title.toLowerCase(), make("h3", "", title));
  if (!rows.length) section.append(make("p", "", model.state.frames === "own" ? "None in this view" : "None"));
  else section.append(make("table", "", make("tbody", "", ...rows)));
  if (rows.length) rows[0].tabIndex = 0;
  if (entries.length > rows.length) section.append(make("p", "", `${entries.length - rows.length} more`));
  return section;
}

/**
 * @param {import("./state.js").Store} store
 * @param {Model} model
 * @param {import("./function_counts.js").FunctionRow} row
 */
function show(store, model, row) {
  const pane = byId("details");
  const { callers, callees, callingLines } = countNeighbours(model.samples, row.id);
  const neighbours = make("div", "", makeNeighbours(store, model, "Callers", callers, callingLines),
    makeNeighbours(store, model, "Callees", callees));
  const source = makeSource(store, model, row.id);
  const [colour, name, file] = functionParts(model.profile.places[row.id]);
  if (file.textContent) file.prepend("· ");
  neighbours.id = "neighbours";
  pane.replaceChildren(
    make("h2", "", colour, name, make("span", "where", `total ${amount(model, row.total)}`), file),
    neighbours, ...(source ? [source.element] : []));
  source?.show();
}

/** @param {import("./state.js").Store} store */
export function detailsUpdater(store) {
  /** @type {Model} */
  let latest;
  // A row is a new object whenever its counts may have changed, so it can be the cache key.
  const redraw = memoize((/** @type {import("./function_counts.js").FunctionRow | undefined} */ row, /** @type {unknown[]} */ ..._inputs) =>
    keepingFocus(byId("details"), () => (row ? show(store, latest, row) : byId("details").replaceChildren())));
  return (/** @type {Model} */ model, /** @type {Parameters<typeof redraw>[0]} */ row) => {
    latest = model;
    redraw(row, model.state.line, model.matches);
  };
}
