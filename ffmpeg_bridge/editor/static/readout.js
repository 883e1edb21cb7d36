/** @import {Editor} from "./types.js" */
import { getElement, setText } from "./dom.js";

/** Show the coordinates, source colour and alpha of the pixel under the pointer. */
export function initReadout(/** @type {Editor} */ { store, viewport }) {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  function readPixel(bitmap, x, y) {
    context.drawImage(bitmap, x, y, 1, 1, 0, 0, 1, 1);
    return context.getImageData(0, 0, 1, 1).data;
  }

  store.subscribe(["pointer", "displayed"], ({ pointer, displayed }) => {
    const hasPixel = Boolean(displayed && pointer && viewport.isInsideFrame(pointer));
    getElement("readout").hidden = !hasPixel;
    if (!hasPixel) return;
    const [x, y] = pointer.map(Math.floor);
    const alpha = displayed.matte ? (readPixel(displayed.matte, x, y)[0] / 255).toFixed(3) : "–";
    setText(getElement("readout-position"), `${x}, ${y}`);
    setText(getElement("readout-colour"), readPixel(displayed.source, x, y).slice(0, 3).join(" "));
    setText(getElement("readout-alpha"), alpha);
  });
}
