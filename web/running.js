// Which layer a stack's time counts for, in the legend and the strip. As in src/recording/own/kinds.c,
// what an interpreter, its built-ins and the C library do for some code counts as that code's.
import { ORIGIN_BUILTIN, ORIGIN_INTERPRETER, ORIGIN_SYSTEM } from "./places.js";

/**
 * For each stack, the index of the layer that was running, or waiting.
 * @param {import("./profile.js").Profile} profile
 */
export function runningLayers({ nodes, stackNodes, places, layers }) {
  const [marker, native] = ["marker", "native"].map((wanted) => layers.findIndex(({ id }) => id === wanted));
  const isSkipped = Uint8Array.from(places, ({ waker, layer }) => +(!!waker || layer.id === "threads"));
  const serves = Uint8Array.from(places, ({ isNative, isOwn, origin, layer }) => +(isNative && !isOwn &&
    ["native", "interpreter"].includes(layer.id) && [ORIGIN_BUILTIN, ORIGIN_INTERPRETER, ORIGIN_SYSTEM].includes(origin)));
  const indexes = Uint8Array.from(places, ({ layer }) => (layer.id === "interpreter" ? native : layers.indexOf(layer)));
  return Uint8Array.from(stackNodes, (leaf) => {
    /** The answer if nothing is found that the innermost frames serve. */
    let fallback = marker;
    for (let node = leaf; node; node = nodes.parent[node]) {
      const id = nodes.place[node];
      if (isSkipped[id]) continue;
      if (!serves[id]) return indexes[id] === marker ? fallback : indexes[id];
      const { language } = places[id];
      if (language) fallback = layers.indexOf(language);
      else if (fallback === marker) fallback = native;
    }
    return fallback;
  });
}
