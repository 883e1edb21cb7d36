/** @import {Clip, DecodedFrame} from "./types.js" */
/** @import {Store} from "./store.js" */
import { HTTP_NO_CONTENT, sendRequest } from "./api.js";
import { clamp } from "./numbers.js";
import { PromiseCache } from "./promise-cache.js";
import { findMatteRun, listHiddenObjects } from "./selectors.js";

const BITMAP_CACHE_BYTES = 256 * 2 ** 20;
const MIN_BITMAP_COUNT = 16; // more than playback's queue holds
const MAX_BITMAP_COUNT = 256;
const BLOBS_PER_BITMAP = 16; // a compressed image is at least this many times smaller
const MAX_CONCURRENT_SEEKS = 2;
const MATTE_QUERY_KEYS = /** @type {const} */ ([
  "adjustments",
  "draftAdjustments",
  "objects",
  "hiddenObjects",
]);

/** Fetches, decodes and caches frames. While paused, it keeps `displayed` on the playhead. */
export class FrameLoader {
  #clip;
  #store;
  #blobs;
  #bitmaps;
  #seekCount = 0;
  #latestSeekId = 0;
  #displayedSeekId = 0;
  #latestSeekKey = null;

  constructor(/** @type {Clip} */ clip, /** @type {Store} */ store) {
    this.#clip = clip;
    this.#store = store;
    const bitmapCount = Math.floor(BITMAP_CACHE_BYTES / (clip.width * clip.height * 4));
    const capacity = clamp(bitmapCount, MIN_BITMAP_COUNT, MAX_BITMAP_COUNT);
    this.#blobs = new PromiseCache(capacity * BLOBS_PER_BITMAP);
    this.#bitmaps = new PromiseCache(capacity, (image) => this.#closeBitmap(image?.bitmap));
    store.subscribe(["speed", "connection"], () => (this.#latestSeekKey = null));
    store.subscribe(["playhead", "speed", "connection", "frames", ...MATTE_QUERY_KEYS], () =>
      this.#seekToPlayhead(),
    );
  }

  /**
   * Load the source and the current matte of `frame`, in parallel.
   * @returns {Promise<DecodedFrame>}
   */
  async loadFrame(frame) {
    const run = findMatteRun(this.#store.state, frame);
    const matteUrl = `${this.#clip.url}/frames/${frame}/matte?${this.#buildMatteQuery()}`;
    const [source, matte] = await Promise.all([
      this.#loadImage(`${this.#clip.url}/frames/${frame}/source`),
      run && this.#loadImage(matteUrl, run.stamp),
    ]);
    return {
      frame,
      source: source.bitmap,
      matte: matte?.bitmap ?? null,
      kind: matte ? run.kind : null,
      stamp: matte ? run.stamp : null,
      objectBoxes: new Map(Object.entries(JSON.parse(matte?.objectsHeader ?? "{}"))),
    };
  }

  /** The latest request wins: positions that the playhead passes meanwhile are skipped. */
  async #seekToPlayhead() {
    const { state } = this.#store;
    const { playhead } = state;
    if (state.speed !== 0 || this.#seekCount >= MAX_CONCURRENT_SEEKS) return;
    const key = JSON.stringify([playhead, findMatteRun(state, playhead), this.#buildMatteQuery()]);
    if (key === this.#latestSeekKey) return;
    this.#latestSeekKey = key;
    const seekId = ++this.#latestSeekId;
    this.#seekCount++;
    const changes = await this.loadFrame(playhead).then(
      (displayed) => ({ displayed, frameError: null }),
      (error) => ({ frameError: `Frame ${playhead}: ${error.message}` }),
    );
    this.#seekCount--;
    if (seekId > this.#displayedSeekId && this.#store.state.speed === 0) {
      this.#displayedSeekId = seekId;
      this.#store.update(changes);
      this.#prefetchNextStep(playhead, playhead - state.displayed?.frame);
    }
    this.#seekToPlayhead();
  }

  /** After a step of one frame, another in the same direction is likely. */
  #prefetchNextStep(frame, step) {
    if (Math.abs(step) !== 1 || !findMatteRun(this.#store.state, frame + step)) return;
    this.loadFrame(frame + step).catch(() => {}); // a seek to that frame reports the error
  }

  #buildMatteQuery() {
    const { state } = this.#store;
    const { grow, feather, harden } = state.draftAdjustments ?? state.adjustments;
    const query = new URLSearchParams({ grow, feather, harden });
    for (const { id } of listHiddenObjects(state)) query.append("hide", id);
    return query.toString();
  }

  /** Resolve to null if the server has no such image yet. */
  #loadImage(url, stamp = 0) {
    const key = `${stamp} ${url}`;
    return this.#bitmaps.getOrLoad(key, async () => {
      const image = await this.#blobs.getOrLoad(key, () => fetchImage(url));
      if (!image) return null;
      // Any option would make Chromium copy the decoded pixels on the main thread.
      const bitmap = await createImageBitmap(image.blob);
      return { bitmap, objectsHeader: image.objectsHeader };
    });
  }

  /** A bitmap that is on screen is left to the garbage collector. */
  #closeBitmap(bitmap) {
    const { displayed } = this.#store.state;
    if (bitmap !== displayed?.source && bitmap !== displayed?.matte) bitmap?.close();
  }
}

async function fetchImage(url) {
  const response = await sendRequest(url);
  if (response.status === HTTP_NO_CONTENT) return null;
  return { blob: await response.blob(), objectsHeader: response.headers.get("X-Objects") };
}
