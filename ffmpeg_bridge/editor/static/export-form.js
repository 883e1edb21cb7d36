/** @file The export dialog's fields, which are kept consistent with each other. */
/** @import {Editor} from "./types.js" */
import { getElement, setText, showText } from "./dom.js";
import { formatRange } from "./numbers.js";
import { OBJECT_PLACEHOLDER, convertPath, getSuffix } from "./output-path.js";
import { getMarkedRange, hasMarkedRange, listHiddenObjects } from "./selectors.js";

const FORMAT_NAMES = {
  ".mov": "ProRes",
  ".webm": "VP9",
  ".mkv": "FFV1, lossless",
  ".mp4": "H.264",
  ".png": "PNG",
  ".tif": "TIFF",
  ".tiff": "TIFF",
  ".exr": "OpenEXR",
  ".jpg": "JPEG",
  ".jpeg": "JPEG",
};

export class ExportForm {
  #clip;
  #store;
  #form = getElement("export-form");
  #fields = this.#form.elements;

  /** @param {Editor} editor @param {() => void} onChange */
  constructor({ clip, store }, onChange) {
    this.#clip = clip;
    this.#store = store;
    const fields = this.#fields;
    for (const { suffix, is_movie } of clip.formats) {
      const kind = is_movie || clip.frame_count === 1 ? "" : " sequence";
      fields.format.add(
        new Option(`${FORMAT_NAMES[suffix] ?? "Image"}${kind} (${suffix})`, suffix),
      );
    }
    fields.output.value = clip.output_stem;
    this.#writePath();
    this.#form.addEventListener("input", ({ target }) => {
      if (target === fields.output) this.#readPath();
      this.#updateAvailability();
      if (target === fields.format || target.name === "objects") this.#writePath();
      onChange();
    });
  }

  /** Update the fields that depend on the editor's state. */
  refreshFields() {
    const { state } = this.#store;
    const isMarked = hasMarkedRange(state);
    const markedOption = getElement("range-marked");
    // A range that was marked since the dialog was last open becomes the selection.
    if (markedOption.disabled === isMarked) this.#fields.range.value = isMarked ? "marked" : "all";
    markedOption.disabled = !isMarked;
    const range = isMarked ? `, ${formatRange(...getMarkedRange(state, this.#clip))}` : "";
    setText(getElement("range-marked-label"), `In to out${range}`);
    const hiddenNames = listHiddenObjects(state)
      .map(({ name }) => name)
      .join(", ");
    showText(
      getElement("hidden-warning"),
      hiddenNames &&
        `Hidden objects are still exported: ${hiddenNames}. Delete one to leave it out.`,
    );
    this.#updateAvailability();
  }

  /** The body of an export request. */
  getOptions() {
    const { output, content, background, blur, objects, despill, invert, range } = this.#fields;
    return {
      output: output.value,
      content: content.value,
      ...(content.value === "background" && { background: background.value }),
      ...(content.value === "blur" && { blur: Number(blur.value) }),
      layers: objects.value === "layers",
      despill: despill.checked && !despill.disabled,
      invert: invert.checked,
      range: range.value === "marked" ? getMarkedRange(this.#store.state, this.#clip) : null,
    };
  }

  get #format() {
    return this.#clip.formats.find(({ suffix }) => suffix === this.#fields.format.value);
  }

  #writePath() {
    const { output, objects } = this.#fields;
    const { suffix, is_movie } = this.#format;
    const isSequence = !is_movie && this.#clip.frame_count > 1;
    const target = { suffix, isSequence, isPerObject: objects.value === "separate" };
    output.value = convertPath(
      output.value,
      target,
      this.#clip.formats.map((format) => format.suffix),
    );
    output.scrollLeft = output.scrollWidth;
  }

  #readPath() {
    const { output, format, objects } = this.#fields;
    const suffix = getSuffix(output.value);
    if (this.#clip.formats.some((other) => other.suffix === suffix)) format.value = suffix;
    if (output.value.includes(OBJECT_PLACEHOLDER)) objects.value = "separate";
    else if (objects.value === "separate") objects.value = "combined";
  }

  #updateAvailability() {
    const { content, objects, background, blur, despill } = this.#fields;
    const { has_alpha, suffix } = this.#format;
    setOptionAvailability(content, "cutout", has_alpha, "background");
    setOptionAvailability(objects, "layers", suffix === ".exr", "combined");
    background.closest(".field").hidden = content.value !== "background";
    blur.closest(".field").hidden = content.value !== "blur";
    despill.disabled = content.value === "matte";
  }
}

/** Enable or disable the radio button for `value`; if it was selected, select `fallback`. */
function setOptionAvailability(/** @type {RadioNodeList} */ group, value, isAvailable, fallback) {
  [...group].find((radio) => radio.value === value).disabled = !isAvailable;
  if (!isAvailable && group.value === value) group.value = fallback;
}
