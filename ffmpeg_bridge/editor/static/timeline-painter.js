/** @file Paints the timeline's canvas. Lengths are CSS pixels, and colours are CSS variables. */
/** @import {Clip, State} from "./types.js" */
/** @import {TimelineScale} from "./timeline-scale.js" */
import { getHintClass, getMarkedRange, hasMarkedRange, listFrameHints } from "./selectors.js";

const RULER = { top: 0, height: 22 };
const MARK_LANE = { top: 22, height: 30 };
const FLAG_LANE = { top: 45, height: 4 };
const MATTE_LANE = { top: 53, height: 9 };
const ALL_LANES = { top: 22, height: 40 };
const HINT_Y = 34;
const HINT_RADIUS = 6;
const MIN_LABEL_SPACING = 64;
const MIN_TICK_SPACING = 6;
const MIN_SPAN_WIDTH = 2;

export class TimelinePainter {
  #context;
  #style;
  #clip;
  #scale;

  constructor(
    /** @type {HTMLCanvasElement} */ canvas,
    /** @type {Clip} */ clip,
    /** @type {TimelineScale} */ scale,
  ) {
    this.#context = canvas.getContext("2d");
    this.#style = getComputedStyle(canvas);
    this.#clip = clip;
    this.#scale = scale;
  }

  drawTimeline(/** @type {State} */ state) {
    const { first_frame, last_frame } = this.#clip;
    const hints = listFrameHints(state);
    this.#context.reset();
    this.#context.scale(devicePixelRatio, devicePixelRatio);
    this.#fillSpan("surround", first_frame, last_frame, MARK_LANE);
    this.#fillSpan("control", first_frame, last_frame, MATTE_LANE);
    for (const [first, last, kind] of state.frames) this.#fillSpan(kind, first, last, MATTE_LANE);
    for (const { kind, frame, value } of hints) {
      if (kind !== "freeze") continue;
      this.#fillSpan("frozen-area", frame, value, MARK_LANE);
      this.#fillSpan("frozen", frame, value, { ...MARK_LANE, height: 2 });
    }
    for (const [first, last] of state.flags) this.#fillSpan("flagged", first, last, FLAG_LANE);
    for (const frame of state.cuts) this.#fillLine("text", this.#getX(frame), ALL_LANES, 2);
    if (hasMarkedRange(state)) this.#drawMarkedRange(...getMarkedRange(state, this.#clip));
    for (const hint of hints) {
      if (hint.kind !== "freeze") this.#drawDiamond(getHintClass(hint), hint.frame);
    }
    this.#drawRuler();
  }

  get #width() {
    return this.#context.canvas.width / devicePixelRatio;
  }

  /** The left edge of `frame`, on a whole device pixel. */
  #getX(frame) {
    const { width } = this.#context.canvas;
    return Math.round(this.#scale.getPosition(frame) * width) / devicePixelRatio;
  }

  #setColour(variableName) {
    this.#context.fillStyle = this.#style.getPropertyValue(`--${variableName}`);
  }

  #fillSpan(colourName, first, last, { top, height }) {
    if (last < first) return;
    const left = this.#getX(first);
    this.#setColour(colourName);
    this.#context.fillRect(
      left,
      top,
      Math.max(this.#getX(last + 1) - left, MIN_SPAN_WIDTH),
      height,
    );
  }

  #fillLine(colourName, x, { top, height }, width = 1) {
    this.#setColour(colourName);
    this.#context.fillRect(x - Math.floor(width / 2), top, width, height);
  }

  #drawMarkedRange(first, last) {
    this.#fillSpan("shade", this.#clip.first_frame, first - 1, ALL_LANES);
    this.#fillSpan("shade", last + 1, this.#clip.last_frame, ALL_LANES);
    this.#fillSpan("control-active", first, last, RULER);
    this.#fillLine("text", this.#getX(first), RULER);
    this.#fillLine("text", this.#getX(last + 1) - 1, RULER);
  }

  #drawDiamond(colourName, frame) {
    const x = this.#getX(frame + 0.5);
    const radius = HINT_RADIUS;
    this.#setColour(colourName);
    this.#context.fill(
      new Path2D(
        `M${x - radius} ${HINT_Y}l${radius} -${radius} ${radius} ${radius}-${radius} ${radius}z`,
      ),
    );
  }

  #drawRuler() {
    const { start, span } = this.#scale;
    const frameWidth = this.#width / span;
    const labelStep = roundUpToStep(MIN_LABEL_SPACING / frameWidth);
    const tickStep = [10, 5, 2, 1]
      .map((divisor) => labelStep / divisor)
      .find((step) => Number.isInteger(step) && step * frameWidth >= MIN_TICK_SPACING);
    this.#context.font = `10px ${this.#style.fontFamily}`;
    const firstLabel = Math.floor(start / labelStep) * labelStep;
    for (let frame = firstLabel; frame < start + span; frame += tickStep) {
      const hasLabel = frame % labelStep === 0;
      const height = hasLabel ? 14 : 4;
      this.#fillLine("tick", this.#getX(frame), { top: RULER.height - height, height });
      if (!hasLabel) continue;
      this.#setColour("text-muted");
      this.#context.fillText(String(frame), this.#getX(frame) + 4, 14);
    }
  }
}

/** The least of 1, 2, 5, 10, 20, 50... that is at least `frameCount`. */
function roundUpToStep(frameCount) {
  const power = 10 ** Math.max(Math.floor(Math.log10(frameCount)), 0);
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= frameCount);
}
