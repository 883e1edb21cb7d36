/** @import {Clip} from "./types.js" */
import { clamp } from "./numbers.js";

const MIN_VISIBLE_FRAMES = 8;

/** The part of the clip that the timeline shows. A position is a fraction of its width. */
export class TimelineScale extends EventTarget {
  #clip;

  constructor(/** @type {Clip} */ clip) {
    super();
    this.#clip = clip;
    /** The frame number at the left edge; it may be fractional. */
    this.start = clip.first_frame;
    /** The number of visible frames. */
    this.span = clip.frame_count;
  }

  /** The position at which `frame` starts. */
  getPosition(frame) {
    return (frame - this.start) / this.span;
  }

  getFrame(position) {
    const frame = Math.floor(this.start + position * this.span);
    return clamp(frame, this.#clip.first_frame, this.#clip.last_frame);
  }

  /** Zoom in by `factor`, keeping the frame at `position` there. */
  zoomBy(factor, position) {
    const span = Math.min(Math.max(this.span / factor, MIN_VISIBLE_FRAMES), this.#clip.frame_count);
    this.#setWindow(this.start + position * (this.span - span), span);
  }

  scrollBy(frameCount) {
    this.#setWindow(this.start + frameCount, this.span);
  }

  fitClip() {
    this.#setWindow(this.#clip.first_frame, this.#clip.frame_count);
  }

  /** Centre the window on `frame`, unless that is visible already. */
  revealFrame(frame) {
    const isVisible = this.getPosition(frame + 1) > 0 && this.getPosition(frame) < 1;
    if (!isVisible) this.#setWindow(frame - this.span / 2, this.span);
  }

  #setWindow(start, span) {
    this.start = clamp(start, this.#clip.first_frame, this.#clip.last_frame + 1 - span);
    this.span = span;
    this.dispatchEvent(new Event("change"));
  }
}
