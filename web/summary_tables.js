// The summary tables of `trace` and `alloc`, in tabs beside the function table.
import { byId, make } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { memoize } from "./model.js";
import { cellOf, describeRow } from "./summary_cells.js";
import { chooseRows, filterColumns, orderOf } from "./summary_rows.js";
import { describeUnapplied } from "./unapplied.js";

const ROWS_AT_A_TIME = 200;
/** The pixels that a number, a row's first name, and each further one need to stand side by side. */
const [NUMBER_WIDTH, FIRST_TEXT_WIDTH, TEXT_WIDTH] = [76, 200, 160];
const IDENTIFIERS = ["pid", "tid", "generation"];

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./summary_data.js").SummaryTable} SummaryTable
 */

/** @param {string} text */
function capitalised(text) {
  return text[0].toUpperCase() + text.slice(1);
}

export class SummaryTables {
  /**
   * @param {import("./state.js").Store} store
   * @param {Model} model
   */
  constructor(store, model) {
    const { summaries, threads } = model.profile;
    this.store = store;
    this.model = model;
    this.summaries = summaries;
    this.hasOneProcess = threads.length > 0 && threads.every(({ pid }) => pid === threads[0].pid);
    this.element = byId("sheet");
    this.details = byId("sheet-details");
    this.caption = make("p", "caption");
    this.body = make("tbody", "");
    this.more = make("button", "show-more");
    /** @type {SummaryTable | undefined} */
    this.summary = undefined;
    /** @type {number[]} the indexes of its rows that pass the filters, in order */
    this.chosen = [];
    /** An own table's rows are numbered after those of the whole one, so that a number means one row. */
    this.firstRow = 0;
    this.rebuild = memoize((/** @type {SummaryTable} */ summary, /** @type {unknown[]} */ ..._inputs) =>
      keepingFocus(this.element, () => this.build(summary)));
    this.reselect = memoize((/** @type {SummaryTable} */ summary, /** @type {unknown[]} */ ..._inputs) => this.select(summary));
    this.tabs = [...summaries, { id: "Graph's functions", title: "The functions of the flame graph, which follow its filters" }]
      .map(({ id, title }, index) => {
        const tab = Object.assign(make("button", "", id), { title });
        const sheet = index < summaries.length ? index : -1;
        tab.setAttribute("role", "tab");
        tab.addEventListener("click", () => store.state.sheet === sheet || store.set({ sheet, sheetSort: "", sheetRow: -1 }));
        return tab;
      });
    this.more.addEventListener("click", () => this.summary && this.addRows(this.summary, this.body.rows.length + 1));
    this.element.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.arrange()).observe(byId("panels"));
    byId("tabs").append(...this.tabs);
    byId("tabs").hidden = false;
    document.body.classList.add("with-sheets");
  }

  /** @param {SummaryTable} summary */
  shownColumns({ columns }) {
    return [...columns.keys()].filter((column) => !(this.hasOneProcess && columns[column].name === "pid"));
  }

  arrange() {
    const { summary } = this;
    if (!summary) return;
    const columns = this.shownColumns(summary);
    const texts = columns.filter((column) => summary.columns[column].kind === "text").length;
    const needed = (columns.length - texts) * NUMBER_WIDTH + FIRST_TEXT_WIDTH + (texts - 1) * TEXT_WIDTH;
    this.element.classList.toggle("stacked", this.element.offsetWidth < needed);
  }

  /** @param {SummaryTable} summary */
  headings(summary) {
    const order = orderOf(summary, this.model.state.sheetSort);
    return this.shownColumns(summary).map((column) => {
      const { name, kind } = summary.columns[column];
      const button = make("button", "", capitalised(name));
      const heading = make("th", kind, button);
      const isCurrent = order.column === column;
      if (isCurrent) heading.setAttribute("aria-sort", order.descending ? "descending" : "ascending");
      button.dataset.focus = name;
      // A third click restores the original order, which matters for a tree.
      button.addEventListener("click", () => this.store.set({ sheetSort: !isCurrent ? name : order.reversed ? "" : `-${name}` }));
      return heading;
    });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = event.target instanceof Element ? event.target.closest("tr") : null;
    if (!row || event.altKey || event.ctrlKey || event.metaKey) return;
    const inBody = row.parentElement === this.body;
    const next = inBody ? { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling, Enter: row }[event.key]
      : { ArrowDown: this.body.firstElementChild }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    if (!(next instanceof HTMLElement) || !next.dataset.focus) return;
    next.focus();
    this.store.set({ sheetRow: +next.dataset.focus, selected: -1, line: -1 }, event.key === "Enter" ? "" : "rows");
  }

  /**
   * @param {SummaryTable} summary
   * @param {number} least the rows that there should be
   */
  addRows(summary, least) {
    const { body, chosen } = this;
    const columns = this.shownColumns(summary);
    const most = summary.columns.map(({ name, kind }, column) => (IDENTIFIERS.includes(name) || kind === "seconds" ? 0
      : summary.rows.reduce((largest, row) => Math.max(largest, Number(row[column]) || 0), 1)));
    for (const index of chosen.slice(body.rows.length, Math.ceil(least / ROWS_AT_A_TIME) * ROWS_AT_A_TIME)) {
      const row = make("tr", "", ...columns.map((column) => cellOf(summary.rows[index][column], summary.columns[column].kind, most[column])));
      const sheetRow = this.firstRow + index;
      if (summary.details.length) {
        row.tabIndex = -1;
        row.dataset.focus = String(sheetRow);
        row.addEventListener("click", () => this.store.set({ sheetRow, selected: -1, line: -1 }));
      }
      body.append(row);
    }
    this.more.textContent = `${(chosen.length - body.rows.length).toLocaleString("en")} more`;
    this.more.hidden = body.rows.length === chosen.length;
  }

  /** @param {SummaryTable} summary */
  build(summary) {
    const { search } = this.model.state;
    this.chosen = chooseRows(summary, this.model);
    this.body = make("tbody", "");
    this.addRows(summary, 1);
    const leftOut = summary.leftOut ? `${summary.leftOut.toLocaleString("en")} more rows are only in a recording.` : "";
    const none = this.chosen.length ? "" : !summary.rows.length ? "None." : search ? "No match." : "None with these filters.";
    this.element.replaceChildren(this.caption, make("table", "", make("thead", "", make("tr", "", ...this.headings(summary))), this.body),
      this.more, make("p", "", `${none} ${leftOut}`.trim()));
    this.element.scrollTop = 0;
  }

  /** @param {SummaryTable} summary */
  select(summary) {
    const at = Math.max(0, this.chosen.indexOf(this.model.state.sheetRow - this.firstRow));
    const details = summary.details[this.chosen[at]];
    this.details.replaceChildren(...(details ? describeRow(this.model, details) : []));
    if (!details) return;
    if (at >= this.body.rows.length) this.addRows(summary, at + 1);
    for (const row of this.body.querySelectorAll("[aria-current]")) {
      row.removeAttribute("aria-current");
      row.setAttribute("tabindex", "-1");
    }
    const row = this.body.rows[at];
    row.setAttribute("aria-current", "true");
    row.tabIndex = 0;
    const top = row.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
    if (at && (top < 0 || top > this.element.clientHeight - row.offsetHeight / 2)) this.element.scrollTop += top - this.element.clientHeight / 2;
  }

  /**
   * Says what the table holds, what narrowed it, and what did not.
   * @param {SummaryTable} summary
   */
  describe(summary) {
    const { state } = this.model;
    const hasStacks = summary.details[0]?.node !== undefined;
    const layersOff = (/** @type {string} */ off) => off.split(".").filter((id) => id !== "threads").join();
    const unapplied = describeUnapplied(state,
      [...Object.entries(filterColumns(summary)).filter(([, column]) => column < 0).map(([filter]) => filter), "zoom"],
      layersOff(state.off) === layersOff(this.store.initial.off) ? [] : ["layer"]);
    const [shown, all] = [this.chosen.length, summary.rows.length].map((count) => count.toLocaleString("en"));
    const count = state.search ? ` ${shown} of ${all} match${hasStacks ? ", by name or stack" : " by name; this table has no stacks"}.`
      : shown === all ? "" : ` ${shown} of ${all} pass the filters.`;
    this.caption.replaceChildren(`${summary.title}.${this.summaries.includes(summary) ? "" : " Libraries are folded."}${count} `, ...(unapplied ? [make("span", "unapplied", unapplied)] : []));
  }

  /** @param {Model} model */
  update(model) {
    const { state, view } = model;
    /** @type {SummaryTable | undefined} */
    const whole = this.summaries[state.sheet];
    const summary = (state.frames === "own" && whole?.own) || whole;
    this.model = model;
    this.summary = summary;
    this.firstRow = summary === whole ? 0 : whole?.rows.length ?? 0;
    this.tabs.forEach((tab, at) => tab.setAttribute("aria-selected", String(at === (summary ? state.sheet : this.summaries.length))));
    // A function that was chosen in the graph takes the place of the row's details.
    byId("functions").hidden = !!summary;
    byId("details").hidden = !!summary && state.selected < 0;
    this.element.hidden = !summary;
    this.details.hidden = !summary?.details.length || state.selected >= 0;
    if (!summary) return;
    this.arrange();
    this.rebuild(summary, state.search && view, state.search, state.process, state.thread, state.from, state.to, state.sheetSort);
    this.describe(summary);
    this.reselect(summary, this.chosen, state.sheetRow, view);
  }
}
