/** @file Draws hints, object boxes and the brush outline as SVG over the viewer. */
/** @import {Box, Editor, Hint, Point} from "./types.js" */
/** @import {Viewport} from "./viewport.js" */
import { createSvgElement, getElement } from "./dom.js";
import { getHintClass, getObjectName } from "./selectors.js";

const MARKER_RADIUS = 7;
const LABEL_OFFSET = 6;
const LABEL_HEIGHT = 12;
const SHAPE_FACTORIES = {
  keep: createMarker,
  drop: createMarker,
  box: ({ value }, viewport) => createRectangle(value, viewport),
  stroke: createStroke,
};

/** @type {WeakMap<Element, Hint>} */
const hintsByShape = new WeakMap();

/** The hint whose shape is under `event`, or null. */
export function findHintAt(/** @type {PointerEvent} */ event) {
  return hintsByShape.get(/** @type {Element} */ (event.target).closest(".hint")) ?? null;
}

export function drawAnnotations(/** @type {Editor} */ { store, viewport }) {
  const { state } = store;
  const { displayed, showsAnnotations } = state;
  const hints = [...(showsAnnotations ? state.hints : []), ...state.pendingHints, state.draftHint]
    .filter((hint) => hint && hint.frame === displayed?.frame && hint.kind in SHAPE_FACTORIES)
    .map((hint) => {
      const shape = SHAPE_FACTORIES[hint.kind](hint, viewport);
      shape.classList.add("hint", getHintClass(hint));
      shape.classList.toggle("pending", !state.hints.includes(hint));
      shape.classList.toggle("hovered", hint === state.hoveredHint);
      hintsByShape.set(shape, hint);
      return shape;
    });
  const outlinedObjects = new Set([state.hoveredObject, showsAnnotations && state.selectedObject]);
  const outlines = [...(displayed?.objectBoxes ?? [])]
    .filter(([id]) => outlinedObjects.has(id))
    .map(([id, box]) => createObjectOutline(getObjectName(state, id), box, viewport));
  getElement("shapes").replaceChildren(...outlines, ...hints);
}

export function drawBrushOutline(/** @type {Editor} */ { store, viewport }) {
  const { pointer, tool, brushRadius } = store.state;
  const outline = getElement("brush-outline");
  if (tool !== "brush" || !pointer) return outline.replaceChildren();
  const [cx, cy] = viewport.convertFrameToCss(pointer);
  const [right, bottom] = viewport.convertFrameToCss([
    pointer[0] + brushRadius,
    pointer[1] + brushRadius,
  ]);
  const attributes = { cx, cy, rx: right - cx, ry: bottom - cy };
  outline.replaceChildren(...createOutlinedShape("ellipse", attributes));
}

/** A light line over a dark one, which is visible on any image. */
function createOutlinedShape(tagName, attributes) {
  return ["casing", "line"].map((name) =>
    createSvgElement(tagName, { ...attributes, class: name }),
  );
}

function createMarker(/** @type {Hint} */ { kind, value }, /** @type {Viewport} */ viewport) {
  const [x, y] = viewport.convertFrameToCss(getPixelCentre(value));
  return createSvgElement(
    "g",
    { class: "marker", transform: `translate(${x} ${y})` },
    createSvgElement("circle", { r: MARKER_RADIUS }),
    createSvgElement("path", { d: kind === "keep" ? "M-4 0h8M0-4v8" : "M-4 0h8" }),
  );
}

function createRectangle(/** @type {Box} */ box, /** @type {Viewport} */ viewport) {
  const [x, y] = viewport.convertFrameToCss([box[0], box[1]]);
  const [right, bottom] = viewport.convertFrameToCss([box[0] + box[2], box[1] + box[3]]);
  const attributes = { x, y, width: right - x, height: bottom - y };
  return createSvgElement("g", {}, ...createOutlinedShape("rect", attributes));
}

/** The stroke is drawn in frame pixels, so that non-square pixels stretch its width too. */
function createStroke(/** @type {Hint} */ { value }, /** @type {Viewport} */ viewport) {
  const [x, y] = viewport.convertFrameToCss([0, 0]);
  const [unitX, unitY] = viewport.convertFrameToCss([1, 1]);
  // The zero-length segment makes a stroke of one point visible.
  const d = `M${value.points.map(getPixelCentre).join("L")}h0`;
  return createSvgElement(
    "g",
    { class: "stroke", transform: `matrix(${unitX - x} 0 0 ${unitY - y} ${x} ${y})` },
    createSvgElement("path", { d, class: "area", "stroke-width": 2 * value.radius }),
    ...createOutlinedShape("path", { d }),
  );
}

function createObjectOutline(name, /** @type {Box} */ box, /** @type {Viewport} */ viewport) {
  const outline = createRectangle(box, viewport);
  const [x, y] = viewport.convertFrameToCss([box[0], box[1]]);
  const position = { x: Math.max(x, LABEL_OFFSET), y: Math.max(y - LABEL_OFFSET, LABEL_HEIGHT) };
  outline.classList.add("object-outline");
  outline.append(createSvgElement("text", position, name));
  return outline;
}

/** @returns {Point} */
function getPixelCentre(/** @type {Point} */ [x, y]) {
  return [x + 0.5, y + 0.5];
}
