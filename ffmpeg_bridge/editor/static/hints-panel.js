/** @import {Editor, Hint} from "./types.js" */
import { createElement, createIconButton, getElement, replaceRows } from "./dom.js";
import { formatRange } from "./numbers.js";
import { describeHint, getHintClass, getObjectName, listFrameHints } from "./selectors.js";

/** List the hints by frame. A row seeks to its hint, and has a button that deletes it. */
export function initHintsPanel(/** @type {Editor} */ editor) {
  const { store } = editor;
  const list = getElement("hints");

  function markCurrentRows() {
    for (const row of list.querySelectorAll(".is-current")) row.classList.remove("is-current");
    for (const row of list.querySelectorAll(`[data-frame="${store.state.playhead}"]`)) {
      row.classList.add("is-current");
    }
  }

  store.subscribe(["hints", "objects"], (state) => {
    const hints = listFrameHints(state).toSorted((first, second) => first.frame - second.frame);
    replaceRows(
      list,
      hints.map((hint) => createRow(editor, hint)),
    );
    getElement("no-hints").hidden = hints.length > 0;
    markCurrentRows();
  });
  store.subscribe(["playhead"], markCurrentRows);
}

function createRow(/** @type {Editor} */ { store, session, playback }, /** @type {Hint} */ hint) {
  const frames = formatRange(hint.frame, hint.kind === "freeze" ? hint.value : hint.frame);
  const objectName = hint.object === null ? "" : getObjectName(store.state, hint.object);
  const label = createElement(
    "button",
    { className: "row-label", onclick: () => playback.seek(hint.frame) },
    createElement("span", { className: `swatch diamond ${getHintClass(hint)}` }),
    createElement("span", {}, describeHint(hint)),
    createElement("span", { className: "muted truncated grow" }, objectName),
    createElement("span", { className: "numeric" }, frames),
  );
  const deleteLabel = `Delete ${describeHint(hint).toLowerCase()} at ${frames}`;
  const deleteButton = createIconButton("delete", deleteLabel, () => session.deleteHint(hint));
  const row = createElement("li", { className: "row" }, label, deleteButton);
  row.dataset.frame = hint.frame;
  row.addEventListener("pointerenter", () => store.update({ hoveredHint: hint }));
  row.addEventListener("pointerleave", () => store.update({ hoveredHint: null }));
  return row;
}
