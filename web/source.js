// A function's source file, with each line shaded by its share of the samples.
import { make } from "./dom.js";
import { percent } from "./format.js";
import { countLines } from "./function_counts.js";

/** At most this many lines are shown on each side of the one at which the source opens. */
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
  line.dataset.number = String(number);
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
 * The version and the line that were chosen, by their box or by a search for only some of the lines.
 * @param {Model} model
 * @param {number} functionId
 * @param {Version[]} versions
 */
function chosenLine({ matches, profile: { places }, state }, functionId, versions) {
  const all = places.filter((place) => place.functionId === functionId);
  const found = places.filter((place, id) => place.functionId === functionId && matches?.places[id]);
  const wanted = all.includes(places[state.line]) ? [places[state.line]] : found.length < all.length ? found : [];
  return versions.flatMap(({ source, lines }, version) => lines
    .filter(({ number }) => wanted.some((place) => place.line === number && place.source === source))
    .map(({ number }) => ({ version, number }))).at(0);
}

/**
 * Without the source, the lines are still listed.
 * @param {Model} model
 * @param {Version} version
 * @param {number} middle the line to open at
 * @returns {{parts: HTMLElement[], isStale?: boolean}}
 */
function makeListing({ samples, scale }, { source, lines: own }, middle) {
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
  const first = Math.max(1, middle - LINES_AROUND);
  for (let number = first; number <= Math.min(texts.length, middle + LINES_AROUND); number++) {
    const counts = all.get(number);
    const line = makeLine(number, texts[number - 1], counts ? scale.size(counts) : 0, most);
    line.classList.toggle("own", own.some((each) => each.number === number));
    lines.append(line);
  }
  return { parts: [lines], isStale: source.changed || hottest.number > texts.length };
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
  const chosen = chosenLine(model, functionId, versions);
  menu.selectedIndex = chosen?.version ?? 0;
  const show = () => {
    const isChosen = chosen?.version === menu.selectedIndex;
    const middle = (isChosen ? chosen : versions[menu.selectedIndex].lines[0]).number;
    const { parts, isStale } = makeListing(model, versions[menu.selectedIndex], middle);
    const hadFocus = document.activeElement === menu;
    heading.querySelector(".stale")?.remove();
    if (isStale) heading.append(make("p", "stale", "This file changed after the program started. Its lines may have moved."));
    element.replaceChildren(heading, ...parts);
    const line = element.querySelector(`[data-number="${middle}"]`);
    if (line instanceof HTMLElement) element.scrollTop = line.offsetTop - element.clientHeight / 2;
    if (isChosen) line?.setAttribute("aria-current", "true");
    if (hadFocus) menu.focus({ preventScroll: true });
  };
  element.id = element.dataset.focus = "source";
  menu.dataset.focus = "version";
  element.tabIndex = 0;
  menu.addEventListener("change", show);
  return { element, show };
}
