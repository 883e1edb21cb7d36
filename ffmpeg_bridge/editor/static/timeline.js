/** @file The timeline's input, playhead, scrollbar and tooltip. */
/** @import {Editor, State} from "./types.js" */
import {
  createDrawScheduler,
  getElement,
  getWheelDelta,
  getWheelZoomFactor,
  observeCanvasSize,
  setText,
  trackDrag,
} from "./dom.js";
import { clamp } from "./numbers.js";
import {
  describeHint,
  findFreeze,
  findMatteRun,
  listFlagDescriptions,
  listFrameHints,
} from "./selectors.js";
import { TimelinePainter } from "./timeline-painter.js";

export function initTimeline(/** @type {Editor} */ editor) {
  const { clip, store, timelineScale } = editor;
  const timeline = getElement("timeline");
  const canvas = getElement("timeline-canvas");
  const painter = new TimelinePainter(canvas, clip, timelineScale);
  const drawTimeline = () => painter.drawTimeline(store.state);
  const scheduleDraw = createDrawScheduler(drawTimeline);
  timeline.ariaValueMin = clip.first_frame;
  timeline.ariaValueMax = clip.last_frame;

  // The playhead is an element, so that moving it does not repaint the canvas.
  function positionPlayhead() {
    const { playhead } = store.state;
    setExtent(getElement("playhead"), timelineScale.getPosition(playhead), 1 / timelineScale.span);
    timeline.ariaValueNow = playhead;
  }

  observeCanvasSize(canvas, drawTimeline);
  store.subscribe(["frames", "cuts", "flags", "hints", "inFrame", "outFrame"], scheduleDraw);
  store.subscribe(["playhead"], ({ playhead }) => {
    timelineScale.revealFrame(playhead);
    positionPlayhead();
  });
  timelineScale.addEventListener("change", scheduleDraw);
  timelineScale.addEventListener("change", positionPlayhead);
  initPointerInput(editor, timeline);
  initScrollbar(editor);
}

function initPointerInput(/** @type {Editor} */ { store, playback, timelineScale }, timeline) {
  const tooltip = getElement("timeline-tooltip");
  const getFrame = (event) => timelineScale.getFrame(getRelativeX(timeline, event));

  function markRange(fromFrame, toFrame) {
    store.update({ inFrame: Math.min(fromFrame, toFrame), outFrame: Math.max(fromFrame, toFrame) });
  }

  timeline.addEventListener("pointerdown", (downEvent) => {
    if (downEvent.button !== 0) return;
    const startFrame = getFrame(downEvent);
    function onMove(event) {
      playback.seek(getFrame(event));
      if (downEvent.shiftKey) markRange(startFrame, getFrame(event));
    }
    onMove(downEvent);
    trackDrag(timeline, downEvent, { onMove });
  });
  timeline.addEventListener("pointermove", (event) => {
    setText(tooltip, describeFrame(store.state, getFrame(event)));
    // The same share of the tooltip lies left of the pointer, so it never leaves the window.
    const percentage = getRelativeX(timeline, event) * 100;
    Object.assign(tooltip.style, { left: `${percentage}%`, translate: `${-percentage}%` });
  });
  function handleWheel(event) {
    event.preventDefault();
    const [deltaX, deltaY] = getWheelDelta(event);
    if (event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) {
      timelineScale.scrollBy(((deltaX || deltaY) / timeline.clientWidth) * timelineScale.span);
    } else {
      timelineScale.zoomBy(getWheelZoomFactor(event) ** 2, getRelativeX(timeline, event));
    }
  }
  timeline.addEventListener("wheel", handleWheel, { passive: false });
}

function initScrollbar(/** @type {Editor} */ { clip, timelineScale }) {
  const scrollbar = getElement("timeline-scrollbar");
  const thumb = scrollbar.firstElementChild;
  const getFrame = (event) => clip.first_frame + getRelativeX(scrollbar, event) * clip.frame_count;
  timelineScale.addEventListener("change", () => {
    const { start, span } = timelineScale;
    setExtent(thumb, (start - clip.first_frame) / clip.frame_count, span / clip.frame_count);
    scrollbar.classList.toggle("is-active", span < clip.frame_count);
  });
  scrollbar.addEventListener("pointerdown", (downEvent) => {
    const { start, span } = timelineScale;
    const offset = downEvent.target === thumb ? getFrame(downEvent) - start : span / 2;
    const onMove = (event) =>
      timelineScale.scrollBy(getFrame(event) - offset - timelineScale.start);
    onMove(downEvent);
    trackDrag(scrollbar, downEvent, { onMove });
  });
}

/** The position of `event` across `element`, from 0 to just under 1. */
function getRelativeX(element, event) {
  const { left, width } = element.getBoundingClientRect();
  return clamp(event.clientX - left, 0, width - 0.01) / width;
}

function setExtent(element, left, width) {
  Object.assign(element.style, { left: `${left * 100}%`, width: `${width * 100}%` });
}

function describeFrame(/** @type {State} */ state, frame) {
  const hints = listFrameHints(state).filter((hint) => hint.frame === frame);
  const descriptions = [
    frame,
    findMatteRun(state, frame)?.kind ?? "no matte yet",
    state.cuts.includes(frame) && "cut",
    findFreeze(state, frame) && "frozen",
    ...hints
      .filter(({ kind }) => kind !== "freeze")
      .map((hint) => describeHint(hint).toLowerCase()),
    ...listFlagDescriptions(state, frame),
  ];
  return [...new Set(descriptions)].filter((text) => text || text === 0).join(" · ");
}
