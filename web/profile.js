// Reads what src/format/html/write.c put into the page: JSON, and lists of varints in base64.
import { byId } from "./dom.js";
import { numbersIn } from "./numbers.js";
import { findOwnLeaves } from "./own_lines.js";
import { NO_GAP, ORIGIN_NONE, OWN_FRAME, readPlaces, withNames } from "./places.js";
import { readSummaries } from "./summary_data.js";
import { readTimeline } from "./timeline_data.js";

/** As in enum state. */
const PREEMPTED = 1;

/**
 * @typedef {{id: string, title: string, colour: string, isScript: boolean}} Layer
 * @typedef {{name: string, scriptName?: string, isAlias?: boolean, pid: number, tid: number, side: number}} Thread
 * @typedef {{id: string, title: string, phrase: string, colour: string}} ThreadState
 * @typedef {{path: string, text: string, changed: boolean, partial: boolean}} Source Lines that a partial one lacks are empty.
 *
 * @typedef {object} Side One recording. A comparison has two.
 * @property {string} name
 * @property {string} title
 * @property {string} totals
 * @property {string} commandLine
 * @property {string} host
 * @property {string} kernel
 * @property {string} unit
 * @property {number} startMs
 * @property {number} periodNs
 * @property {number} sliceNs 0 if samples have no time
 * @property {number} startNs with endNs, the time range covered, after any --from and --to
 * @property {number} endNs
 * @property {import("./warnings.js").Warning[]} caveats
 * @property {boolean} guessedThreads the first field of its folded stacks was taken for a thread's name
 *
 * @typedef {object} Comparison
 * @property {string} scale says what percentages are of
 * @property {boolean} absolute
 * @property {number} ratio the weight of one count after, divided by its weight before
 * @property {number} noiseLimit
 *
 * @typedef {import("./places.js").Place} Place
 * @typedef {ReturnType<typeof readProfile>} Profile
 */

/**
 * A tree of all stacks. Node 0 is the root, and a parent comes before its children.
 * @param {number} count
 */
function readNodes(count) {
  const next = numbersIn("nodes");
  const nodes = { parent: new Int32Array(count), place: new Int32Array(count) };
  for (let id = 1; id < count; id++) {
    nodes.parent[id] = id - next();
    nodes.place[id] = next();
  }
  return nodes;
}

/**
 * Numbers the nodes that have samples or waits: those are the stacks. A node is one stack for each
 * state in which it was seen, idle or not.
 * @param {number} length
 * @param {number} nodeCount
 * @param {import("./timeline_data.js").Wait[]} waits
 * @param {boolean} hasStates
 */
function readSamples(length, nodeCount, waits, hasStates) {
  const next = numbersIn("samples");
  const samples = { length, slice: new Int32Array(length), thread: new Int32Array(length),
    stack: new Int32Array(length), count: new Float64Array(length) };
  /** By sample: twice its state, plus 1 if it is idle. */
  const codes = new Uint8Array(length);
  const hasCodes = hasStates || waits.length > 0;
  const seen = new Uint8Array(nodeCount);
  /** @type {Map<number, number[]>} the codes of a node, if the profile has states or waits */
  const codesOfNode = new Map();
  const see = (/** @type {number} */ node, /** @type {number} */ code) => {
    seen[node] = 1;
    if (hasCodes && !codesOfNode.get(node)?.includes(code)) codesOfNode.set(node, [...codesOfNode.get(node) ?? [], code]);
  };
  for (let index = 0, slice = 0; index < length; index++) {
    // The time slice is a zigzag-encoded delta: odd numbers are negative.
    const step = next();
    samples.slice[index] = slice += step % 2 ? -(step + 1) / 2 : step / 2;
    samples.thread[index] = next();
    samples.stack[index] = next();
    samples.count[index] = next();
    see(samples.stack[index], (codes[index] = hasStates ? next() : 0));
  }
  for (const { node, state } of waits) {
    see(node, 2 * state);
    see(node, 2 * PREEMPTED);
  }
  const firstStacks = new Int32Array(nodeCount);
  /** @type {number[]} */
  const stackNodes = [];
  /** @type {number[]} */
  const stackCodes = [];
  for (let node = 0; node < nodeCount; node++) {
    if (!seen[node]) continue;
    firstStacks[node] = stackNodes.length;
    for (const code of codesOfNode.get(node) ?? [0]) {
      stackNodes.push(node);
      stackCodes.push(code);
    }
  }
  const stackOf = (/** @type {number} */ node, /** @type {number} */ code) =>
    (hasCodes ? stackCodes.indexOf(code, firstStacks[node]) : firstStacks[node]);
  for (let index = 0; index < length; index++) samples.stack[index] = stackOf(samples.stack[index], codes[index]);
  for (const wait of waits) {
    wait.stack = stackOf(wait.node, 2 * wait.state);
    wait.preemptedStack = stackOf(wait.node, 2 * PREEMPTED);
  }
  return { samples, stackNodes, stackStates: Uint8Array.from(stackCodes, (code) => code >> 1),
    idleStacks: Uint8Array.from(stackCodes, (code) => code & 1) };
}

export function readProfile() {
  const data = JSON.parse(byId("data").textContent ?? "");
  /** @type {Layer[]} */
  const layers = data.layers;
  const marker = layers.findIndex((layer) => layer.id === "marker");
  const nodes = readNodes(data.nodeCount);
  const places = withNames(readPlaces([...data.places, ["[no frames]", "", "", 0, marker, 0, 0, NO_GAP, OWN_FRAME, ORIGIN_NONE, "", ""]],
    layers, data.sources, nodes), "symbol");
  const timeline = data.timeline ? readTimeline(data.timeline, data.threads) : undefined;
  const { samples, stackNodes, stackStates, idleStacks } =
    readSamples(data.sampleCount, data.nodeCount, timeline?.waits ?? [], data.states.length > 0);
  /** Whether the page opens with the time of idle threads. */
  const showsIdle = /** @type {boolean} */ (data.showsIdle);
  const ownLeaves = findOwnLeaves({ nodes, places, stackNodes });
  const [threadCounts, ownThreadCounts, setAsideCounts] = [0, 1, 2].map(() => new Float64Array(data.threads.length));
  for (let index = 0; index < samples.length; index++) {
    const stack = samples.stack[index];
    const isSetAside = idleStacks[stack] && !showsIdle;
    (isSetAside ? setAsideCounts : threadCounts)[samples.thread[index]] += samples.count[index];
    if (!isSetAside && ownLeaves.own[stack] >= 0) ownThreadCounts[samples.thread[index]] += samples.count[index];
  }
  return {
    layers,
    places,
    noFrames: places.length - 1,
    nodes,
    samples,
    stackNodes,
    /** Empty, unless this is wall or off-CPU time. */
    states: /** @type {ThreadState[]} */ (data.states),
    stackStates,
    idleStacks,
    showsIdle,
    ownLeaves,
    /** By thread, the counts that the page opens with; the part of them under own code; and the rest. */
    threadCounts,
    ownThreadCounts,
    setAsideCounts,
    timeline,
    threads: /** @type {Thread[]} */ (data.threads),
    sides: /** @type {Side[]} */ (data.sides),
    comparison: /** @type {Comparison | undefined} */ (data.comparison),
    memory: /** @type {number[][]} time in ns, live bytes, resident bytes */ (data.memory ?? []),
    summaries: readSummaries(data.summary_tables),
    /** The argument of --frames; empty if it was not given. */
    frames: /** @type {string} */ (data.frames),
    /** The argument of --hide, or empty. */
    hide: /** @type {string} */ (data.hide),
    /** The flame graph's depth limit; 0 for none. */
    depth: /** @type {number} */ (data.depth),
    wakerLayer: /** @type {Layer} */ (layers.find((layer) => layer.id === "waker")),
    sort: /** @type {string} */ (data.sort),
    lines: /** @type {boolean} */ (data.lines),
  };
}
