// Matches JavaScript's regular expressions in linear time, by simulating their automaton (Thompson's
// construction). The browser's own engine backtracks, so that `(\w+_?)+:` would freeze the tab, and the
// page's content security policy allows no worker that could be stopped. The browser still checks the
// syntax and interprets each single-character atom.

const STATES_MAX = 2000;
const TOKENS = /\[(?:\\.|[^\]\\])*\]|\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|c[a-zA-Z]|.)|\((?:\?(?:<?[=!]|<[^>]*>|[^:]*:))?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gs;

/**
 * @typedef {(text: string, at: number) => boolean} Test
 * @typedef {{reads?: (code: number) => boolean, holds?: Test, next: State[], seenAt: number}} State
 *   It reads a character, or requires an assertion to hold, or neither. The final state has no `next`.
 * @typedef {(next: State, backwards: boolean) => State} Part Builds the states that lead to `next`.
 */

/**
 * @param {string} token
 * @returns {number[] | undefined} the least and the most repetitions, if it is a quantifier
 */
function boundsOf(token) {
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)/.exec(token) ?? [];
  if (least) return [+least, comma ? +(most || Infinity) : +least];
  return { "*": [0, Infinity], "+": [1, Infinity], "?": [0, 1] }[token[0]];
}

export class LinearRegExp {
  /**
   * Throws if the expression is invalid, too large, or has a backreference.
   * @param {string} source
   * @param {string} flags "i" or empty
   */
  constructor(source, flags) {
    this.flags = new RegExp(source, flags).flags;
    /** The tokens not yet parsed, the next one last. */
    this.tokens = [...source.match(TOKENS) ?? []].reverse();
    this.size = 0;
    /** Counts the positions visited, so that State.seenAt never has to be cleared. */
    this.clock = 0;
    /** The work done so far. */
    this.steps = 0;
    this.start = this.parseAlternatives()(this.addState([]), false);
  }

  /**
   * @param {State[]} next
   * @param {Partial<State>} [condition]
   * @returns {State}
   */
  addState(next, { reads, holds } = {}) {
    if (++this.size > STATES_MAX) throw new RangeError("too large");
    return { reads, holds, next, seenAt: 0 };
  }

  /** @returns {Part} */
  parseAlternatives() {
    /** @type {Part[][]} */
    const sequences = [[]];
    for (let token = this.tokens.pop(); token && token !== ")"; token = this.tokens.pop()) {
      if (token === "|") sequences.unshift([]);
      else sequences[0].push(this.parseQuantifier(this.parseAtom(token)));
    }
    return (next, backwards) => this.addState(sequences.map((parts) =>
      (backwards ? parts : [...parts].reverse()).reduce((rest, part) => part(rest, backwards), next)));
  }

  /**
   * @param {Part} part
   * @returns {Part}
   */
  parseQuantifier(part) {
    const bounds = boundsOf(this.tokens.at(-1) ?? "");
    if (!bounds) return part;
    const [least, most] = bounds;
    this.tokens.pop();
    return (next, backwards) => {
      let first = this.addState([next]);
      if (most === Infinity) first.next.push(part(first, backwards));
      else for (let count = least; count < most; count++) first = this.addState([next, part(first, backwards)]);
      for (let count = 0; count < least; count++) first = part(first, backwards);
      return first;
    };
  }

  /**
   * @param {string} token
   * @returns {Part}
   */
  parseAtom(token) {
    if (/^\(\?<?[=!]$/.test(token)) return this.parseLookaround(token);
    if (/^\\[1-9k]|^\(\?[^<:]/.test(token)) throw new SyntaxError("not supported");
    if (token[0] === "(") return this.parseAlternatives();
    const atom = new RegExp(token, `${this.flags}y`);
    /** @type {Test} */
    const holds = (text, at) => {
      atom.lastIndex = at;
      return atom.test(text);
    };
    if (/^(?:[$^]|\\[bB])$/.test(token)) return (next) => this.addState([next], { holds });
    /** @type {boolean[]} */
    const known = [];
    const reads = (/** @type {number} */ code) => (known[code] ??= holds(String.fromCharCode(code), 0));
    return (next) => this.addState([next], { reads });
  }

  /**
   * One pass over a text finds every position at which a lookaround holds: backwards for a lookahead.
   * @param {string} token
   * @returns {Part}
   */
  parseLookaround(token) {
    const isAhead = !token.includes("<");
    const start = this.parseAlternatives()(this.addState([]), isAhead);
    /** @type {{text: string, ends: Set<number>} | undefined} */
    let last;
    /** @type {Test} */
    const holds = (text, at) => {
      if (last?.text !== text) last = { text, ends: new Set(this.matchEnds(start, text, isAhead)) };
      return last.ends.has(at) === token.endsWith("=");
    };
    return (next) => this.addState([next], { holds });
  }

  /**
   * The positions at which a match ends, wherever it began.
   * @param {State} start
   * @param {string} text
   * @param {boolean} backwards
   */
  matchEnds(start, text, backwards) {
    const ends = [];
    /** @type {State[]} */
    let pending = [];
    /** @type {State[]} */
    let following = [];
    for (let done = 0; done <= text.length; done++) {
      const at = backwards ? text.length - done : done;
      const code = done < text.length ? text.charCodeAt(at - +backwards) : -1;
      const now = ++this.clock;
      for (let state = /** @type {State | undefined} */ (start); state; state = pending.pop()) {
        this.steps++;
        if (state.seenAt === now) continue;
        state.seenAt = now;
        if (!state.next.length) ends.push(at);
        else if (!state.reads && (!state.holds || state.holds(text, at))) for (const next of state.next) pending.push(next);
        else if (code >= 0 && state.reads?.(code)) following.push(state.next[0]);
      }
      [pending, following] = [following, pending];
    }
    return ends;
  }

  /** @param {string} text */
  test(text) {
    return this.matchEnds(this.start, text, false).length > 0;
  }
}
