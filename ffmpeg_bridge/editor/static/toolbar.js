/** @file The inputs above the viewer: the brush radius and the background colour. */
/** @import {Editor} from "./types.js" */
import { getElement, setText } from "./dom.js";

const MAX_BRUSH_RADIUS_OF_HEIGHT = 1 / 4;
const TOOL_INSTRUCTIONS = {
  select: "Click to keep · Alt-click or right-click to drop · Drag a box to select",
  brush: "Paint to keep · Alt or the right button drops · [ and ] set the size",
  pan: "Drag to pan · Scroll to zoom",
};

export function initToolbar(/** @type {Editor} */ { clip, store }) {
  const radiusInput = getElement("brush-radius");
  radiusInput.max = Math.ceil(clip.height * MAX_BRUSH_RADIUS_OF_HEIGHT);
  radiusInput.addEventListener("input", () =>
    store.update({ brushRadius: radiusInput.valueAsNumber }),
  );
  store.subscribe(["tool", "brushRadius"], ({ tool, brushRadius }) => {
    radiusInput.value = brushRadius;
    getElement("brush-options").hidden = tool !== "brush";
    setText(getElement("brush-radius-text"), `${brushRadius} px`);
    setText(getElement("instructions"), TOOL_INSTRUCTIONS[tool]);
  });

  // One swatch serves the overlay view and the solid view, which each have a colour.
  const colourInput = getElement("view-colour");
  colourInput.addEventListener("input", () => {
    const { value } = colourInput;
    const isOverlay = store.state.view === "overlay";
    store.update(isOverlay ? { overlayColour: value } : { solidColour: value, view: "solid" });
  });
  store.subscribe(["view"], ({ view, overlayColour, solidColour }) => {
    colourInput.value = view === "overlay" ? overlayColour : solidColour;
  });
}
