// Reads the lists of numbers that src/format/html/numbers.c writes.
import { byId } from "./dom.js";

/**
 * Returns a function that decodes the next LEB128 varint from an element's base64 text.
 * @param {string} id
 * @returns {() => number}
 */
export function numbersIn(id) {
  const element = byId(id);
  const bytes = atob(element.textContent ?? "");
  let at = 0;
  element.remove();
  return () => {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = bytes.charCodeAt(at++);
      number += (byte & 127) * scale;
      if (!(byte & 128)) return number;
    }
  };
}
