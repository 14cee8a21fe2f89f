// Reads what src/format/html/timeline.c put into the page. Times are in microseconds.
import { numbersIn } from "./numbers.js";

export const ACTIVITIES = [
  { title: "Running", colour: "#2f9e6e" },
  { title: "Runnable", colour: "#f2cf4a" },
  { title: "Disk", colour: "#c9451f" },
  { title: "", colour: "#b58cf0" }, // readTimeline() gives it the names of the languages' locks
  { title: "Asleep", colour: "#8c95a333" },
];
export const RUNNABLE = 1;
const WAITING_FOR_LOCK = 3;

/**
 * @typedef {{start: number, times: number[]}} Span
 *
 * @typedef {object} Wait In `activity` until `woken`, and then runnable.
 * @property {Lifetime} lifetime
 * @property {number} activity
 * @property {number} node
 * @property {number} stack the stack id that readProfile() gives to `node`
 * @property {number} wakerNode the waker's stack, rooted at its thread name; 0 if there is none
 * @property {number} wakerTid
 * @property {number} start
 * @property {number} woken
 * @property {number} end
 *
 * @typedef {object} Lifetime One thread, from its start to its exit.
 * @property {number} pid
 * @property {number} tid
 * @property {string} name
 * @property {string} entry
 * @property {number[]} totals by activity
 * @property {number} thread its index in the profile's threads
 * @property {Span[]} spans
 * @property {Wait[]} waits
 *
 * @typedef {Record<"start" | "length" | "running" | "io" | "pid" | "rss" | "data" | "virtual" |
 *   "read" | "write", number>} Interval
 * @typedef {ReturnType<typeof readTimeline>} Timeline
 */

/**
 * @param {{lives: Lifetime[], minWait: number, intervalCount: number, spanCount: number, waitCount: number}} data
 * @param {import("./profile.js").Thread[]} threads gets an entry per lifetime, since some have no samples
 * @param {string} lockTitle
 */
export function readTimeline({ lives: lifetimes, minWait, intervalCount, spanCount, waitCount }, threads, lockTitle) {
  ACTIVITIES[WAITING_FOR_LOCK].title = lockTitle;
  const next = numbersIn("timeline-numbers");
  for (const lifetime of lifetimes) {
    const thread = threads.push({ name: lifetime.name, pid: lifetime.pid, tid: lifetime.tid, side: 0 }) - 1;
    Object.assign(lifetime, { thread, spans: [], waits: [] });
  }
  /** @type {Interval[]} */
  const intervals = Array.from({ length: intervalCount }, () => ({ start: next(), length: next() || 1,
    running: next(), io: next(), pid: next(), rss: next(), data: next(), virtual: next(), read: next(),
    write: next() }));
  for (let index = 0; index < spanCount; index++) {
    lifetimes[next()].spans.push({ start: next(), times: ACTIVITIES.map(() => next()) });
  }
  /** @type {Wait[]} */
  const waits = Array.from({ length: waitCount }, () => {
    const wait = { lifetime: lifetimes[next()], activity: next(), node: next(), stack: 0, wakerNode: next(),
      wakerTid: next(), start: next(), woken: 0, end: 0 };
    wait.woken = wait.start + next();
    wait.end = wait.woken + next();
    wait.lifetime.waits.push(wait);
    return wait;
  });
  return { lifetimes, intervals, waits, minWait };
}
