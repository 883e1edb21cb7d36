/** @file Values derived from the state. */
/** @import {Clip, Hint, State} from "./types.js" */

/** The run of `state.frames` that includes `frame`, or undefined if `frame` has no matte. */
export function findMatteRun(/** @type {State} */ state, frame) {
  const run = state.frames.find(([first, last]) => first <= frame && frame <= last);
  return run && { kind: run[2], stamp: run[3] };
}

/** The freeze hint that includes every frame from `first` to `last`. */
export function findFreeze(/** @type {State} */ state, first, last = first) {
  return state.hints.find(
    (hint) => hint.kind === "freeze" && hint.frame <= first && last <= hint.value,
  );
}

export function listFlagDescriptions(/** @type {State} */ state, frame) {
  return state.flags
    .filter(([first, last]) => first <= frame && frame <= last)
    .map(([, , description]) => description);
}

/** The hints that belong to a frame; a rename does not. */
export function listFrameHints(/** @type {State} */ state) {
  return state.hints.filter((hint) => hint.kind !== "rename");
}

export function hasMarkedRange(/** @type {State} */ state) {
  return state.inFrame !== null || state.outFrame !== null;
}

/** The in and out frames, which default to the ends of the clip. */
export function getMarkedRange(/** @type {State} */ state, /** @type {Clip} */ clip) {
  return [state.inFrame ?? clip.first_frame, state.outFrame ?? clip.last_frame];
}

/** The freeze hint that includes the marked range or, without one, the playhead. */
export function findSelectedFreeze(/** @type {State} */ state, /** @type {Clip} */ clip) {
  const [first, last] = hasMarkedRange(state) ? getMarkedRange(state, clip) : [state.playhead];
  return findFreeze(state, first, last);
}

export function listHiddenObjects(/** @type {State} */ state) {
  return state.objects.filter(({ id }) => state.hiddenObjects.includes(id));
}

export function getObjectName(/** @type {State} */ state, objectId) {
  return state.objects.find(({ id }) => id === objectId)?.name ?? objectId;
}

/** A hint's kind as a label, such as "Keep stroke". */
export function describeHint(/** @type {Hint} */ { kind, value }) {
  if (kind === "stroke") return value.keep ? "Keep stroke" : "Drop stroke";
  return kind[0].toUpperCase() + kind.slice(1);
}

/** The CSS class that gives a hint its colour. */
export function getHintClass(/** @type {Hint} */ { kind, value }) {
  if (kind === "stroke") return value.keep ? "keep" : "drop";
  return { keep: "keep", drop: "drop", remove: "drop", freeze: "frozen" }[kind] ?? "selection";
}
