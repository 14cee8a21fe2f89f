// A function's source file, with each line shaded by its share of the samples.
import { make } from "./dom.js";
import { percent } from "./format.js";
import { countLines } from "./function_counts.js";

/** At most this many lines are shown on each side of the hottest one. */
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
 * @typedef {import("./model.js").Model} Model
 * @typedef {{source: import("./profile.js").Source | undefined, lines: {number: number, share: number}[]}} Version
 *   A function's lines in one source file, the hottest first.
 */

/**
 * Merged recordings can have a function in several files of one name. The hottest comes first.
 * @param {Model} model
 * @param {number} functionId
 * @returns {Version[]}
 */
function versionsOf({ samples, scale, profile }, functionId) {
  const sources = new Set(profile.places.filter((place) => place.functionId === functionId).map((place) => place.source));
  const weight = (/** @type {Version} */ { lines }) => lines.reduce((sum, { share }) => sum + share, 0);
  return [...sources].map((source) => ({ source,
    lines: [...countLines(samples, (place) => place.functionId === functionId && place.source === source)]
      .map(([number, counts]) => ({ number, share: scale.size(counts) }))
      .sort((one, other) => other.share - one.share) }))
    .filter(({ lines }) => lines.length).sort((one, other) => weight(other) - weight(one));
}

/**
 * Without the source, the lines are still listed.
 * @param {Model} model
 * @param {Version} version
 * @returns {{parts: HTMLElement[], isStale?: boolean, hottestLine?: Element}}
 */
function makeListing({ samples, scale }, { source, lines: own }) {
  const lines = make("div", "lines");
  const hottest = own[0];
  if (!source) {
    lines.append(...[...own].sort((one, other) => one.number - other.number).slice(0, 2 * LINES_AROUND)
      .map(({ number, share }) => makeLine(number, "", share, hottest.share)));
    return { parts: [make("p", "", "The source is not in this report."), lines] };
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
  return { parts: [lines], isStale: source.changed || hottest.number > texts.length,
    hottestLine: lines.children[hottest.number - first] };
}

/**
 * Returns nothing for a function without lines. Call `show` once the element is in the page.
 * @param {Model} model
 * @param {number} functionId
 */
export function makeSource(model, functionId) {
  const versions = versionsOf(model, functionId);
  if (!versions.length) return undefined;
  const element = make("div", "");
  const menu = make("select", "", ...versions.map(({ source }) => new Option(source?.path ?? "Without source")));
  const heading = make("div", "source-heading");
  if (versions.length > 1) heading.append(make("label", "", `In ${versions.length} files of this name:`, menu));
  const show = () => {
    const { parts, isStale, hottestLine } = makeListing(model, versions[menu.selectedIndex]);
    const hadFocus = document.activeElement === menu;
    heading.querySelector(".stale")?.remove();
    if (isStale) heading.append(make("p", "stale", "This file changed after the program started. Its lines may have moved."));
    element.replaceChildren(heading, ...parts);
    if (hottestLine instanceof HTMLElement) element.scrollTop = hottestLine.offsetTop - element.clientHeight / 2;
    if (hadFocus) menu.focus({ preventScroll: true });
  };
  element.id = "source";
  element.tabIndex = 0;
  menu.addEventListener("change", show);
  return { element, show };
}
