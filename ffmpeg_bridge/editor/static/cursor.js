/** @import {Editor} from "./types.js" */
import { postJson } from "./api.js";
import { findMatteRun, getMarkedRange, hasMarkedRange } from "./selectors.js";

const PAUSE_DELAY_MS = 60;
// The server prepares a paused frame for clicks, which would slow down scrubbing over mattes.
const PAUSE_DELAY_WITH_MATTE_MS = 200;
const PLAYBACK_INTERVAL_MS = 1000;

/** Send the playhead to the server, which analyses the frames nearest to it first. */
export function reportCursor(/** @type {Editor} */ { clip, store }) {
  let timer;

  function sendCursor() {
    const { state } = store;
    const range = hasMarkedRange(state) ? getMarkedRange(state, clip) : null;
    const cursor = { frame: state.playhead, is_paused: state.speed === 0, range };
    // `Session.pollState` reports a server that is unreachable.
    postJson(`${clip.url}/cursor`, cursor).catch(() => {});
    if (state.speed !== 0) scheduleCursor(PLAYBACK_INTERVAL_MS);
  }

  function scheduleCursor(delay) {
    clearTimeout(timer);
    timer = setTimeout(sendCursor, delay);
  }

  store.subscribe(["playhead"], (state) => {
    if (state.speed !== 0) return;
    scheduleCursor(
      findMatteRun(state, state.playhead) ? PAUSE_DELAY_WITH_MATTE_MS : PAUSE_DELAY_MS,
    );
  });
  store.subscribe(["speed", "inFrame", "outFrame"], () => scheduleCursor(PAUSE_DELAY_MS));
  // Two tabs share the server's cursor, and the one with focus sets it.
  addEventListener("focus", () => scheduleCursor(PAUSE_DELAY_MS));
}
