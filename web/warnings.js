// The warnings under the header. Those that can change a conclusion are in full, and notes fold into
// a line. header.js has the minor ones.
import { byId, make } from "./dom.js";

/** @typedef {{level: "alert" | "major" | "note" | "minor", text: string, command?: string}} Warning */

/** @param {Warning} warning */
function partsOf({ text, command }) {
  return command ? [`${text} `, make("code", "", command)] : [text];
}

/** @param {Warning[]} warnings */
export function showWarnings(warnings) {
  const ofLevels = (/** @type {string[]} */ ...levels) => levels.flatMap((level) => warnings.filter((each) => each.level === level));
  const list = (/** @type {string} */ className, /** @type {Warning[]} */ items) =>
    make("ul", className, ...items.map((warning) => make("li", "", ...partsOf(warning))));
  const weighty = ofLevels("alert", "major");
  const [note, ...rest] = ofLevels("note");
  if (weighty.length) byId("caveats").append(list("weighty", weighty));
  if (note) {
    const count = rest.length ? [make("span", "count", `${rest.length} more`)] : [];
    byId("caveats").append(make("details", "", make("summary", "", make("span", "first", ...partsOf(note)), ...count), list("", rest)));
  }
  byId("caveats").hidden = !weighty.length && !note;
}
