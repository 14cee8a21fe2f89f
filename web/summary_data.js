// Reads what src/format/html/summary_tables.c put into the page.
import { numbersIn } from "./numbers.js";

/**
 * @typedef {string | number | null} Cell
 * @typedef {{name: string, kind: "bytes" | "count" | "duration" | "seconds" | "text"}} Column
 *
 * @typedef {object} Details
 * @property {number[][]} [latencies]
 * @property {[number, number, string][]} [callers]
 * @property {number[][]} [sizes]
 * @property {number} [node] of the row's stack
 *
 * @typedef {object} SummaryTable
 * @property {string} id
 * @property {string} title
 * @property {boolean} isTree
 * @property {Column[]} columns
 * @property {Cell[][]} rows
 * @property {Details[]} details one for each row, or none
 * @property {number} leftOut
 * @property {SummaryTable} [own] the table of `--frames own`, if that differs
 */

/**
 * In the JSON, a `node` is an index in the list of numbers.
 * @param {{tables: SummaryTable[], nodeCount: number} | undefined} data
 */
export function readSummaries(data) {
  if (!data) return [];
  const nodes = Array.from({ length: data.nodeCount }, numbersIn("summary-nodes"));
  for (const details of data.tables.flatMap((table) => [...table.details, ...table.own?.details ?? []])) {
    if (details.node !== undefined) details.node = nodes[details.node];
  }
  return data.tables;
}
