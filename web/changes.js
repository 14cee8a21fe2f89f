// Converts counts to percentages, and tests a comparison's changes against sampling noise.
// src/recording/transform/comparison.c has the same test, and src/format/svg/write.c the same colours.

const PALE = [[214, 228, 247], [250, 219, 213]];
const DEEP = [[92, 157, 235], [240, 106, 88]];

/**
 * The G-test statistic for the hypothesis that two counts are proportional to `weights`.
 * @param {number[]} seen
 * @param {number[]} weights
 */
function gStatistic(seen, weights) {
  const rate = (seen[0] + seen[1]) / (weights[0] + weights[1]);
  return seen.reduce(
    (sum, count, side) => sum + (count > 0 ? 2 * count * Math.log(count / rate / weights[side]) : 0), 0);
}

/**
 * Red for more and blue for less, deeper the larger.
 * @param {number} points
 * @param {number} largest
 */
export function changeColour(points, largest) {
  const depth = Math.sqrt(Math.min(1, Math.abs(points) / largest));
  const deep = DEEP[+(points > 0)];
  return `rgb(${PALE[+(points > 0)].map((part, at) => Math.round(part + (deep[at] - part) * depth))})`;
}

/** Converts counts to percentages. Counts are arrays with one element for each side (recording). */
export class Scale {
  /**
   * @param {number[]} totals
   * @param {import("./profile.js").Comparison} [comparison]
   */
  constructor(totals, comparison) {
    this.totals = totals;
    this.comparison = comparison;
    this.percentPerCount = totals.map((total) => 100 / (total || 1));
    if (comparison?.absolute) this.percentPerCount[1] = this.percentPerCount[0] * comparison.ratio;
  }

  /**
   * In percent. For a comparison, the mean of both sides, so that removed stacks stay visible.
   * @param {number[]} counts
   */
  size(counts) {
    return counts.reduce((sum, count, side) => sum + count * this.percentPerCount[side], 0) /
      counts.length;
  }

  /** @param {number[]} counts */
  change(counts) {
    const [before, after] = counts.map((count, side) => count * this.percentPerCount[side]);
    const weights = this.percentPerCount.map((percent) => 1 / percent);
    const rest = counts.map((count, side) => this.totals[side] - count);
    const statistic = gStatistic(counts, weights) + (this.comparison?.absolute ? 0 : gStatistic(rest, weights));
    const limit = this.comparison?.noiseLimit ?? 0;
    const points = Math.round((after - before) * 1e9) / 1e9;
    return { before, after, points, isNoise: limit > 0 && statistic < limit };
  }
}
