/** @import {Editor} from "./types.js" */
import { drawAnnotations, drawBrushOutline } from "./annotations.js";
import { Compositor } from "./compositor.js";
import { createDrawScheduler, getElement, observeCanvasSize, setText } from "./dom.js";

/** Redraw the viewer's image and annotations whenever the state that they show changes. */
export function initViewer(/** @type {Editor} */ editor) {
  const { store, viewport } = editor;
  const canvas = getElement("image");
  const compositor = new Compositor(canvas, viewport);

  function drawImage() {
    const { displayed, view } = store.state;
    compositor.drawFrame(store.state);
    setText(getElement("zoom"), `${Math.round(viewport.zoom * 100)}%`);
    if (!displayed) return;
    // These attributes state what is on screen, for the tests and the benchmark.
    const { frame, kind, stamp } = displayed;
    Object.assign(canvas.dataset, { frame, view, matte: kind ?? "none", stamp });
  }

  const scheduleImage = createDrawScheduler(drawImage);
  const scheduleAnnotations = createDrawScheduler(() => drawAnnotations(editor));
  store.subscribe(
    ["displayed", "view", "overlayColour", "solidColour", "camera", "speed"],
    scheduleImage,
  );
  store.subscribe(["displayed", "camera", "showsAnnotations"], scheduleAnnotations);
  store.subscribe(["hints", "pendingHints", "draftHint", "hoveredHint"], scheduleAnnotations);
  store.subscribe(["objects", "selectedObject", "hoveredObject"], scheduleAnnotations);
  store.subscribe(["pointer", "tool", "brushRadius", "camera"], () => drawBrushOutline(editor));
  observeCanvasSize(canvas, () => {
    drawImage();
    drawAnnotations(editor);
  });
}
