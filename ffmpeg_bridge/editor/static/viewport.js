/** @import {Clip, Point} from "./types.js" */
/** @import {Store} from "./store.js" */
import { clamp } from "./numbers.js";

const FIT_MARGIN = 12; // CSS pixels
const MAX_ZOOM = 128;
const MIN_ZOOM_OF_FIT = 0.5;

/**
 * The transform between frame pixels and the viewer's canvas, whose pixels are device pixels.
 * `zoom` is canvas pixels per row of the frame; columns are also stretched by `pixel_aspect`.
 */
export class Viewport {
  #clip;
  #store;
  #canvas;

  constructor(
    /** @type {Clip} */ clip,
    /** @type {Store} */ store,
    /** @type {HTMLCanvasElement} */ canvas,
  ) {
    this.#clip = clip;
    this.#store = store;
    this.#canvas = canvas;
  }

  get zoom() {
    return this.#camera.zoom;
  }

  /** A frame point (x, y) is at (left + x * scaleX, top + y * scaleY) on the canvas. */
  get transform() {
    const { zoom, centre } = this.#camera;
    const scaleX = zoom * this.#clip.pixel_aspect;
    // A whole-pixel origin keeps whole zoom factors free of resampling.
    const left = Math.round(this.#canvas.width / 2 - centre[0] * scaleX);
    const top = Math.round(this.#canvas.height / 2 - centre[1] * zoom);
    return { left, top, scaleX, scaleY: zoom };
  }

  /** @returns {Point} The position of `event` in frame pixels, not rounded. */
  convertEventToFrame(/** @type {MouseEvent} */ event) {
    const bounds = this.#canvas.getBoundingClientRect();
    const { left, top, scaleX, scaleY } = this.transform;
    return [
      ((event.clientX - bounds.left) * devicePixelRatio - left) / scaleX,
      ((event.clientY - bounds.top) * devicePixelRatio - top) / scaleY,
    ];
  }

  /** @returns {Point} The position of a frame point in the viewer, in CSS pixels. */
  convertFrameToCss(/** @type {Point} */ [x, y]) {
    const { left, top, scaleX, scaleY } = this.transform;
    return [(left + x * scaleX) / devicePixelRatio, (top + y * scaleY) / devicePixelRatio];
  }

  isInsideFrame(/** @type {Point} */ [x, y]) {
    return x >= 0 && y >= 0 && x < this.#clip.width && y < this.#clip.height;
  }

  fitFrame() {
    this.#store.update({ camera: null });
  }

  /** Zoom about the frame point `anchor`: by default the pointer, or else the centre. */
  setZoom(requestedZoom, anchor = this.#store.state.pointer ?? this.#camera.centre) {
    const zoom = clamp(requestedZoom, Math.min(this.#fitZoom * MIN_ZOOM_OF_FIT, 1), MAX_ZOOM);
    const { centre, zoom: previousZoom } = this.#camera;
    const moveAxis = (axis) => anchor[axis] + ((centre[axis] - anchor[axis]) * previousZoom) / zoom;
    this.#setCamera(zoom, moveAxis(0), moveAxis(1));
  }

  /** Zoom to the next power of two in `direction` (1 or -1). */
  stepZoom(direction) {
    const round = direction > 0 ? Math.floor : Math.ceil;
    this.setZoom(2 ** (round(Math.log2(this.zoom)) + direction));
  }

  /** Move the image by a distance in CSS pixels. */
  panBy(deltaX, deltaY) {
    const { zoom, centre } = this.#camera;
    const { scaleX, scaleY } = this.transform;
    const x = centre[0] - (deltaX * devicePixelRatio) / scaleX;
    this.#setCamera(zoom, x, centre[1] - (deltaY * devicePixelRatio) / scaleY);
  }

  get #camera() {
    const { width, height } = this.#clip;
    return this.#store.state.camera ?? { zoom: this.#fitZoom, centre: [width / 2, height / 2] };
  }

  get #fitZoom() {
    const { width, height, pixel_aspect } = this.#clip;
    const margin = 2 * FIT_MARGIN * devicePixelRatio;
    return Math.min(
      Math.max(this.#canvas.width - margin, 1) / (width * pixel_aspect),
      Math.max(this.#canvas.height - margin, 1) / height,
    );
  }

  /** The centre stays inside the frame, so that the image cannot leave the viewer. */
  #setCamera(zoom, x, y) {
    const centre = [clamp(x, 0, this.#clip.width), clamp(y, 0, this.#clip.height)];
    this.#store.update({ camera: { zoom, centre } });
  }
}
