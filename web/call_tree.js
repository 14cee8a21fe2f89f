// The flame graph's call tree. A box's children are computed lazily, when they are first drawn, so
// the cost depends on what fits on the screen and not on the size of the profile.

/**
 * @typedef {object} Box
 * @property {number} key stands for the function or line that its frames share; -1 for the root
 * @property {number} place the index in Profile.places of one of those frames
 * @property {number} depth
 * @property {number} from with `to`, its stacks' range in CallTree.order
 * @property {number} to
 * @property {number[]} counts
 * @property {number} size
 * @property {boolean} hasRun it has library frames to fold and unfold
 * @property {Box | null} parent
 * @property {Box[] | null} children
 */

export class CallTree {
  /**
   * @param {import("./profile.js").Place[]} places
   * @param {import("./stacks.js").Paths} paths
   * @param {Float64Array[]} weights
   * @param {import("./changes.js").Scale} scale
   * @param {{lines: boolean, inverted: boolean, isOwnView: boolean}} shape
   */
  constructor(places, paths, weights, scale, { lines, inverted, isOwnView }) {
    this.places = places;
    this.paths = paths;
    this.weights = weights;
    this.scale = scale;
    this.inverted = inverted;
    this.isOwnView = isOwnView;
    /** By place, whether its box is for one line. A library call in the own view is one box. */
    this.byLine = Uint8Array.from(places, (place) => +(lines && !(isOwnView && place.inOwnView && !place.isOwn)));
    this.keys = Int32Array.from(places, (place, id) => (this.byLine[id] ? place.lineId : places.length + place.functionId));
    this.order = new Int32Array(weights[0].length).map((_, stack) => stack)
      .filter((stack) => weights.some((side) => side[stack] > 0));
    this.scratch = new Int32Array(this.order.length);
    /** By position in `order`: the key that count() found there, or -1. */
    this.nextKeys = new Int32Array(this.order.length);
    /** @type {(Box | undefined)[]} */
    this.byKey = new Array(2 * places.length).fill(undefined);
    /** @type {Box} */
    this.root = { key: -1, place: -1, depth: 0, from: 0, to: this.order.length, counts: scale.totals,
      size: scale.size(scale.totals), hasRun: false, parent: null, children: null };
  }

  /**
   * Where `paths` has the frame at index `depth` of a stack; -1 past its end. When inverted, a stack starts
   * at the frame that has its self time, and omits its waker.
   * @param {number} stack
   * @param {number} depth
   */
  indexAt(stack, depth) {
    const start = this.paths.starts[stack];
    const end = (this.inverted ? this.paths.ownEnds : this.paths.ends)[stack];
    if (depth >= end - start) return -1;
    return this.inverted ? end - 1 - depth : start + depth;
  }

  /**
   * Creates a box's children. For now, each one's `to` holds its number of stacks.
   * @param {Box} box
   */
  count(box) {
    /** @type {Box[]} */
    const children = [];
    const [first, second] = this.weights;
    for (let at = box.from; at < box.to; at++) {
      const stack = this.order[at];
      const index = this.indexAt(stack, box.depth);
      const place = index < 0 ? -1 : this.paths.places[index];
      const key = this.nextKeys[at] = place < 0 ? -1 : this.keys[place];
      if (key < 0) continue;
      let child = this.byKey[key];
      if (!child) {
        child = this.byKey[key] = { key, place, depth: box.depth + 1, from: 0, to: 0,
          counts: second ? [0, 0] : [0], size: 0, hasRun: false, parent: box, children: null };
        children.push(child);
      }
      child.to++;
      if (this.paths.hasRun[index]) child.hasRun = true;
      child.counts[0] += first[stack];
      if (second) child.counts[1] += second[stack];
    }
    for (const child of children) child.size = this.scale.size(child.counts);
    return children;
  }

  /**
   * Sorts by name, so that boxes stay in order as filters change; when inverted, hottest first.
   * In the own view, own code comes before the libraries, which are in order of package.
   * @param {Box} one
   * @param {Box} other
   */
  compare(one, other) {
    const first = this.places[one.place];
    const second = this.places[other.place];
    if (this.inverted && one.size !== other.size) return other.size - one.size;
    if (this.isOwnView && first.isOwn !== second.isOwn) return first.isOwn ? -1 : 1;
    if (this.isOwnView && first.package !== second.package) return first.package < second.package ? -1 : 1;
    if (first.name !== second.name) return first.name < second.name ? -1 : 1;
    return first.functionId - second.functionId || first.line - second.line;
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const children = this.count(box).sort((one, other) => this.compare(one, other));
    let ended = box.from;
    for (const child of children) {
      const length = child.to;
      child.from = child.to = ended;
      ended += length;
    }
    this.scratch.set(this.order.subarray(box.from, box.to), box.from);
    for (let at = box.from; at < box.to; at++) {
      const child = this.nextKeys[at] < 0 ? undefined : this.byKey[this.nextKeys[at]];
      this.order[child ? child.to++ : ended++] = this.scratch[at];
    }
    for (const child of children) this.byKey[child.key] = undefined;
    return (box.children = children);
  }

  /**
   * A box's self counts: those of the stacks whose own frames (not their waker's) end in it.
   * @param {Box} box
   */
  selfOf(box) {
    const children = this.childrenOf(box).filter((child) => !this.places[child.place].waker);
    return box.counts.map(
      (count, side) => children.reduce((rest, child) => rest - child.counts[side], count));
  }

  /**
   * Descends from the root along `places`, and returns the deepest box that exists.
   * @param {number[]} places
   * @param {boolean} byFunction ignore lines, and take each function's hottest box
   */
  follow(places, byFunction) {
    const same = (/** @type {number} */ one, /** @type {number} */ other) => (byFunction
      ? this.places[one].functionId === this.places[other].functionId : this.keys[one] === this.keys[other]);
    let box = this.root;
    for (const place of places) {
      const next = this.childrenOf(box).filter((child) => same(child.place, place))
        .sort((one, other) => other.size - one.size).at(0);
      if (!next) break;
      box = next;
    }
    return box;
  }

  /**
   * The widest box that passes a test, among `top` and its callees, however narrow it is.
   * @param {Box} top
   * @param {Uint8Array} passes by place
   */
  widestBox(top, passes) {
    const matchesBelowTop = (/** @type {number} */ stack) => {
      for (let depth = top.depth, index; (index = this.indexAt(stack, depth)) >= 0; depth++) if (passes[this.paths.places[index]]) return 1;
      return 0;
    };
    if (passes[top.place]) return top;
    const hasMatch = new Uint8Array(this.weights[0].length);
    for (const stack of this.order.subarray(top.from, top.to)) hasMatch[stack] = matchesBelowTop(stack);
    /** @type {Box | undefined} */
    let widest;
    for (let pending = [top], box; (box = pending.pop());) {
      if (box.size <= (widest?.size ?? 0) || !this.order.subarray(box.from, box.to).some((stack) => hasMatch[stack])) continue;
      if (passes[box.place]) widest = box;
      else for (const child of [...this.childrenOf(box)].sort((one, other) => one.size - other.size)) pending.push(child);
    }
    return widest;
  }

  /**
   * The counts of a box's stacks that pass a test.
   * @param {Box} box
   * @param {Uint8Array} passes by stack
   */
  countsAmong(box, passes) {
    const stacks = this.order.subarray(box.from, box.to);
    return this.weights.map(
      (side) => stacks.reduce((sum, stack) => sum + passes[stack] * side[stack], 0));
  }
}
