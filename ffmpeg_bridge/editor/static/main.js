/** @file The entry point: shows a batch's clip list, or the editor for one clip. */
import { getJson } from "./api.js";
import { CLIP_PARAMETER, showClipList } from "./clip-list.js";
import { getElement, setText } from "./dom.js";
import { openEditor } from "./editor.js";

async function showPage() {
  const { is_batch, clips } = await getJson("api/clips");
  if (!is_batch) return openEditor(clips[0].index, null);
  const requestedIndex = new URLSearchParams(location.search).get(CLIP_PARAMETER);
  const position = clips.findIndex(({ index }) => String(index) === requestedIndex);
  if (position < 0) return showClipList(clips);
  getElement("splash-link").hidden = false;
  return openEditor(clips[position].index, { clips, position });
}

// The server may have opened another clip since this page entered the back/forward cache.
addEventListener("pageshow", (event) => event.persisted && location.reload());

try {
  await showPage();
  getElement("splash").hidden = true;
} catch (error) {
  getElement("editor").hidden = true;
  getElement("splash").classList.add("is-error");
  setText(getElement("splash-text"), error.message);
}
