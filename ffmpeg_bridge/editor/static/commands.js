/** @file The table of commands. It defines the keys, the buttons' actions and the help dialog. */
/** @import {Editor, State} from "./types.js" */
import { buildClipLink } from "./clip-list.js";
import { getElement } from "./dom.js";
import { ExportDialog } from "./export-dialog.js";
import { clamp } from "./numbers.js";
import { promptNewObject, promptRename, toggleObjectVisibility } from "./objects-panel.js";
import { findSelectedFreeze, getMarkedRange, hasMarkedRange, listFrameHints } from "./selectors.js";

/**
 * A command without `run` is a pointer gesture, which only the help dialog lists.
 * @typedef {object} Command
 * @property {string} label
 * @property {string[]} keys "Mod" is Control or Command.
 * @property {string} [id] The `data-command` of its buttons.
 * @property {() => unknown} [run]
 * @property {boolean} [repeats] Whether holding the key repeats it.
 * @property {(state: State) => boolean} [isPressed]
 * @property {(state: State) => boolean} [isEnabled]
 */

const LARGE_STEP = 10;
const BRUSH_RADIUS_FACTOR = 1.25;
const TIMELINE_ZOOM_FACTOR = 2;

/** @returns {Record<string, Command[]>} The commands by their heading in the help dialog. */
export function createCommands(/** @type {Editor} */ editor) {
  return {
    Correcting: createCorrectionCommands(editor),
    Objects: createObjectCommands(editor),
    Viewer: createViewerCommands(editor),
    General: createGeneralCommands(editor),
    Playback: createPlaybackCommands(editor),
    Timeline: createTimelineCommands(editor),
  };
}

/** @returns {Command} */
function defineCommand(id, label, keys, run, options = {}) {
  return { id, label, keys: keys.split(" "), run, ...options };
}

function defineRepeatingCommand(id, label, keys, run) {
  return defineCommand(id, label, keys, run, { repeats: true });
}

/** A command that sets the state's `stateKey` to `value`. */
function defineChoice(store, stateKey, value, label, keys) {
  const run = () => store.update({ [stateKey]: value });
  const isPressed = (state) => state[stateKey] === value;
  return defineCommand(`${stateKey}-${value}`, label, keys, run, { isPressed });
}

function createCorrectionCommands(/** @type {Editor} */ { clip, store, session }) {
  function scaleBrush(factor) {
    const radius = (factor > 1 ? Math.ceil : Math.floor)(store.state.brushRadius * factor);
    store.update({ brushRadius: clamp(radius, 1, Number(getElement("brush-radius").max)) });
  }
  function deleteHint() {
    const { hints, hoveredHint, displayed } = store.state;
    const lastHint = listFrameHints(store.state).findLast(
      ({ frame, kind }) => frame === displayed?.frame && kind !== "freeze",
    );
    const hint = hints.includes(hoveredHint) ? hoveredHint : lastHint;
    if (hint) session.deleteHint(hint);
  }
  function toggleFreeze() {
    const freeze = findSelectedFreeze(store.state, clip);
    const [frame, last] = getMarkedRange(store.state, clip);
    return freeze
      ? session.deleteHint(freeze)
      : session.sendEdit({ action: "freeze", frame, last });
  }
  /** An edit that is still pending can make the action possible, so it is checked when sent. */
  function defineHistoryCommand(action, label, keys) {
    const run = () => session.sendEdit((state) => (state[`can_${action}`] ? { action } : null));
    const isEnabled = (state) => state[`can_${action}`] || state.pendingEditCount > 0;
    return defineCommand(action, label, keys, run, { isEnabled });
  }
  return [
    { label: "Keep", keys: ["Click"] },
    { label: "Drop", keys: ["Alt+Click", "Right-click"] },
    { label: "Select with a box, or paint", keys: ["Drag"] },
    defineChoice(store, "tool", "select", "Select tool", "V"),
    defineChoice(store, "tool", "brush", "Brush tool", "B"),
    defineRepeatingCommand("shrink-brush", "Smaller brush", "[", () =>
      scaleBrush(1 / BRUSH_RADIUS_FACTOR),
    ),
    defineRepeatingCommand("grow-brush", "Larger brush", "]", () =>
      scaleBrush(BRUSH_RADIUS_FACTOR),
    ),
    defineCommand("delete-hint", "Delete the hovered or last hint", "Delete Backspace", deleteHint),
    defineCommand("freeze", "Freeze or unfreeze in to out", "Shift+F", toggleFreeze),
    defineHistoryCommand("undo", "Undo", "Mod+Z"),
    defineHistoryCommand("redo", "Redo", "Mod+Shift+Z Mod+Y"),
  ];
}

function createObjectCommands(/** @type {Editor} */ editor) {
  const { store } = editor;
  function selectNextObject() {
    const { objects, selectedObject } = store.state;
    const index = objects.findIndex(({ id }) => id === selectedObject);
    store.update({ selectedObject: objects[index + 1]?.id ?? null });
  }
  function bindSelectedObject(action) {
    return () => store.state.selectedObject !== null && action(editor, store.state.selectedObject);
  }
  return [
    defineCommand("add-object", "Add an object", "N", () => promptNewObject(editor)),
    defineCommand("next-object", "Select the next object", "S", selectNextObject),
    {
      ...defineChoice(store, "selectedObject", null, "Select the whole matte", "Escape"),
      id: "deselect",
    },
    defineCommand("rename-object", "Rename", "F2", bindSelectedObject(promptRename)),
    defineCommand("hide-object", "Hide or show", "H", bindSelectedObject(toggleObjectVisibility)),
  ];
}

function createViewerCommands(/** @type {Editor} */ { store, viewport }) {
  const toggleAnnotations = () => store.update({ showsAnnotations: !store.state.showsAnnotations });
  return [
    defineChoice(store, "view", "overlay", "Overlay", "1"),
    defineChoice(store, "view", "matte", "Matte", "2"),
    defineChoice(store, "view", "checkerboard", "Checkerboard", "3"),
    defineChoice(store, "view", "solid", "Solid colour", "4"),
    defineChoice(store, "view", "source", "Source", "5"),
    defineCommand("annotations", "Show hints", "A", toggleAnnotations, {
      isPressed: (state) => state.showsAnnotations,
    }),
    { label: "Zoom at the pointer", keys: ["Wheel"] },
    defineRepeatingCommand("zoom-in", "Zoom in", "+ =", () => viewport.stepZoom(1)),
    defineRepeatingCommand("zoom-out", "Zoom out", "-", () => viewport.stepZoom(-1)),
    defineCommand("zoom-fit", "Fit", "F", () => viewport.fitFrame()),
    defineCommand("zoom-actual", "Actual size", "Z", () => viewport.setZoom(1)),
    { label: "Pan", keys: ["Shift+Drag", "Middle-drag"] },
    defineChoice(store, "tool", "pan", "Pan tool", "P"),
  ];
}

function createPlaybackCommands(/** @type {Editor} */ { clip, playback }) {
  // J or L steps one frame while K is held, as in an editing suite.
  let isPauseKeyHeld = false;
  function pause() {
    isPauseKeyHeld = true;
    playback.pause();
  }
  addEventListener("keyup", (event) => (isPauseKeyHeld &&= ["KeyJ", "KeyL"].includes(event.code)));
  addEventListener("blur", () => (isPauseKeyHeld = false));
  const shuttle = (direction) =>
    isPauseKeyHeld ? playback.stepFrames(direction) : playback.shuttle(direction);
  const defineStep = (id, label, keys, count) =>
    defineRepeatingCommand(id, label, keys, () => playback.stepFrames(count));
  return [
    defineCommand("play", "Play or pause", "Space", () => playback.togglePlayback()),
    defineCommand("reverse", "Reverse; again for faster", "J", () => shuttle(-1)),
    defineCommand("pause", "Pause; hold to step with J, L", "K", pause),
    defineCommand("forward", "Play; again for faster", "L", () => shuttle(1)),
    defineStep("previous-frame", "Previous frame", "ArrowLeft", -1),
    defineStep("next-frame", "Next frame", "ArrowRight", 1),
    defineStep("step-back", `Back ${LARGE_STEP} frames`, "Shift+ArrowLeft", -LARGE_STEP),
    defineStep("step-forward", `Forward ${LARGE_STEP} frames`, "Shift+ArrowRight", LARGE_STEP),
    defineCommand("first-frame", "First frame", "Home", () => playback.seek(clip.first_frame)),
    defineCommand("last-frame", "Last frame", "End", () => playback.seek(clip.last_frame)),
    defineCommand("type-frame", "Go to a frame number", "G", () =>
      getElement("frame-input").focus(),
    ),
  ];
}

function createTimelineCommands(/** @type {Editor} */ { clip, store, playback, timelineScale }) {
  function markIn() {
    const { playhead, outFrame } = store.state;
    store.update({ inFrame: playhead, outFrame: outFrame < playhead ? null : outFrame });
  }
  function markOut() {
    const { playhead, inFrame } = store.state;
    store.update({ outFrame: playhead, inFrame: inFrame > playhead ? null : inFrame });
  }
  function seekToMark(direction) {
    const { playhead, cuts, flags } = store.state;
    const marks = [...cuts, ...flags.map(([first]) => first)];
    marks.push(...listFrameHints(store.state).map(({ frame }) => frame));
    const [distance] = marks
      .map((frame) => (frame - playhead) * direction)
      .filter((offset) => offset > 0)
      .sort((first, second) => first - second);
    if (distance) playback.stepFrames(distance * direction);
  }
  const seekToRangeEnd = (index) => playback.seek(getMarkedRange(store.state, clip)[index]);
  const clearRange = () => store.update({ inFrame: null, outFrame: null });
  function zoomTimeline(factor) {
    timelineScale.revealFrame(store.state.playhead);
    timelineScale.zoomBy(factor, timelineScale.getPosition(store.state.playhead + 0.5));
  }
  return [
    defineRepeatingCommand("previous-mark", "Previous cut, hint or flag", "ArrowUp", () =>
      seekToMark(-1),
    ),
    defineRepeatingCommand("next-mark", "Next cut, hint or flag", "ArrowDown", () => seekToMark(1)),
    defineCommand("mark-in", "Mark in", "I", markIn),
    defineCommand("mark-out", "Mark out", "O", markOut),
    { label: "Mark in and out", keys: ["Shift+Drag"] },
    defineCommand("seek-in", "Go to in", "Shift+I", () => seekToRangeEnd(0)),
    defineCommand("seek-out", "Go to out", "Shift+O", () => seekToRangeEnd(1)),
    defineCommand("clear-range", "Clear in and out", "X", clearRange, {
      isEnabled: hasMarkedRange,
    }),
    defineRepeatingCommand("timeline-in", "Zoom the timeline in", ".", () =>
      zoomTimeline(TIMELINE_ZOOM_FACTOR),
    ),
    defineRepeatingCommand("timeline-out", "Zoom the timeline out", ",", () =>
      zoomTimeline(1 / TIMELINE_ZOOM_FACTOR),
    ),
    defineCommand("timeline-fit", "Fit the timeline", "Shift+Z", () => timelineScale.fitClip()),
  ];
}

function createGeneralCommands(/** @type {Editor} */ editor) {
  const { batch } = editor;
  const exportDialog = new ExportDialog(editor);
  const commands = [
    defineCommand("export", "Export", "E", () => exportDialog.open()),
    defineCommand("help", "Shortcuts", "?", () => getElement("help-dialog").showModal()),
  ];
  if (!batch) return commands;
  function defineClipStep(id, label, keys, offset) {
    const target = batch.clips[batch.position + offset];
    const run = () => location.assign(buildClipLink(target));
    return defineCommand(id, label, keys, run, { isEnabled: () => Boolean(target) });
  }
  return [
    ...commands,
    defineCommand("clip-list", "List the clips", "C", () => location.assign("./")),
    defineClipStep("previous-clip", "Previous clip", "PageUp", -1),
    defineClipStep("next-clip", "Next clip", "PageDown", 1),
  ];
}
