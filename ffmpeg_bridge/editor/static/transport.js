/** @file The row above the timeline: the frame number, the speed and the marked range. */
/** @import {Editor} from "./types.js" */
import { getElement, setText } from "./dom.js";
import { formatTime } from "./numbers.js";
import { findSelectedFreeze, getMarkedRange, hasMarkedRange } from "./selectors.js";

export function initTransport(/** @type {Editor} */ editor) {
  const { clip, store } = editor;
  initFrameInput(editor);
  store.subscribe(["playhead"], ({ playhead }) => {
    setText(
      getElement("time"),
      formatTime(clip.times[playhead - clip.first_frame] - clip.times[0]),
    );
  });
  store.subscribe(["speed"], ({ speed }) => {
    getElement("play-icon").setAttribute("href", speed === 0 ? "#icon-play" : "#icon-pause");
    setText(getElement("speed"), speed === 0 ? "" : `${speed}×`.replace("-", "−"));
  });
  store.subscribe(["inFrame", "outFrame", "hints", "playhead"], (state) => {
    const range = getMarkedRange(state, clip).join("–");
    setText(getElement("marked-range"), hasMarkedRange(state) ? range : "Whole clip");
    setText(getElement("freeze-label"), findSelectedFreeze(state, clip) ? "Unfreeze" : "Freeze");
  });
}

/** The input takes a frame number, or an offset such as "+10". */
function initFrameInput(/** @type {Editor} */ { store, playback }) {
  const input = getElement("frame-input");
  const showPlayhead = () => (input.value = store.state.playhead);
  store.subscribe(["playhead"], showPlayhead);
  input.addEventListener("focus", () => {
    playback.pause();
    input.select();
  });
  input.addEventListener("blur", showPlayhead);
  input.addEventListener("keydown", (event) => {
    const match = input.value.match(/^\s*([+-]?)\d+\s*$/);
    if (event.key === "Enter" && match) {
      playback.seek(Number(input.value) + (match[1] ? store.state.playhead : 0));
      input.blur();
    } else if (event.key === "Enter") {
      store.update({ toast: { text: "Type a frame number, or an offset such as +10." } });
    }
  });
}
