// The summary tables of `trace` and `alloc`, in tabs beside the function table. A search filters them.

import { byId, make } from "./dom.js";
import { bytes, duration } from "./format.js";
import { Matcher } from "./matcher.js";
import { memoize } from "./model.js";

const ROWS_AT_A_TIME = 200;

/**
 * @typedef {string | number | null} Cell
 * @typedef {{name: string, kind: "bytes" | "count" | "duration" | "seconds" | "text"}} Column
 * @typedef {{latencies?: number[][], sizes?: number[][], callers?: [number, number, string][], stack?: string}} Details
 *
 * @typedef {object} SummaryTable
 * @property {string} id
 * @property {string} title
 * @property {boolean} isTree
 * @property {Column[]} columns
 * @property {Cell[][]} rows
 * @property {Details[]} details one for each row, or none
 * @property {number} leftOut
 */

/** @param {string} text */
function capitalised(text) {
  return text[0].toUpperCase() + text.slice(1);
}

/**
 * @param {Cell} value
 * @param {Column["kind"]} kind
 * @param {number} most what a full bar stands for; 0 for no bar
 */
function cellOf(value, kind, most) {
  if (typeof value === "string") return Object.assign(make("td", "function", value), { title: value });
  if (value === null) return make("td", "number faint", "–");
  const cell = make("td", "number", kind === "duration" ? duration(value) : kind === "bytes" ? bytes(value)
    : kind === "seconds" ? `${value.toFixed(3)} s` : most ? value.toLocaleString("en") : String(value));
  if (most) cell.style.setProperty("--share", `${100 * value / most}%`);
  return cell;
}

/** @param {HTMLElement} cell */
function asCallsCell(cell) {
  cell.classList.add("calls");
  return cell;
}

/** @param {number[][]} sizes */
function describeSizes(sizes) {
  const [mostBlocks, mostBytes] = [2, 3].map((column) => Math.max(1, ...sizes.map((row) => row[column])));
  return [make("h3", "", "Size, blocks and bytes"),
    make("table", "", ...sizes.map(([from, to, blocks, total]) => make("tr", "",
      make("td", "range", `${bytes(from)} – ${bytes(to)}`), cellOf(blocks, "count", mostBlocks), cellOf(total, "bytes", mostBytes))))];
}

/** @param {Details} details */
function describe({ latencies = [], callers = [], sizes, stack }) {
  if (sizes) return describeSizes(sizes);
  if (stack !== undefined) {
    return [make("h3", "", "Stack, innermost first"),
      ...(stack ? stack.split("\n").map((frame) => make("div", "function", frame)) : [make("p", "", "No script was running.")])];
  }
  const most = Math.max(...latencies.map(([, , calls]) => calls));
  const mostCalls = Math.max(1, ...callers.map(([calls]) => calls));
  return [make("h3", "", "Latency"),
    latencies.length ? make("table", "", ...latencies.map(([from, to, calls]) => make("tr", "",
      make("td", "range", `${duration(from)} – ${duration(to)}`), cellOf(calls, "count", most))))
      : make("p", "", "No call both began and ended while it was traced."),
    make("h3", "", "Calls, self time, and callers"),
    make("table", "", ...callers.map(([calls, self, caller]) => make("tr", "",
      asCallsCell(cellOf(calls, "count", mostCalls)), asCallsCell(cellOf(self, "duration", 0)),
      cellOf(caller === "-" ? "outside what is traced" : caller, "text", 0))))];
}

export class SummaryTables {
  /**
   * @param {import("./state.js").Store} store
   * @param {SummaryTable[]} summaries
   */
  constructor(store, summaries) {
    this.summaries = summaries;
    this.element = byId("sheet");
    this.details = byId("sheet-details");
    /** @type {Map<SummaryTable, {column: number, reversed: boolean}>} */
    this.orders = new Map();
    this.show = memoize((/** @type {SummaryTable} */ summary, /** @type {string} */ search) => this.build(summary, search));
    this.tabs = [...summaries, { id: "Graph's functions", title: "The functions of the flame graph, which follow its filters" }]
      .map(({ id, title }, index) => {
        const tab = Object.assign(make("button", "", id), { title });
        tab.setAttribute("role", "tab");
        tab.addEventListener("click", () => store.set({ sheet: index < summaries.length ? index : -1 }));
        return tab;
      });
    byId("tabs").append(...this.tabs);
    byId("tabs").hidden = false;
    document.body.classList.add("with-sheets");
  }

  /**
   * @param {SummaryTable} summary
   * @param {string} search
   */
  headings(summary, search) {
    const order = this.orders.get(summary);
    return summary.columns.map(({ name, kind }, column) => {
      const button = make("button", "", capitalised(name));
      const heading = make("th", kind, button);
      const isCurrent = order?.column === column;
      if (isCurrent) heading.setAttribute("aria-sort", (kind === "text") === order.reversed ? "descending" : "ascending");
      button.addEventListener("click", () => {
        // A third click restores the original order, which matters for a tree.
        if (isCurrent && order.reversed) this.orders.delete(summary);
        else this.orders.set(summary, { column, reversed: isCurrent });
        this.build(summary, search);
        this.element.querySelectorAll("th button").forEach((other, at) => at === column && /** @type {HTMLElement} */ (other).focus());
      });
      return heading;
    });
  }

  /**
   * @param {SummaryTable} summary
   * @param {string} search
   */
  chosenRows(summary, search) {
    const pattern = new Matcher(search, (text) => summary.rows.some((row) => row.includes(text)));
    const order = this.orders.get(summary);
    const chosen = [...summary.rows.keys()].filter((index) =>
      summary.rows[index].some((cell) => typeof cell === "string" && pattern.test(cell)));
    if (!order) return chosen;
    const sign = (summary.columns[order.column].kind === "text") === order.reversed ? -1 : 1;
    const rank = (/** @type {number} */ index) => {
      const cell = summary.rows[index][order.column] ?? -1;
      return typeof cell === "string" ? cell.trim().toLowerCase() : cell;
    };
    return chosen.sort((one, other) => sign * (+(rank(one) > rank(other)) - +(rank(one) < rank(other))));
  }

  /**
   * @param {HTMLTableRowElement} row
   * @param {Details} details
   */
  makeSelectable(row, details) {
    row.tabIndex = -1;
    row.addEventListener("click", () => {
      this.element.querySelector("[aria-current=true]")?.removeAttribute("aria-current");
      row.setAttribute("aria-current", "true");
      this.details.replaceChildren(...describe(details));
    });
    row.addEventListener("keydown", (event) => {
      const next = { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
      if (!(next instanceof HTMLElement)) return;
      next.focus();
      next.click();
      event.preventDefault();
    });
  }

  /**
   * @param {SummaryTable} summary
   * @param {string} search
   */
  build(summary, search) {
    const chosen = this.chosenRows(summary, search);
    const body = make("tbody", "");
    const more = make("button", "show-more");
    const most = summary.columns.map(({ name, kind }, column) => (["pid", "tid", "generation"].includes(name) || kind === "seconds" ? 0
      : summary.rows.reduce((largest, row) => Math.max(largest, Number(row[column]) || 0), 1)));
    const addRows = () => {
      for (const index of chosen.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME)) {
        const row = make("tr", "", ...summary.rows[index].map((cell, column) => cellOf(cell, summary.columns[column].kind, most[column])));
        if (summary.details.length) this.makeSelectable(row, summary.details[index]);
        body.append(row);
      }
      more.textContent = `${(chosen.length - body.rows.length).toLocaleString("en")} more`;
      more.hidden = body.rows.length === chosen.length;
    };
    more.addEventListener("click", addRows);
    addRows();
    this.element.replaceChildren(make("table", "", make("thead", "", make("tr", "", ...this.headings(summary, search))), body), more,
      make("p", "", !chosen.length ? (search ? "No match." : "None.")
        : `${summary.title}.${summary.leftOut ? ` ${summary.leftOut.toLocaleString("en")} more are only in a recording.` : ""}`));
    this.element.scrollTop = 0;
    this.details.replaceChildren();
    if (summary.details.length && chosen.length) {
      body.rows[0].tabIndex = 0;
      body.rows[0].click();
    }
  }

  /** @param {import("./state.js").State} state */
  update({ sheet: index, search }) {
    /** @type {SummaryTable | undefined} */
    const summary = this.summaries[index];
    this.tabs.forEach((tab, at) => tab.setAttribute("aria-selected", String(at === (summary ? index : this.summaries.length))));
    byId("functions").hidden = byId("details").hidden = !!summary;
    this.element.hidden = !summary;
    this.details.hidden = !summary?.details.length;
    if (summary) this.show(summary, search);
  }
}
