/** @file Opens a clip, and connects the editor's parts. */
/** @import {Clip, Editor, TransientState} from "./types.js" */
import { initAdjustmentsPanel } from "./adjustments-panel.js";
import { getJson, postJson } from "./api.js";
import { createCommands } from "./commands.js";
import { reportCursor } from "./cursor.js";
import { getElement, setText } from "./dom.js";
import { FrameLoader } from "./frame-loader.js";
import { initHintsPanel } from "./hints-panel.js";
import { initObjectsPanel } from "./objects-panel.js";
import { Playback } from "./playback.js";
import { initReadout } from "./readout.js";
import { Session } from "./session.js";
import { bindCommands } from "./shortcuts.js";
import { initStatus } from "./status.js";
import { Store } from "./store.js";
import { initTimeline } from "./timeline.js";
import { TimelineScale } from "./timeline-scale.js";
import { initToolbar } from "./toolbar.js";
import { initTools } from "./tools.js";
import { initTransport } from "./transport.js";
import { loadViewState, saveViewStateOnExit } from "./view-state.js";
import { initViewer } from "./viewer.js";
import { Viewport } from "./viewport.js";

/** @type {TransientState} */
const INITIAL_STATE = {
  displayed: null,
  frameError: null,
  speed: 0,
  isBuffering: false,
  draftAdjustments: null,
  draftHint: null,
  pendingHints: [],
  pendingEditCount: 0,
  hoveredHint: null,
  hoveredObject: null,
  pointer: null,
  toast: null,
  connection: "connected",
};

/** @param {number} clipIndex @param {Editor["batch"]} batch */
export async function openEditor(clipIndex, batch) {
  const url = `api/clips/${clipIndex}`;
  const description = await postJson(`${url}/open`);
  /** @type {Clip} */
  const clip = {
    ...description,
    url,
    last_frame: description.first_frame + description.frame_count - 1,
  };
  const serverState = await getJson(`${url}/state`);
  const store = new Store({ ...INITIAL_STATE, ...loadViewState(clip), ...serverState });
  /** @type {Editor} */
  const editor = {
    clip,
    batch,
    store,
    session: new Session(clip, store),
    playback: new Playback(clip, store, new FrameLoader(clip, store)),
    viewport: new Viewport(clip, store, getElement("image")),
    timelineScale: new TimelineScale(clip),
  };
  showClipDetails(editor);
  getElement("editor").hidden = false;
  initStatus(editor);
  initViewer(editor);
  initTools(editor);
  initToolbar(editor);
  initReadout(editor);
  initTimeline(editor);
  initTransport(editor);
  initObjectsPanel(editor);
  initAdjustmentsPanel(editor);
  initHintsPanel(editor);
  bindCommands(createCommands(editor), store);
  saveViewStateOnExit(clip, store);
  reportCursor(editor);
  editor.session.pollState();
}

function showClipDetails(/** @type {Editor} */ { clip, batch }) {
  const details = [
    `${clip.width}×${clip.height}`,
    clip.pixel_aspect !== 1 && `pixel aspect ${Number(clip.pixel_aspect.toFixed(3))}`,
    `${Number(clip.rate.toFixed(3))} fps`,
    `${clip.frame_count} ${clip.frame_count === 1 ? "frame" : "frames"}`,
  ];
  document.title = `${clip.name} – VabCut`;
  setText(getElement("clip-name"), clip.name);
  setText(getElement("clip-details"), details.filter(Boolean).join(" · "));
  getElement("batch-navigation").hidden = !batch;
  if (batch) setText(getElement("clip-position"), `${batch.position + 1} of ${batch.clips.length}`);
}
