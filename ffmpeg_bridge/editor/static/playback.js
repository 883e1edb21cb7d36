/** @import {Clip, DecodedFrame} from "./types.js" */
/** @import {FrameLoader} from "./frame-loader.js" */
/** @import {Store} from "./store.js" */
import { LoopClock } from "./loop-clock.js";
import { clamp } from "./numbers.js";
import { findMatteRun, getMarkedRange } from "./selectors.js";

const MAX_SPEED = 8;
const MAX_QUEUE_LENGTH = 5;
const MAX_CONCURRENT_LOADS = 2;
const STALL_TIMEOUT_MS = 300; // a load that takes longer stops the clock
const BUFFERING_HOLD_MS = 500; // keeps the indicator from flickering as frames arrive one by one
const LATENCY_SMOOTHING = 0.2;

/** Moves the playhead: seeking, and looped playback of the marked range. */
export class Playback {
  #clip;
  #store;
  #loader;
  #animationId = 0;

  constructor(
    /** @type {Clip} */ clip,
    /** @type {Store} */ store,
    /** @type {FrameLoader} */ loader,
  ) {
    this.#clip = clip;
    this.#store = store;
    this.#loader = loader;
    store.subscribe(["speed", "inFrame", "outFrame"], () => this.#restartLoop());
    store.subscribe(["connection"], ({ connection }) => connection !== "connected" && this.pause());
  }

  /** Pause on `frame`, limited to the clip. */
  seek(frame) {
    const playhead = clamp(frame, this.#clip.first_frame, this.#clip.last_frame);
    this.#store.update({ playhead, speed: 0 });
  }

  stepFrames(count) {
    this.seek(this.#store.state.playhead + count);
  }

  pause() {
    this.#store.update({ speed: 0 });
  }

  togglePlayback() {
    this.#store.update({ speed: this.#store.state.speed === 0 ? 1 : 0 });
  }

  /** Play in `direction` (1 or -1), or double the speed if that is the direction already. */
  shuttle(direction) {
    const { speed } = this.#store.state;
    const doubledSpeed = clamp(speed * 2, -MAX_SPEED, MAX_SPEED);
    this.#store.update({ speed: Math.sign(speed) === direction ? doubledSpeed : direction });
  }

  #restartLoop() {
    cancelAnimationFrame(this.#animationId);
    if (this.#store.state.speed === 0) return this.#store.update({ isBuffering: false });
    const loop = new PlaybackLoop(this.#clip, this.#store, this.#loader);
    const runTick = (now) => {
      this.#animationId = requestAnimationFrame(runTick);
      loop.advance(now);
    };
    this.#animationId = requestAnimationFrame(runTick);
  }
}

/**
 * Playback at one speed. When loading is slower than the clock, frames are dropped; the clock
 * stops only for a frame that has no matte yet, or whose load stalls.
 */
class PlaybackLoop {
  /** @type {{step: number, requestTime: number, decoded?: DecodedFrame}[]} */
  #queue = [];
  #store;
  #loader;
  #clock;
  #speed;
  #direction;
  #lastQueuedStep;
  #time;
  #latencySeconds = 0;
  #lastTickTime = null;
  #lastStallTime = -Infinity;

  constructor(
    /** @type {Clip} */ clip,
    /** @type {Store} */ store,
    /** @type {FrameLoader} */ loader,
  ) {
    const { playhead, speed } = store.state;
    const [first, last] = getMarkedRange(store.state, clip);
    this.#store = store;
    this.#loader = loader;
    this.#clock = new LoopClock(clip, first, last);
    this.#speed = speed;
    this.#direction = Math.sign(speed);
    const isInRange = first <= playhead && playhead <= last;
    this.#lastQueuedStep = isInRange ? playhead - first : Math.min(-this.#direction, 0);
    this.#time = this.#getDueTime(this.#lastQueuedStep);
  }

  /** @param {DOMHighResTimeStamp} now */
  advance(now) {
    // A hidden tab gets no animation frames, and that time does not count.
    const elapsedMs = Math.min(now - (this.#lastTickTime ?? now), STALL_TIMEOUT_MS);
    this.#lastTickTime = now;
    this.#time += (elapsedMs / 1000) * this.#speed;
    let displayed;
    while (this.#queue[0]?.decoded && this.#isDue(this.#queue[0].step)) {
      displayed = this.#queue.shift().decoded;
    }
    this.#fillQueue(now);
    this.#stopClockIfStalled(now);
    this.#store.update({
      isBuffering: now - this.#lastStallTime < BUFFERING_HOLD_MS,
      ...(displayed && { displayed, playhead: displayed.frame, frameError: null }),
    });
  }

  /** In reverse, a frame appears at its end time. */
  #getDueTime(step) {
    return this.#clock.getStartTime(this.#direction > 0 ? step : step + 1);
  }

  #isDue(step) {
    return (this.#time - this.#getDueTime(step)) * this.#direction >= 0;
  }

  #isPlayable(step) {
    const { state } = this.#store;
    return state.view === "source" || Boolean(findMatteRun(state, this.#clock.getFrame(step)));
  }

  #fillQueue(now) {
    while (
      this.#queue.length < MAX_QUEUE_LENGTH &&
      this.#queue.filter((entry) => !entry.decoded).length < MAX_CONCURRENT_LOADS
    ) {
      // Skip the frames that would be late by the time that they are loaded.
      const stepOnArrival = this.#clock.findStep(this.#time + this.#latencySeconds * this.#speed);
      const chooseFurthest = this.#direction > 0 ? Math.max : Math.min;
      const step = [
        chooseFurthest(this.#lastQueuedStep + this.#speed, stepOnArrival),
        this.#lastQueuedStep + this.#direction,
      ].find((candidate) => this.#isPlayable(candidate));
      if (step === undefined) return;
      this.#enqueueStep(step, now);
    }
  }

  async #enqueueStep(step, requestTime) {
    const entry = { step, requestTime, decoded: undefined };
    const frame = this.#clock.getFrame(step);
    this.#queue.push(entry);
    this.#lastQueuedStep = step;
    try {
      entry.decoded = await this.#loader.loadFrame(frame);
    } catch {
      // Pausing on the frame loads it again, and shows the error.
      if (this.#store.state.speed !== 0) this.#store.update({ playhead: frame, speed: 0 });
    }
    const seconds = Math.min(performance.now() - requestTime, STALL_TIMEOUT_MS) / 1000;
    this.#latencySeconds += (seconds - this.#latencySeconds) * LATENCY_SMOOTHING;
  }

  #stopClockIfStalled(now) {
    const [next] = this.#queue;
    const step = next?.step ?? this.#lastQueuedStep + this.#direction;
    const isBlocked = !next || (!next.decoded && now - next.requestTime > STALL_TIMEOUT_MS);
    if (isBlocked && this.#isDue(step)) {
      this.#time = this.#getDueTime(step);
      this.#lastStallTime = now;
    }
  }
}
