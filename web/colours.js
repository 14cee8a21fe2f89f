// Derives paler colours, on which dark text stays readable.

/**
 * @param {string} colour "#rrggbb"
 * @param {number} strength from 0 for white to 1 for the colour itself
 */
export function tint(colour, strength) {
  return `rgb(${[1, 3, 5].map((at) => Math.round(255 - (255 - parseInt(colour.slice(at, at + 2), 16)) * strength))})`;
}
