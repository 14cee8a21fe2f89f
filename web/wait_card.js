// The pinned wait: its tooltip as a card that stays, with text that can be selected and copied.
import { byId, make } from "./dom.js";
import { keepingFocus } from "./focus.js";
import { memoize } from "./model.js";
import { describeWait } from "./timeline_tooltips.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./timeline_data.js").Wait} Wait
 */

export class WaitCard {
  /**
   * @param {Model} model
   * @param {(direction: number) => void} step pins the thread's previous or next wait
   * @param {() => void} close
   */
  constructor(model, step, close) {
    this.model = model;
    this.element = byId("wait");
    this.text = byId("wait-text");
    /** @type {Wait | undefined} */
    this.wait = undefined;
    this.redraw = memoize((/** @type {unknown[]} */ ..._inputs) => this.draw(false));
    byId("wait-previous").addEventListener("click", () => step(-1));
    byId("wait-next").addEventListener("click", () => step(1));
    byId("wait-copy").addEventListener("click", () => this.copy());
    byId("wait-close").addEventListener("click", close);
  }

  /** @param {boolean} isWhole */
  draw(isWhole) {
    const { wait } = this;
    if (!wait) return;
    const makeGap = (/** @type {number} */ count) => {
      const button = make("button", "frame-gap", `… ${count} more`);
      button.addEventListener("click", () => {
        this.draw(true);
        this.text.focus();
      });
      return button;
    };
    const { waits } = wait.lifetime;
    keepingFocus(this.element, () => this.text.replaceChildren(...describeWait(this.model, wait, isWhole ? undefined : makeGap)));
    byId("wait-count").textContent = `${waits.indexOf(wait) + 1} of ${waits.length}`;
    byId("wait-copy").textContent = "Copy";
  }

  /** Copies every frame of the view. Where the page may not write to the clipboard, selects them. */
  async copy() {
    if (!this.wait) return;
    const indent = (/** @type {Element} */ line) => (line.matches(".frame-source") ? "      " : line.matches(".frame") ? "  " : "");
    try {
      await navigator.clipboard.writeText(describeWait(this.model, this.wait).map((line) => `${indent(line)}${line.textContent}\n`).join(""));
      byId("wait-copy").textContent = "Copied";
    } catch {
      this.draw(true);
      getSelection()?.selectAllChildren(this.text);
      byId("wait-copy").textContent = "Selected";
    }
  }

  /**
   * @param {Model} model
   * @param {Wait | undefined} wait
   */
  update(model, wait) {
    if (!wait && this.element.contains(document.activeElement)) byId("lanes-scroll").focus();
    this.model = model;
    this.wait = wait;
    this.element.hidden = !wait;
    this.redraw(wait, model.view, model.matches);
  }
}
