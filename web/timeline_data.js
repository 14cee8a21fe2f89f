// Reads what src/format/html/timeline.c put into the page. Times are in microseconds.
import { numbersIn } from "./numbers.js";

/** A lane is an idle thread's if less of its life is anything but idleness or the wait to run again. */
const BUSY_SHARE_MIN = 0.02;
const STILL_SHARE_MIN = 0.9;

/**
 * @typedef {{id: string, title: string, phrase: string, colour: string}} LaneState
 * @typedef {{start: number, times: number[]}} Span
 *
 * @typedef {object} Wait In `state` until `woken`, and then preempted.
 * @property {number} id its index in the timeline's waits
 * @property {Lifetime} lifetime
 * @property {number} activity the scheduler's coarser state, by which spans count
 * @property {number} state
 * @property {boolean} isSetAside it is idleness, and the recording has other time to show
 * @property {number} node
 * @property {number} stack the stack id that readProfile() gives to `node` in `state`
 * @property {number} preemptedStack the same for the time after `woken`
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
 * @property {string} [scriptName]
 * @property {string} entry
 * @property {boolean} hasSharedName
 * @property {boolean} isIdle
 * @property {boolean} isStill nearly all of its life is one wait
 * @property {number[]} totals by activity
 * @property {number} thread its index in the profile's threads
 * @property {Span[]} spans
 * @property {Wait[]} waits in order of time
 *
 * @typedef {Record<"start" | "length" | "running" | "io" | "pid" | "rss" | "data" | "virtual" |
 *   "read" | "write", number>} Interval
 * @typedef {ReturnType<typeof readTimeline>} Timeline
 */

/** As in enum activity. */
export const [RUNNING, RUNNABLE, DISK, ASLEEP] = [0, 1, 2, 4];

/** @param {Lifetime} lifetime */
function judgeActivity({ totals, waits }) {
  const busy = waits.reduce((sum, wait) => sum + (wait.activity === ASLEEP && !wait.isSetAside ? wait.woken - wait.start : 0),
    totals[RUNNING] + totals[DISK]);
  const idle = waits.reduce((sum, wait) => sum + (wait.isSetAside ? wait.woken - wait.start : 0), 0);
  const life = totals.reduce((sum, time) => sum + time, 0);
  return { isIdle: busy < BUSY_SHARE_MIN * life && idle > life / 2,
    isStill: waits.some((wait) => wait.woken - wait.start > STILL_SHARE_MIN * life) };
}

/**
 * @param {{lives: Lifetime[], states: LaneState[], activityStates: number[], minWait: number, intervalCount: number,
 *   spanCount: number, waitCount: number}} data
 * @param {import("./profile.js").Thread[]} threads gets an entry per lifetime, since some have no samples
 */
export function readTimeline({ lives: lifetimes, states, activityStates, minWait, intervalCount, spanCount, waitCount }, threads) {
  const next = numbersIn("timeline-numbers");
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const { name } of lifetimes) uses.set(name, (uses.get(name) ?? 0) + 1);
  for (const lifetime of lifetimes) {
    const { name, scriptName, pid, tid } = lifetime;
    // The address of a function without a symbol tells a reader nothing.
    if (/^\[.*0x/.test(lifetime.entry)) lifetime.entry = "";
    const thread = threads.push({ name, scriptName, pid, tid, side: 0 }) - 1;
    Object.assign(lifetime, { thread, spans: [], waits: [], hasSharedName: uses.get(name) !== 1 });
  }
  /** @type {Interval[]} */
  const intervals = Array.from({ length: intervalCount }, () => ({ start: next(), length: next() || 1,
    running: next(), io: next(), pid: next(), rss: next(), data: next(), virtual: next(), read: next(),
    write: next() }));
  for (let index = 0; index < spanCount; index++) {
    lifetimes[next()].spans.push({ start: next(), times: activityStates.map(() => next()) });
  }
  /** @type {Wait[]} */
  const waits = Array.from({ length: waitCount }, (_, id) => {
    const wait = { id, lifetime: lifetimes[next()], activity: next(), state: next(), isSetAside: !!next(), node: next(), stack: 0,
      preemptedStack: 0, wakerNode: next(), wakerTid: next(), start: next(), woken: 0, end: 0 };
    wait.woken = wait.start + next();
    wait.end = wait.woken + next();
    wait.lifetime.waits.push(wait);
    return wait;
  });
  for (const lifetime of lifetimes) Object.assign(lifetime, judgeActivity(lifetime));
  return { lifetimes, intervals, waits, minWait, states,
    /** By activity, the index of the state that stands for it between waits. */
    activityStates,
    idleState: states.findIndex(({ id }) => id === "idle") };
}
