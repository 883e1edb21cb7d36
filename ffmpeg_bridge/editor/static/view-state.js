/** @file Keeps the playhead, view and marks in `sessionStorage`, so that a reload restores them. */
/** @import {Clip, ViewState} from "./types.js" */
/** @import {Store} from "./store.js" */

const BRUSH_RADIUS_OF_HEIGHT = 1 / 54;

/** @returns {ViewState} */
export function loadViewState(/** @type {Clip} */ clip) {
  return {
    playhead: clip.first_frame,
    inFrame: null,
    outFrame: null,
    view: "overlay",
    overlayColour: "#46147d",
    solidColour: "#00b140",
    camera: null,
    tool: "select",
    brushRadius: Math.ceil(clip.height * BRUSH_RADIUS_OF_HEIGHT),
    showsAnnotations: true,
    selectedObject: null,
    hiddenObjects: [],
    ...JSON.parse(sessionStorage.getItem(getStorageKey(clip))),
  };
}

export function saveViewStateOnExit(/** @type {Clip} */ clip, /** @type {Store} */ store) {
  const keys = Object.keys(loadViewState(clip));
  addEventListener("pagehide", () => {
    const viewState = Object.fromEntries(keys.map((key) => [key, store.state[key]]));
    sessionStorage.setItem(getStorageKey(clip), JSON.stringify(viewState));
  });
}

/** The path includes the token, so another server on the same port has other keys. */
function getStorageKey(/** @type {Clip} */ clip) {
  return location.pathname + clip.url;
}
