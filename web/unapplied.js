// Says which of the filters in force a table or a chart leaves alone.

/** @type {Record<string, [string, (state: import("./state.js").State) => unknown]>} */
const FILTERS = {
  process: ["process", (state) => state.process],
  thread: ["thread", (state) => state.thread],
  range: ["time range", (state) => state.to > 0],
  zoom: ["zoom", (state) => state.zoomStack >= 0],
  search: ["search", (state) => state.search],
};

/**
 * "Not filtered by thread or time range", or empty if none of them is in force.
 * @param {import("./state.js").State} state
 * @param {string[]} filters keys of FILTERS
 * @param {string[]} [others] the names of more that are in force
 */
export function describeUnapplied(state, filters, others = []) {
  const names = [...filters.filter((id) => FILTERS[id][1](state)).map((id) => FILTERS[id][0]), ...others];
  return names.length ? `Not filtered by ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(names)}` : "";
}
