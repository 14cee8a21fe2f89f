// What a search means, for the graph and for every table.
import { LinearRegExp } from "./regexp.js";

/** About a second's work. */
const STEPS_MAX = 5e7;

/**
 * A text matches if it contains the search as typed, or matches it as a regular expression. Case
 * matters only if the search has a capital.
 */
export class Matcher {
  /**
   * @param {string} search
   * @param {(search: string) => boolean} isName a whole name, such as `[gc]`, is not a regular expression
   */
  constructor(search, isName) {
    this.ignoresCase = !/[A-Z]/.test(search.replace(/\\./g, ""));
    this.plain = this.ignoresCase ? search.toLowerCase() : search;
    /** Why the search is taken only as plain text, if that may surprise. Read it after the tests. */
    this.problem = "";
    /** @type {RegExp | LinearRegExp | undefined} */
    this.expression = undefined;
    if (!/[\\^$.*+?()[\]{}|]/.test(search) || isName(search)) return;
    try {
      // Without repetitions and groups, the browser's faster engine cannot backtrack far.
      this.expression = new (/[*+?{(]/.test(search) ? LinearRegExp : RegExp)(search, this.ignoresCase ? "i" : "");
    } catch {
      this.problem = "Taken as plain text: as a regular expression it is invalid, too large, or has a backreference";
    }
  }

  /** @param {string} text */
  test(text) {
    if ((this.ignoresCase ? text.toLowerCase() : text).includes(this.plain)) return true;
    if (this.expression instanceof LinearRegExp && this.expression.steps > STEPS_MAX) {
      this.expression = undefined;
      this.problem = "Some matches may be missing: this regular expression takes too long";
    }
    return !!this.expression?.test(text);
  }
}
