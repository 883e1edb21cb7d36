/** @import {Clip} from "./types.js" */

/**
 * Maps between time and frames for a range that loops, with the clip's own frame times.
 * A step is an unwrapped frame index: step 0 is `first`, and steps continue past both ends.
 */
export class LoopClock {
  #first;
  #frameCount;
  #times;
  #duration;

  constructor(/** @type {Clip} */ clip, first, last) {
    const times = clip.times.slice(first - clip.first_frame, last - clip.first_frame + 2);
    this.#first = first;
    this.#frameCount = last - first + 1;
    this.#times = times.map((time) => time - times[0]);
    this.#duration = this.#times.at(-1) || 1 / clip.rate;
  }

  getFrame(step) {
    return this.#first + step - Math.floor(step / this.#frameCount) * this.#frameCount;
  }

  getStartTime(step) {
    const loopIndex = Math.floor(step / this.#frameCount);
    return loopIndex * this.#duration + this.#times[step - loopIndex * this.#frameCount];
  }

  /** The step that is on screen at `time`, by binary search. */
  findStep(time) {
    let low = Math.floor(time / this.#duration) * this.#frameCount;
    let high = low + this.#frameCount - 1;
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.getStartTime(middle) <= time) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
