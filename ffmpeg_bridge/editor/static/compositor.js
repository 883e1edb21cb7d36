/**
 * @file Draws a frame in one of the views, with 2D canvas blend modes at the viewer's size.
 * Without a GPU this takes half the time of CSS blending or an SVG filter, and a quarter of WebGL's.
 */
/** @import {Box, State} from "./types.js" */
/** @import {Viewport} from "./viewport.js" */

const SURROUND_COLOUR = "#141414";
const OVERLAY_OPACITY = 0.6;
const MISSING_MATTE_SHADE = "rgb(0 0 0 / 60%)";
const CHECKER_COLOURS = ["#8c8c8c", "#666666"];
const CHECKER_SIZE = 12; // CSS pixels
const MIN_UNSMOOTHED_ZOOM = 2;
const MAX_MIPMAPPED_ZOOM = 0.5;

export class Compositor {
  #context;
  #layerContext = document.createElement("canvas").getContext("2d", { alpha: false });
  #viewport;

  constructor(/** @type {HTMLCanvasElement} */ canvas, /** @type {Viewport} */ viewport) {
    this.#context = canvas.getContext("2d", { alpha: false });
    this.#viewport = viewport;
  }

  drawFrame(/** @type {State} */ state) {
    const context = this.#context;
    const { displayed, view } = state;
    fillBox(context, "source-over", SURROUND_COLOUR, getCanvasBox(context));
    const region = displayed && this.#findVisibleRegion(displayed.source);
    if (!region) return;
    const { source, matte } = displayed;
    this.#drawBitmap(context, view === "matte" && matte ? matte : source, region, state);
    if (!matte) {
      // In these views the plain source would look like a fully opaque matte.
      const isShaded = view !== "source" && view !== "overlay";
      if (isShaded) fillBox(context, "source-over", MISSING_MATTE_SHADE, region.target);
    } else if (view === "overlay") {
      this.#replaceBackground(state.overlayColour, OVERLAY_OPACITY, region, state);
    } else if (view === "solid") {
      this.#replaceBackground(state.solidColour, 1, region, state);
    } else if (view === "checkerboard") {
      this.#replaceBackground(createCheckerPattern(context), 1, region, state);
    }
  }

  /** Mix the canvas, by `opacity`, towards `source * matte + fill * (1 - matte)`. */
  #replaceBackground(fill, opacity, region, /** @type {State} */ state) {
    const context = this.#context;
    const layer = this.#layerContext;
    const { width, height } = context.canvas;
    if (layer.canvas.width !== width || layer.canvas.height !== height) {
      Object.assign(layer.canvas, { width, height });
    }
    const box = region.target;
    this.#drawBitmap(layer, state.displayed.matte, region, state);
    context.globalAlpha = opacity;
    context.globalCompositeOperation = "multiply";
    context.drawImage(layer.canvas, ...box, ...box);
    fillBox(layer, "difference", "white", box);
    fillBox(layer, "multiply", fill, box);
    context.globalCompositeOperation = "lighter";
    context.drawImage(layer.canvas, ...box, ...box);
    context.globalAlpha = 1;
  }

  #drawBitmap(context, bitmap, region, /** @type {State} */ { camera, speed }) {
    const { zoom } = this.#viewport;
    context.imageSmoothingEnabled = camera === null || zoom < MIN_UNSMOOTHED_ZOOM;
    context.imageSmoothingQuality = zoom < MAX_MIPMAPPED_ZOOM && speed === 0 ? "medium" : "low";
    context.globalCompositeOperation = "source-over";
    context.drawImage(bitmap, ...region.crop, ...region.target);
  }

  /**
   * The visible whole pixels of `bitmap`, and the canvas pixels that they cover.
   * @returns {?{crop: Box, target: Box}}
   */
  #findVisibleRegion(bitmap) {
    const { canvas } = this.#context;
    const { left, top, scaleX, scaleY } = this.#viewport.transform;
    const columns = findVisibleSpan(left, scaleX, bitmap.width, canvas.width);
    const rows = findVisibleSpan(top, scaleY, bitmap.height, canvas.height);
    if (columns.length <= 0 || rows.length <= 0) return null;
    return {
      crop: [columns.start, rows.start, columns.length, rows.length],
      target: [columns.targetStart, rows.targetStart, columns.targetLength, rows.targetLength],
    };
  }
}

function findVisibleSpan(origin, scale, frameLength, canvasLength) {
  const start = Math.max(Math.floor(-origin / scale), 0);
  const end = Math.min(Math.ceil((canvasLength - origin) / scale), frameLength);
  const targetStart = Math.round(origin + start * scale);
  const targetLength = Math.round(origin + end * scale) - targetStart;
  return { start, length: end - start, targetStart, targetLength };
}

function getCanvasBox({ canvas }) {
  return [0, 0, canvas.width, canvas.height];
}

function fillBox(context, operation, fill, box) {
  context.globalCompositeOperation = operation;
  context.fillStyle = fill;
  context.fillRect(...box);
}

function createCheckerPattern(context) {
  const size = Math.round(CHECKER_SIZE * devicePixelRatio);
  const tile = new OffscreenCanvas(2 * size, 2 * size).getContext("2d");
  fillBox(tile, "source-over", CHECKER_COLOURS[0], getCanvasBox(tile));
  fillBox(tile, "source-over", CHECKER_COLOURS[1], [0, 0, size, size]);
  fillBox(tile, "source-over", CHECKER_COLOURS[1], [size, size, size, size]);
  return context.createPattern(tile.canvas, "repeat");
}
