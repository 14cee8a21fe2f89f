// What a timeline's flame graph says when it has nothing to draw: where the time is instead.
import { byId, make } from "./dom.js";
import { seconds, threadLabel } from "./format.js";

/**
 * @param {import("./state.js").Store} store
 * @param {import("./model.js").Model} model
 * @param {import("./timeline_data.js").Timeline} timeline
 */
export function explainEmptyGraph(store, { state, threads, samples }, { waits, lifetimes, states, minWait }) {
  if (samples.weights[0].some(Boolean)) return;
  const [from, to] = state.to > 0 ? [state.from * 1e6, state.to * 1e6] : [0, Infinity];
  const times = states.map(() => 0);
  let busyTime = 0;
  for (const { lifetime, start, end, state: reason, isSetAside } of waits) {
    const time = threads[lifetime.thread] ? Math.max(0, Math.min(end, to) - Math.max(start, from)) : 0;
    times[reason] += time;
    if (!isSetAside) busyTime += time;
  }
  const waited = times.reduce((sum, time) => sum + time, 0);
  const lifetime = lifetimes.find(({ tid }) => String(tid) === state.thread);
  const offer = (/** @type {string} */ text, /** @type {string} */ action, /** @type {Partial<typeof state>} */ change) => {
    const button = make("button", "", action);
    button.addEventListener("click", () => {
      store.set({ ...change, zoomStack: -1 });
      byId("flame-scroll").focus({ preventScroll: true });
    });
    byId("empty").replaceChildren(`${text} `, button);
  };
  if (state.waiting && waited) {
    offer(`The only waits here are those of idle threads: ${seconds(waited / 1e6)}.`, "Show them", { idle: true });
  } else if (state.waiting) {
    offer(`No waits of ${seconds(minWait / 1e6)} or more here.`, "Show CPU time", { waiting: false });
  } else if (waited) {
    const most = Math.max(...times);
    offer(`${lifetime ? `${threadLabel(lifetime)} has no CPU samples here. It` : "No CPU samples here. Threads"} spent ` +
      `${seconds(most / 1e6)} ${states[times.indexOf(most)].phrase}.`, "Show waiting time",
    { waiting: true, idle: state.idle || !(busyTime || lifetime) });
  } else {
    byId("empty").textContent = "No samples here.";
  }
}
