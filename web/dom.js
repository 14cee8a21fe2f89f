// DOM helpers. Strings are inserted only as text nodes, so no frame name can become markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} colour */
export function swatch(colour) {
  const element = make("span", "swatch");
  element.style.setProperty("--colour", colour);
  return element;
}

/** @param {string} name of a custom property in page.css */
export function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas and sizes it in device pixels. The returned context draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function clearCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/**
 * Shows the tooltip beside the pointer, or hides it if there is no event.
 * @param {MouseEvent} [event]
 * @param {Node[]} [content]
 */
export function showTooltip(event, content = []) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !event;
  if (!event) return;
  tooltip.replaceChildren(...content);
  tooltip.style.left = "0";
  const { width, height } = tooltip.getBoundingClientRect();
  const below = event.clientY + 18 + height < innerHeight;
  tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - width - 20))}px`;
  tooltip.style.top = `${below ? event.clientY + 18 : Math.max(4, event.clientY - height - 10)}px`;
}
