// Keeps what is selected in view. On a narrow screen, page.css holds its details at the bottom edge.
import { byId } from "./dom.js";

/** @param {import("./state.js").Store} store */
export function layoutUpdater(store) {
  const close = byId("close-details");
  let last = "";
  close.addEventListener("click", () => document.body.classList.remove("with-selection"));
  // Choosing the same row again changes no state, and still asks for its details.
  for (const id of ["functions", "sheet"]) {
    byId(id).addEventListener("click", ({ target }) => target instanceof Element && target.closest("tr[tabindex]") && reveal());
  }

  function reveal() {
    const { selected, sheetRow } = store.state;
    const inSheet = !byId("sheet").hidden && sheetRow >= 0 && selected < 0;
    const pane = byId(inSheet ? "sheet-details" : "details");
    const isSelected = (inSheet || selected >= 0) && !pane.hidden && pane.childElementCount > 0;
    document.body.classList.toggle("with-selection", isSelected);
    if (!isSelected) return;
    const isHeld = getComputedStyle(pane).position === "fixed";
    const row = document.activeElement?.closest("#functions tr, #sheet tr");
    (isHeld ? row : pane)?.scrollIntoView({ block: "nearest" });
    if (isHeld) pane.querySelector(".line[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "start" });
  }

  return () => {
    const { selected, line, sheet, sheetRow } = store.state;
    const selection = [selected, line, sheet, sheetRow].join();
    if (selection !== last) reveal();
    last = selection;
  };
}
