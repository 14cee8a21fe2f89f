// Keeps the keyboard focus in place while a pane is rebuilt.

/**
 * Runs `rebuild`, and gives the focus back to the element of the pane that has the same `data-focus`.
 * If that is gone, the pane's first row gets it, or else its first control.
 * @param {HTMLElement} pane
 * @param {() => void} rebuild
 */
export function keepingFocus(pane, rebuild) {
  const before = document.activeElement;
  const hadFocus = pane.contains(before);
  rebuild();
  if (!hadFocus || !(before instanceof HTMLElement)) return;
  const all = /** @type {HTMLElement[]} */ ([...pane.querySelectorAll("[data-focus]")]);
  const same = all.find((each) => each.dataset.focus === before.dataset.focus);
  (same ?? all.find((each) => each instanceof HTMLTableRowElement) ?? all.at(0))?.focus();
}
