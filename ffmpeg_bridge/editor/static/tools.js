/** @file Turns pointer input on the viewer into hints, panning and zooming. */
/** @import {Editor, Hint, Point} from "./types.js" */
import { findHintAt } from "./annotations.js";
import { getElement, getWheelDelta, getWheelZoomFactor, trackDrag } from "./dom.js";
import { clamp } from "./numbers.js";

const MIDDLE_BUTTON = 1;
const RIGHT_BUTTON = 2;
const MIN_BOX_SIZE = 8; // CSS pixels; a shorter drag is a click
const STROKE_SPACING_OF_RADIUS = 0.2;

export function initTools(/** @type {Editor} */ editor) {
  const { store } = editor;
  const viewer = getElement("viewer");
  viewer.addEventListener("contextmenu", (event) => event.preventDefault());
  // The middle button would start the browser's autoscroll.
  viewer.addEventListener("mousedown", (event) => {
    if (event.button === MIDDLE_BUTTON) event.preventDefault();
  });
  viewer.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary || event.button > RIGHT_BUTTON) return;
    const isPan = event.button === MIDDLE_BUTTON || event.shiftKey || store.state.tool === "pan";
    trackDrag(viewer, event, isPan ? startPan(editor, event) : startHint(editor, event));
  });
  trackPointer(editor, viewer);
  viewer.addEventListener("wheel", (event) => handleWheel(editor, event), { passive: false });
  store.subscribe(["tool"], ({ tool }) => (viewer.dataset.tool = tool));
}

/** Keep `pointer` on the frame point under the pointer, also when only the camera moves. */
function trackPointer(/** @type {Editor} */ { store, viewport }, viewer) {
  let latestEvent = null;
  function updatePointer() {
    store.update({ pointer: latestEvent && viewport.convertEventToFrame(latestEvent) });
  }
  for (const type of ["pointermove", "pointerleave"]) {
    viewer.addEventListener(type, (event) => {
      latestEvent = type === "pointermove" ? event : null;
      store.update({ hoveredHint: latestEvent && findHintAt(latestEvent) });
      updatePointer();
    });
  }
  store.subscribe(["camera"], updatePointer);
}

function handleWheel(/** @type {Editor} */ { viewport }, /** @type {WheelEvent} */ event) {
  event.preventDefault();
  if (event.shiftKey) {
    const [deltaX, deltaY] = getWheelDelta(event);
    viewport.panBy(-deltaX, -deltaY);
  } else {
    const zoom = viewport.zoom * getWheelZoomFactor(event);
    viewport.setZoom(zoom, viewport.convertEventToFrame(event));
  }
}

function startPan(/** @type {Editor} */ { viewport }, /** @type {PointerEvent} */ downEvent) {
  let previousEvent = downEvent;
  return {
    onMove(event) {
      viewport.panBy(event.clientX - previousEvent.clientX, event.clientY - previousEvent.clientY);
      previousEvent = event;
    },
  };
}

/** The hint belongs to the frame that is on screen at `downEvent`, where playback pauses. */
function startHint(/** @type {Editor} */ editor, /** @type {PointerEvent} */ downEvent) {
  const { store, session, playback } = editor;
  const { displayed, selectedObject, tool } = store.state;
  if (!displayed) return { onMove() {} };
  playback.seek(displayed.frame);
  // On macOS, a click with Control is a right click.
  const isKept = !(downEvent.altKey || downEvent.ctrlKey || downEvent.button === RIGHT_BUTTON);
  const extendShape = (tool === "brush" ? startStroke : startSelection)(editor, downEvent, isKept);
  function updateDraft(event) {
    const shape = extendShape(event);
    store.update({
      draftHint: shape && { frame: displayed.frame, object: selectedObject, ...shape },
    });
  }
  updateDraft(downEvent);
  return {
    onMove: updateDraft,
    onEnd(isCancelled) {
      const { draftHint } = store.state;
      if (draftHint && !isCancelled) session.addHint(draftHint);
      store.update({ draftHint: null });
    },
  };
}

/** @returns {(event: PointerEvent) => ?Pick<Hint, "kind" | "value">} A point, or a dragged box. */
function startSelection(/** @type {Editor} */ { clip, viewport }, downEvent, isKept) {
  const start = viewport.convertEventToFrame(downEvent);
  return (event) => {
    const isBox =
      isKept &&
      Math.abs(event.clientX - downEvent.clientX) >= MIN_BOX_SIZE &&
      Math.abs(event.clientY - downEvent.clientY) >= MIN_BOX_SIZE;
    if (!isBox) {
      if (!viewport.isInsideFrame(start)) return null;
      return { kind: isKept ? "keep" : "drop", value: start.map(Math.floor) };
    }
    const end = viewport.convertEventToFrame(event);
    const [x, width] = findCoveredPixels(start[0], end[0], clip.width);
    const [y, height] = findCoveredPixels(start[1], end[1], clip.height);
    return width > 0 && height > 0 ? { kind: "box", value: [x, y, width, height] } : null;
  };
}

/** The start and length of the pixels from coordinate `from` to `to`, within `frameLength`. */
function findCoveredPixels(from, to, frameLength) {
  const start = clamp(Math.floor(Math.min(from, to)), 0, frameLength);
  return [start, clamp(Math.floor(Math.max(from, to)) + 1, 0, frameLength) - start];
}

/** @returns {(event: PointerEvent) => ?Pick<Hint, "kind" | "value">} */
function startStroke(/** @type {Editor} */ { clip, store, viewport }, _downEvent, isKept) {
  const radius = store.state.brushRadius;
  const minSpacing = Math.max(radius * STROKE_SPACING_OF_RADIUS, 1);
  /** @type {Point[]} */
  const points = [];
  let touchesFrame = false;
  return (event) => {
    const [x, y] = viewport.convertEventToFrame(event).map(Math.floor);
    const previous = points.at(-1) ?? [Infinity, Infinity];
    const distance = Math.hypot(x - previous[0], y - previous[1]);
    if (distance >= minSpacing) points.push([x, y]);
    const outsideX = x - clamp(x, 0, clip.width - 1);
    touchesFrame ||= Math.hypot(outsideX, y - clamp(y, 0, clip.height - 1)) <= radius;
    // The stroke always ends at the pointer, however near that is to the previous point.
    const path = distance > 0 && distance < minSpacing ? [...points, [x, y]] : [...points];
    return touchesFrame ? { kind: "stroke", value: { points: path, radius, keep: isKept } } : null;
  };
}
