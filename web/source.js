// A function's source file, with each line shaded by its share of the samples.
import { make } from "./dom.js";
import { percent } from "./format.js";
import { countCallsByLine, countLines } from "./function_counts.js";

/** At most this many lines are shown on each side of the one at which the source opens. */
const LINES_AROUND = 1500;
/** In a partial source, this many empty lines in a row are taken for lines that were left out. */
const GAP_LINES_MIN = 3;
const CALLEES_SHOWN = 3;
const CALLEE_PERCENT_MIN = 0.1;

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
 * With nothing selected, it is the hottest own line.
 * @param {Model} model
 * @param {number} functionId
 * @param {Version[]} versions
 */
function chosenLine({ matches, profile: { places }, state, ownLines }, functionId, versions) {
  const all = places.filter((place) => place.functionId === functionId);
  const found = places.filter((place, id) => place.functionId === functionId && matches?.places[id]);
  const line = places[state.selected < 0 && !matches ? ownLines[0]?.id : state.line];
  const wanted = all.includes(line) ? [line] : found.length < all.length ? found : [];
  return versions.flatMap(({ source, lines }, version) => lines
    .filter(({ number }) => wanted.some((place) => place.line === number && place.source === source))
    .map(({ number }) => ({ version, number }))).at(0);
}

/**
 * The rows that say what each line of an own function calls, by line number.
 * @param {import("./state.js").Store} store
 * @param {Model} model
 * @param {(place: import("./places.js").Place) => boolean} wanted
 */
function makeCalls(store, { profile, samples, scale }, wanted) {
  return new Map([...countCallsByLine(samples, (place) => place.isOwn && wanted(place))].flatMap(([number, callees]) => {
    const buttons = callees.map(({ id, counts }) => ({ id, share: scale.size(counts) }))
      .filter(({ share }) => share >= CALLEE_PERCENT_MIN).sort((one, other) => other.share - one.share).slice(0, CALLEES_SHOWN)
      .map(({ id, share }) => {
        const button = make("button", "", `→ ${profile.places[id].name} ${percent(share)}`);
        button.tabIndex = -1;
        button.addEventListener("click", () => store.set({ selected: id, line: -1 }));
        return button;
      });
    return buttons.length ? [[number, make("div", "calls-into", ...buttons)]] : [];
  }));
}

/**
 * Without the source, the lines are still listed.
 * @param {Model} model
 * @param {Version} version
 * @param {number} middle the line to open at
 * @param {Map<number, HTMLElement>} calls
 * @returns {{parts: HTMLElement[], isStale?: boolean}}
 */
function makeListing({ samples, scale }, { source, lines: own }, middle, calls) {
  const lines = make("div", "lines");
  const hottest = own[0];
  const add = (/** @type {number} */ number, /** @type {HTMLElement} */ line) =>
    lines.append(line, ...[calls.get(number) ?? []].flat());
  if (!source) {
    for (const { number, share } of [...own].sort((one, other) => one.number - other.number).slice(0, 2 * LINES_AROUND)) {
      add(number, makeLine(number, "", share, hottest.share));
    }
    return { parts: [make("p", "", "The source is not in this report."), lines] };
  }
  const all = countLines(samples, (place) => place.source === source);
  const most = [...all.values()].reduce((share, counts) => Math.max(share, scale.size(counts)), 0);
  const texts = source.text.replace(/\n$/, "").split("\n");
  const numbers = new Set(own.map(({ number }) => number));
  const last = Math.min(middle + LINES_AROUND, own.reduce((end, { number }) => (source.partial ? Math.max(end, number) : end), texts.length));
  for (let number = Math.max(1, middle - LINES_AROUND); number <= last; number++) {
    let end = number;
    while (source.partial && end <= last && !texts[end - 1] && !numbers.has(end)) end++;
    if (end - number >= GAP_LINES_MIN) {
      lines.append(make("div", "gap", `Lines ${number} to ${end - 1} are left out`));
      number = end - 1;
      continue;
    }
    const counts = all.get(number);
    const line = makeLine(number, texts[number - 1] ?? "", counts ? scale.size(counts) : 0, most);
    line.classList.toggle("own", numbers.has(number));
    add(number, line);
  }
  return { parts: [lines], isStale: source.changed || (!source.partial && hottest.number > texts.length) };
}

/**
 * Returns nothing for a function without lines. Call `show` once the element is in the page.
 * @param {import("./state.js").Store} store
 * @param {Model} model
 * @param {number} functionId
 */
export function makeSource(store, model, functionId) {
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
    const version = versions[menu.selectedIndex];
    const { parts, isStale } = makeListing(model, version, middle,
      makeCalls(store, model, (place) => place.functionId === functionId && place.source === version.source));
    const hadFocus = document.activeElement === menu;
    heading.querySelectorAll("p").forEach((note) => note.remove());
    if (version.source?.partial) heading.append(make("p", "partial", "Only a library's hot lines are kept, unless --all-source is given."));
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
