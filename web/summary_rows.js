// Chooses and orders the rows of a summary table, by the state's search, filters and sort.
import { Matcher } from "./matcher.js";
import { placesOfStack } from "./stack_list.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./summary_data.js").SummaryTable} SummaryTable
 */

/**
 * For each filter, the column that lets it apply, or -1.
 * @param {SummaryTable} summary
 */
export function filterColumns({ columns }) {
  const [process, thread, range] = ["pid", "tid", "start"].map((name) => columns.findIndex((column) => column.name === name));
  return { process, thread, range };
}

/**
 * What a search is tried on: a cell without its indent, and each name in it without its file or marks.
 * @param {import("./summary_data.js").Cell[]} row
 */
function spellingsOf(row) {
  return row.flatMap((cell) => (typeof cell !== "string" ? []
    : [cell.trim(), ...cell.trim().split(" -> ").map((part) => part.replace(/ [([].*/, ""))]));
}

/**
 * @param {SummaryTable} summary
 * @param {Model} model
 * @returns {(index: number) => boolean}
 */
function searchTest({ rows, details }, model) {
  const { matches, state } = model;
  if (!matches) return () => true;
  const matcher = new Matcher(state.search, (text) => rows.some((row) => spellingsOf(row).includes(text)) ||
    model.profile.places.some((place) => place.name === text));
  return (index) => spellingsOf(rows[index]).some((text) => matcher.test(text)) ||
    placesOfStack(model, details[index]?.node ?? 0).some((place) => matches.places[place]);
}

/**
 * The column that the state sorts by, or -1, and in which direction.
 * @param {SummaryTable} summary
 * @param {string} sheetSort
 */
export function orderOf({ columns }, sheetSort) {
  const reversed = sheetSort.startsWith("-");
  const column = columns.findIndex(({ name }) => name === sheetSort.slice(+reversed));
  return { column, reversed, descending: (columns[column]?.kind === "text") === reversed };
}

/**
 * The indexes of the rows to show. An event is in a time range if any part of it is.
 * @param {SummaryTable} summary
 * @param {Model} model
 */
export function chooseRows(summary, model) {
  const { rows, columns } = summary;
  const { process, thread, from, to, sheetSort } = model.state;
  const at = filterColumns(summary);
  const length = columns.findIndex(({ kind }) => kind === "duration");
  const passes = (/** @type {typeof rows[0]} */ row) =>
    (!process || at.process < 0 || String(row[at.process]) === process) &&
    (!thread || at.thread < 0 || String(row[at.thread]) === thread) &&
    (!(to > 0) || at.range < 0 || (Number(row[at.range]) < to && Number(row[at.range]) + Number(row[length] ?? 0) / 1e9 >= from));
  const chosen = [...rows.keys()].filter((index) => passes(rows[index])).filter(searchTest(summary, model));
  const { column, descending } = orderOf(summary, sheetSort);
  if (column < 0) return chosen;
  const ranks = rows.map((row) => {
    const cell = row[column];
    return columns[column].kind === "text" ? String(cell ?? "").trim().toLowerCase() : cell ?? -1;
  });
  return chosen.sort((one, other) => (descending ? -1 : 1) * (+(ranks[one] > ranks[other]) - +(ranks[one] < ranks[other])));
}
