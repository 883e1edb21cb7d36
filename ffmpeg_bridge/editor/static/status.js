/** @file The status line, the viewer's badges and messages, the notice banner and the toast. */
/** @import {Clip, Editor, State} from "./types.js" */
import { createElement, getElement, setText, showText } from "./dom.js";
import { findFreeze, getMarkedRange, getObjectName, listFlagDescriptions } from "./selectors.js";

const TOAST_DURATION_MS = 8000;
const KIND_LABELS = { preview: "Preview", stale: "Stale" };
const STATUS_LABELS = {
  downloading: "Downloading a model",
  loading: "Loading the models",
  analysing: "Analysing",
  idle: "Ready",
  error: "Stopped by an error",
};

export function initStatus(/** @type {Editor} */ { clip, store }) {
  store.subscribe(["status", "frames", "inFrame", "outFrame"], (state) => {
    getElement("status").dataset.status = state.status;
    setText(getElement("status"), describeStatus(state, clip));
  });
  store.subscribe(["pendingEditCount", "hint_file", "hints", "can_undo"], (state) => {
    const isSaved = state.can_undo || state.hints.length > 0;
    setText(
      getElement("save-status"),
      state.pendingEditCount > 0 ? "Saving…" : isSaved ? "Saved" : "",
    );
    getElement("save-status").title = state.hint_file;
  });

  store.subscribe(["displayed", "hints", "flags"], renderBadges);
  store.subscribe(null, (state) => {
    const message = getViewerMessage(state);
    showText(getElement("viewer-message"), message);
    // CSS delays this one, so that it does not flicker while scrubbing.
    const isSeeking = !message && state.playhead !== state.displayed?.frame;
    showText(getElement("seek-message"), isSeeking ? `Loading frame ${state.playhead}…` : null);
  });
  initNotice(store);
  initToast(store);
  initConnectionDialog(store);
}

function describeStatus(/** @type {State} */ state, /** @type {Clip} */ clip) {
  const label = STATUS_LABELS[state.status];
  if (state.status !== "analysing") return label;
  const [first, last] = getMarkedRange(state, clip);
  const readyCount = state.frames
    .filter(([, , kind]) => kind === "ready")
    .map(([runFirst, runLast]) => Math.min(runLast, last) - Math.max(runFirst, first) + 1)
    .reduce((total, count) => total + Math.max(count, 0), 0);
  return `${label} · ${readyCount} of ${last - first + 1}`;
}

function renderBadges(/** @type {State} */ state) {
  const { displayed } = state;
  if (!displayed) return;
  const { frame, kind } = displayed;
  const badges = [
    kind !== "ready" && [kind ?? "missing", KIND_LABELS[kind] ?? "No matte yet"],
    findFreeze(state, frame) && ["frozen", "Frozen"],
    ...listFlagDescriptions(state, frame).map((description) => ["flagged", description]),
  ].filter(Boolean);
  getElement("badges").replaceChildren(
    ...badges.map(([className, text]) => {
      const swatch = createElement("span", { className: `swatch ${className}` });
      return createElement("span", { className: "badge" }, swatch, text);
    }),
  );
}

function getViewerMessage(/** @type {State} */ state) {
  const { displayed, selectedObject, status } = state;
  if (state.frameError) return state.frameError;
  if (status === "downloading") return "Downloading a model. This happens only once.";
  if (state.isBuffering) return "Waiting for frames…";
  if (!displayed || state.playhead !== displayed.frame) return null;
  if (status === "loading") return "Loading the models…";
  if (state.speed !== 0 || state.pendingHints.length > 0) return null;
  if (!displayed.matte) return status === "error" ? null : "Finding the subject…";
  if (selectedObject !== null && !displayed.objectBoxes.has(selectedObject)) {
    const name = getObjectName(state, selectedObject);
    return `“${name}” is not on this frame. Click it, or drag a box around it.`;
  }
  if (displayed.objectBoxes.size > 0) return null;
  return "No subject on this frame. Click it, or drag a box around it.";
}

function initNotice(store) {
  const banner = getElement("notice");
  store.subscribe(["notice", "error"], ({ notice, error }) => {
    setText(getElement("notice-text"), [error, notice].filter(Boolean).join("\n"));
    banner.classList.toggle("is-error", Boolean(error));
    banner.hidden = !notice && !error;
    getElement("retry").hidden = !error;
  });
  getElement("dismiss-notice").addEventListener("click", () => (banner.hidden = true));
  // Opening the clip again restarts the server's work.
  getElement("retry").addEventListener("click", () => location.reload());
}

function initToast(store) {
  let timer;
  store.subscribe(["toast"], ({ toast }) => {
    showText(getElement("toast"), toast?.text);
    clearTimeout(timer);
    if (toast) timer = setTimeout(() => store.update({ toast: null }), TOAST_DURATION_MS);
  });
}

function initConnectionDialog(store) {
  const dialog = getElement("connection-dialog");
  getElement("reload").addEventListener("click", () => location.reload());
  store.subscribe(["connection"], ({ connection, hint_file }) => {
    if (connection === "connected") return dialog.close();
    for (const section of dialog.querySelectorAll("[data-connection]")) {
      section.hidden = section.dataset.connection !== connection;
    }
    setText(getElement("connection-hint-file"), hint_file);
    dialog.showModal();
  });
}
