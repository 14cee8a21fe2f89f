// The page's header: what was profiled, where and when, and what was lost.
import { byId, make } from "./dom.js";
import { showWarnings } from "./warnings.js";

const ROOTS_NAMED = 3;

/** @param {string[]} losses */
function foldedLosses(losses) {
  if (!losses.length) return [];
  const summary = make("summary", "", `${losses.length} minor ${losses.length === 1 ? "loss" : "losses"}`);
  return [" · ", make("details", "minor-losses", summary, ...losses.map((text) => make("div", "", text)))];
}

/**
 * @param {import("./profile.js").Side} side
 * @param {string} prefix
 */
function factsOf(side, prefix) {
  const when = side.startMs && `${new Date(side.startMs).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const origin = [side.host, side.kernel && `Linux ${side.kernel}`, when].filter(Boolean).join(" · ");
  const minor = side.caveats.filter(({ level }) => level === "minor").map(({ text }) => text);
  // A narrow screen shows the origin only in the help.
  if (origin) byId("command-line").before(make("p", "faint", prefix + origin));
  return make("div", "", [prefix && prefix + side.name, side.totals.replace("; ", " · ")].filter(Boolean).join(" · "),
    make("span", "origin", origin && ` · ${origin}`), side.commandLine && !side.caveats.length ? " · nothing lost" : "",
    ...foldedLosses(minor));
}

/**
 * Says what became of the first field of folded stacks, which is in no table.
 * @param {import("./profile.js").Profile} profile
 */
function describeRoots({ sides, threads, comparison }) {
  const names = [...new Set(threads.filter(({ tid }) => !tid).map(({ name }) => name))].filter(Boolean);
  if (!names.length || !sides.some((side) => side.guessedThreads)) return [];
  const examples = names.slice(0, ROOTS_NAMED).map((name) => `“${name}”`).join(", ") + (names.length > ROOTS_NAMED ? ", …" : "");
  return [`Each stack's first field (${examples}) was taken for a thread's name` +
    `${comparison ? "" : ", which “Thread names” shows or hides"}. If it is a function, give --roots frames.`];
}

/** @param {import("./profile.js").Profile} profile */
export function showHeader(profile) {
  const { sides, comparison } = profile;
  const prefixes = comparison ? ["Before: ", "After: "] : [""];
  const { title, commandLine } = sides[sides.length - 1];
  const caveats = sides.flatMap((side, index) => side.caveats.map((each) => ({ ...each, text: prefixes[index] + each.text })));
  document.title = `${title} – transect`;
  byId("title").textContent = byId("title").title = title;
  byId("facts").append(...sides.map((side, index) => factsOf(side, prefixes[index])));
  if (profile.hide) byId("facts").lastElementChild?.append(` · hiding frames that match ${profile.hide}`);
  if (comparison) {
    byId("facts").append(make("div", "", `${comparison.scale} A box is as wide as their mean.` +
      (comparison.noiseLimit ? " ~ marks a change within sampling noise." : "")));
  }
  byId("command-line").textContent = commandLine && `Recorded with: ${commandLine}`;
  showWarnings([...describeRoots(profile).map((text) => /** @type {const} */ ({ level: "note", text })), ...caveats]);
  document.body.classList.toggle("comparing", !!comparison);
}
