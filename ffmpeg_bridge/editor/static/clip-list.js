/** @import {ClipSummary} from "./types.js" */
import { createElement, getElement, setText } from "./dom.js";

export const CLIP_PARAMETER = "clip";

export function buildClipLink(/** @type {ClipSummary} */ { index }) {
  return `?${CLIP_PARAMETER}=${index}`;
}

/** Show a batch's clips as links, in the server's order: worst first. */
export function showClipList(/** @type {ClipSummary[]} */ clips) {
  const links = clips.map(createClipLink);
  const list = getElement("clips");
  list.replaceChildren(...links.map((link) => createElement("li", {}, link)));
  setText(
    getElement("clip-count"),
    `${clips.length} ${clips.length === 1 ? "clip" : "clips"}, worst first`,
  );
  getElement("clip-list").hidden = false;
  links[0]?.focus();
  addEventListener("keydown", (event) => {
    const offset = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!offset) return;
    event.preventDefault();
    links[links.indexOf(document.activeElement) + offset]?.focus();
  });
}

function createClipLink(/** @type {ClipSummary} */ clip) {
  const share = clip.flagged_share;
  const shareText = share === null ? "Not reviewed" : `${Math.ceil(share * 100)}% flagged`;
  const notices = clip.notices.map((notice) =>
    createElement("span", { className: "muted" }, notice),
  );
  return createElement(
    "a",
    { className: "clip", href: buildClipLink(clip) },
    createElement(
      "span",
      { className: "clip-text" },
      createElement("strong", {}, clip.name),
      ...notices,
    ),
    createElement("span", { className: "muted" }, clip.has_hints ? "Has hints" : ""),
    createElement("progress", { value: share ?? 0, ariaHidden: "true" }),
    createElement("span", { className: share ? "numeric" : "numeric muted" }, shareText),
  );
}
