// Reads what src/format/html/write.c put into the page: JSON, and lists of varints in base64.
import { byId } from "./dom.js";
import { numbersIn } from "./numbers.js";
import { readTimeline } from "./timeline_data.js";

// The values of Place.gap and Place.waker. The first of each is falsy.
export const [NO_GAP, NATIVE_GAP, SCRIPT_GAP] = [0, 1, 2];
export const [OWN_FRAME, WAKER_MARKER, WAKER_FRAME] = [0, 1, 2];

/**
 * @typedef {{id: string, title: string, colour: string, isScript: boolean}} Layer
 * @typedef {{name: string, scriptName?: string, pid: number, tid: number, side: number}} Thread
 * @typedef {{path: string, text: string, changed: boolean}} Source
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
 * @property {string[]} caveats
 * @property {boolean} guessedThreads the first field of its folded stacks was taken for a thread's name
 *
 * @typedef {object} Comparison
 * @property {string} scale says what percentages are of
 * @property {boolean} absolute
 * @property {number} ratio the weight of one count after, divided by its weight before
 * @property {number} noiseLimit
 *
 * @typedef {object} Place A line of a function, in one layer; much like a pprof Location.
 * @property {string} name
 * @property {string} file
 * @property {string} module
 * @property {number} line
 * @property {Layer} layer
 * @property {string} colour of its function, whatever layer that runs in here
 * @property {Source | undefined} source
 * @property {boolean} isNative native code, including that in the layers of the collector, the global lock and the interpreter
 * @property {number} gap for `[truncated]`, which frames are missing
 * @property {number} waker not OWN_FRAME if it belongs to the thread that ended a wait
 * @property {number} functionId the first place of the same function
 * @property {number} lineId the first place on the same line of it
 *
 * @typedef {ReturnType<typeof readProfile>} Profile
 */

/**
 * @param {[string, string, string, number, number, number, number, number, number][]} rows
 * @param {Layer[]} layers
 * @param {Source[]} sources
 * @returns {Place[]}
 */
function readPlaces(rows, layers, sources) {
  /** @type {Map<string, number>} */
  const firsts = new Map();
  const first = (/** @type {string} */ key, /** @type {number} */ id) =>
    firsts.get(key) ?? (firsts.set(key, id), id);

  return rows.map(([name, file, module, line, layerIndex, source, isNative, gap, waker], id) => {
    const layer = layers[layerIndex];
    // Native code is one function wherever it runs.
    const kind = isNative ? "native" : layer.id;
    const { colour } = layers.find(({ id: other }) => other === kind) ?? layer;
    const functionId = first(`${+!waker}${kind}\n${name}\n${file || module}`, id);
    return { name, file, module, line, layer, colour, source: sources[source - 1], isNative: !!isNative, gap, waker,
      functionId, lineId: first(`${functionId}:${line}`, id) };
  });
}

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
 * Numbers the nodes that have samples or waits: those are the stacks.
 * @param {number} length
 * @param {number} nodeCount
 * @param {import("./timeline_data.js").Wait[]} waits
 */
function readSamples(length, nodeCount, waits) {
  const next = numbersIn("samples");
  const samples = { length, slice: new Int32Array(length), thread: new Int32Array(length),
    stack: new Int32Array(length), count: new Float64Array(length) };
  const stackOfNode = new Int32Array(nodeCount);
  for (let index = 0, slice = 0; index < length; index++) {
    // The time slice is a zigzag-encoded delta: odd numbers are negative.
    const step = next();
    samples.slice[index] = slice += step % 2 ? -(step + 1) / 2 : step / 2;
    samples.thread[index] = next();
    stackOfNode[samples.stack[index] = next()] = 1;
    samples.count[index] = next();
  }
  for (const wait of waits) stackOfNode[wait.node] = 1;
  /** @type {number[]} */
  const stackNodes = [];
  for (let node = 0; node < nodeCount; node++) {
    if (stackOfNode[node]) stackOfNode[node] = stackNodes.push(node) - 1;
  }
  for (let index = 0; index < length; index++) samples.stack[index] = stackOfNode[samples.stack[index]];
  for (const wait of waits) wait.stack = stackOfNode[wait.node];
  return { samples, stackNodes };
}

export function readProfile() {
  const data = JSON.parse(byId("data").textContent ?? "");
  /** @type {Layer[]} */
  const layers = data.layers;
  const marker = layers.findIndex((layer) => layer.id === "marker");
  const places = readPlaces([...data.places, ["[no frames]", "", "", 0, marker, 0, 0, NO_GAP, OWN_FRAME]],
    layers, data.sources);
  const lockTitle = layers.find((layer) => layer.id === "gil")?.title ?? "";
  const timeline = data.timeline ? readTimeline(data.timeline, data.threads, lockTitle) : undefined;
  const { samples, stackNodes } = readSamples(data.sampleCount, data.nodeCount, timeline?.waits ?? []);
  const threadCounts = new Float64Array(data.threads.length);
  for (let index = 0; index < samples.length; index++) threadCounts[samples.thread[index]] += samples.count[index];
  return {
    layers,
    places,
    noFrames: places.length - 1,
    nodes: readNodes(data.nodeCount),
    samples,
    stackNodes,
    threadCounts,
    timeline,
    threads: /** @type {Thread[]} */ (data.threads),
    sides: /** @type {Side[]} */ (data.sides),
    comparison: /** @type {Comparison | undefined} */ (data.comparison),
    memory: /** @type {number[][]} time in ns, live bytes, resident bytes */ (data.memory ?? []),
    summaries: /** @type {import("./summary_tables.js").SummaryTable[]} */ (data.summary_tables ?? []),
    frames: /** @type {string} */ (data.frames),
    /** The flame graph's depth limit; 0 for none. */
    depth: /** @type {number} */ (data.depth),
    wakerLayer: /** @type {Layer} */ (layers.find((layer) => layer.id === "waker")),
    sort: /** @type {string} */ (data.sort),
    lines: /** @type {boolean} */ (data.lines),
  };
}
