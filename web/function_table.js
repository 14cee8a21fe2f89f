// The sortable table of functions. A search filters it.
import { byId, make } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { amount, changeCell, functionParts, label, shareCell } from "./format.js";
import { memoize } from "./model.js";

const ROWS_AT_A_TIME = 200;

/**
 * @typedef {import("./function_counts.js").FunctionRow} Row
 * @typedef {import("./model.js").Model} Model
 * @typedef {object} Column
 * @property {string} id
 * @property {string} title
 * @property {(row: Row) => number | string} rank the sort key; numbers sort largest first
 * @property {(row: Row) => HTMLElement} cell
 */

/**
 * @param {Model} model
 * @returns {Column[]}
 */
function columnsFor({ profile, scale }) {
  /** @type {(id: string, title: string, share: (row: Row) => number) => Column} */
  const shares = (id, title, share) => ({ id, title, rank: share, cell: (row) => shareCell(share(row)) });
  /** @type {(id: "self" | "total", title: string) => Column[]} */
  const measure = (id, title) => {
    if (!profile.comparison) return [shares(id, title, (row) => scale.size(row[id]))];
    const rank = (/** @type {Row} */ row) => {
      const { points, isNoise } = scale.change(row[id]);
      return Math.abs(points) / (isNoise ? 1e6 : 1);
    };
    return [shares(`${id}Before`, `${title} before`, (row) => scale.change(row[id]).before),
      shares(`${id}After`, "after", (row) => scale.change(row[id]).after),
      { id, title: "change", rank, cell: (row) => changeCell(scale.change(row[id])) }];
  };
  return [...measure("self", "Self"), ...measure("total", "Total"),
    { id: "name", title: "Function", rank: (row) => profile.places[row.id].name.toLowerCase(),
      cell: (row) => make("td", "", ...functionParts(profile.places[row.id])) }];
}

/**
 * Makes a row select its function, and the arrow keys move between such rows.
 * @param {HTMLTableRowElement} row
 * @param {import("./state.js").Store} store
 * @param {number} selected
 * @param {number} [line] as in the state
 */
export function makeSelectable(row, store, selected, line = -1) {
  row.tabIndex = -1;
  row.dataset.focus = row.dataset.id = String(selected);
  row.addEventListener("click", () => store.set({ selected, line }));
  row.addEventListener("keydown", (event) => {
    if (event.key === "Enter") row.click();
    else if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
    const next = event.key === "ArrowUp" ? row.previousElementSibling : row.nextElementSibling;
    if (event.key !== "Enter" && next instanceof HTMLElement) next.focus();
    event.preventDefault();
  });
  return row;
}

export class FunctionTable {
  /**
   * @param {import("./state.js").Store} store
   * @param {Model} model
   */
  constructor(store, model) {
    this.store = store;
    this.model = model;
    this.element = byId("functions");
    this.body = make("tbody", "");
    /** @type {Row[]} */
    this.rows = [];
    this.revealed = -1;
    this.rebuild = memoize((/** @type {unknown[]} */ ..._inputs) => keepingFocus(this.element, () => this.build()));
  }

  /**
   * @param {Column} column
   * @param {boolean} reversed
   * @param {boolean} isCurrent
   */
  heading(column, reversed, isCurrent) {
    const button = make("button", "", column.title);
    const cell = make("th", "", button);
    button.dataset.focus = button.dataset.sort = column.id;
    button.addEventListener("click",
      () => this.store.set({ sort: isCurrent && !reversed ? `-${column.id}` : column.id }));
    if (isCurrent) cell.setAttribute("aria-sort", (column.id === "name") === reversed ? "descending" : "ascending");
    return cell;
  }

  /** @param {Column[]} columns */
  addRows(columns) {
    const from = this.body.rows.length;
    for (const row of this.rows.slice(from, from + ROWS_AT_A_TIME)) {
      const line = make("tr", "", ...columns.map((column) => column.cell(row)));
      line.title = `${label(this.model.profile.places[row.id], false)}\n` +
        `Self ${amount(this.model, row.self)}\nTotal ${amount(this.model, row.total)}`;
      this.body.append(makeSelectable(line, this.store, row.id));
    }
    const left = this.rows.length - this.body.rows.length;
    this.element.querySelector(".show-more")?.remove();
    if (!left) return;
    const more = make("button", "show-more", `${left.toLocaleString("en")} more`);
    more.dataset.focus = "more";
    more.addEventListener("click", () => {
      this.addRows(columns);
      this.body.rows[from + ROWS_AT_A_TIME].focus();
    });
    this.element.append(more);
  }

  build() {
    const { functions, matches, state, scale } = this.model;
    const columns = columnsFor(this.model);
    const reversed = state.sort.startsWith("-");
    const sorted = columns.find((column) => column.id === state.sort.slice(+reversed)) ?? columns[0];
    const sign = (sorted.id === "name") === reversed ? -1 : 1;
    const focused = this.element.querySelector("tr:focus")?.getAttribute("data-id");
    this.rows = functions.filter((row) => !matches || matches.functions.has(row.id))
      .map((row) => ({ row, rank: sorted.rank(row), total: scale.size(row.total) }))
      .sort((one, other) => sign * (+(one.rank > other.rank) - +(one.rank < other.rank)) || other.total - one.total)
      .map(({ row }) => row);
    const headings = columns.map((column) => this.heading(column, reversed, column === sorted));
    this.body = make("tbody", "");
    this.element.replaceChildren(make("table", "", make("thead", "", make("tr", "", ...headings)), this.body));
    const focusedAt = this.rows.findIndex((row) => String(row.id) === focused);
    do this.addRows(columns); while (this.body.rows.length <= focusedAt);
    this.element.scrollTop = 0;
    if (this.body.rows.length) this.body.rows[0].tabIndex = 0;
    if (matches) this.explainMatches(matches.places);
  }

  /**
   * Says when a search matches frames that the view leaves out.
   * @param {Uint8Array} found by place
   */
  explainMatches(found) {
    const { profile, state, view } = this.model;
    const listed = new Set(this.rows.map((row) => row.id));
    const off = state.off.split(".");
    const isLeftOut = state.frames !== "full" && profile.places.some((place, id) => found[id] && !view.shown[id] &&
      !listed.has(place.functionId) && !place.isHidden && !place.waker && !off.includes(place.layer.id));
    if (isLeftOut) {
      const button = make("button", "", "Full stack");
      button.addEventListener("click", () => this.store.set({ frames: "full" }));
      this.element.append(make("p", "", `The search ${listed.size ? "also " : ""}matches frames that this view leaves out. `, button));
    } else if (!listed.size) {
      this.element.append(make("p", "", "No match in the layers that are on."));
    }
  }

  /**
   * Returns the function to show in detail: the one selected, or else the first. A profile prefers that
   * of its hottest own line, and then the first that has source.
   * @param {Model} model
   */
  update(model) {
    const { functions, matches, state, profile, ownLines } = model;
    this.model = model;
    this.rebuild(functions, matches, state.sort);
    const preferred = () => functions.find((row) => row.id === profile.places[ownLines[0]?.id]?.functionId) ??
      this.rows.find((row) => profile.places[row.id].source && profile.places[row.id].line);
    const shown = functions.find((row) => row.id === state.selected) ??
      (matches || profile.comparison ? undefined : preferred()) ?? this.rows.at(0);
    for (const row of this.body.rows) row.setAttribute("aria-current", String(row.dataset.id === `${shown?.id}`));
    const current = this.body.querySelector("[aria-current=true]");
    if (current instanceof HTMLElement && state.selected >= 0 && state.selected !== this.revealed) {
      const top = current.offsetTop - this.element.scrollTop;
      if (top < current.offsetHeight || top > this.element.clientHeight - current.offsetHeight) {
        this.element.scrollTop = current.offsetTop - this.element.clientHeight / 2;
      }
    }
    this.revealed = state.selected;
    return shown;
  }
}
