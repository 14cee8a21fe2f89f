// A function's source file, with the heat of each line.
import { make } from "./dom.js";
import { countLines } from "./function_counts.js";
import { percent } from "./words.js";

/** Of a longer file, this many lines are shown on each side of the hottest. */
const LINES_AROUND = 1500;

/**
 * @param {number} number
 * @param {string} text
 * @param {number} share
 * @param {number} hottest
 */
function makeLine(number, text, share, hottest) {
  const line = make("div", share ? "line hot" : "line", make("span", "", share ? percent(share) : ""),
    make("span", "", String(number)), make("span", "", text));
  if (share) line.style.setProperty("--depth", `${8 + 47 * Math.sqrt(share / hottest)}%`);
  return line;
}

/**
 * Without the source, the lines are still listed. Returns nothing for a function without lines.
 * @param {import("./model.js").Model} model
 * @param {number} functionId
 */
export function makeSource({ samples, scale, profile }, functionId) {
  const own = [...countLines(samples, (place) => place.functionId === functionId)]
    .map(([number, counts]) => ({ number, share: scale.size(counts) }))
    .sort((one, other) => other.share - one.share);
  if (!own.length) return undefined;
  const { source } = profile.places[functionId];
  const element = make("div", "");
  const lines = make("div", "lines");
  const hottest = own[0];
  element.id = "source";
  element.tabIndex = 0;
  if (!source) {
    lines.append(...own.sort((one, other) => one.number - other.number).slice(0, 2 * LINES_AROUND)
      .map(({ number, share }) => makeLine(number, "", share, hottest.share)));
    element.append(make("p", "", "The source is not in this report."), lines);
    return { element, line: undefined };
  }
  const all = countLines(samples, (place) => place.source === source);
  const most = [...all.values()].reduce((share, counts) => Math.max(share, scale.size(counts)), 0);
  const texts = source.text.replace(/\n$/, "").split("\n");
  const first = Math.max(1, hottest.number - LINES_AROUND);
  for (let number = first; number <= Math.min(texts.length, hottest.number + LINES_AROUND); number++) {
    const counts = all.get(number);
    const line = makeLine(number, texts[number - 1], counts ? scale.size(counts) : 0, most);
    line.classList.toggle("own", own.some((each) => each.number === number));
    lines.append(line);
  }
  if (source.changed || hottest.number > texts.length) {
    element.append(make("p", "stale", "This file changed after the program started. Its lines may have moved."));
  }
  element.append(lines);
  return { element, line: /** @type {HTMLElement | undefined} */ (lines.children[hottest.number - first]) };
}
