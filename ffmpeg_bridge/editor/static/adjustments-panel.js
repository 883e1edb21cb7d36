/** @import {Editor} from "./types.js" */
import { getElement } from "./dom.js";
import { clamp } from "./numbers.js";

/** Grow, feather and harden. The viewer follows a slider as it moves, and its release saves. */
export function initAdjustmentsPanel(/** @type {Editor} */ { store, session }) {
  const panel = getElement("adjustments");
  const getAdjustments = () => store.state.draftAdjustments ?? store.state.adjustments;

  function setDraft(name, value) {
    store.update({ draftAdjustments: { ...getAdjustments(), [name]: value } });
  }

  async function saveDraft() {
    const draft = store.state.draftAdjustments;
    if (!draft) return;
    await session.sendEdit(({ adjustments }) => {
      const isChanged = Object.keys(draft).some((name) => draft[name] !== adjustments[name]);
      return isChanged ? { action: "adjust", ...draft } : null;
    });
    if (store.state.draftAdjustments === draft) store.update({ draftAdjustments: null });
  }

  for (const slider of panel.querySelectorAll("[type=range]")) {
    const { name } = slider;
    // The slider covers the usual values, and the number input the whole valid range.
    const numberInput = panel.querySelector(`[type=number][name=${name}]`);
    function saveValue(value) {
      setDraft(name, value);
      saveDraft();
    }
    slider.addEventListener("input", () => setDraft(name, slider.valueAsNumber));
    slider.addEventListener("change", saveDraft);
    // A drag that returns to its starting value fires no change event.
    slider.addEventListener("pointerup", saveDraft);
    slider.addEventListener("dblclick", () => saveValue(0));
    numberInput.addEventListener("change", () => {
      const { valueAsNumber, min, max } = numberInput;
      saveValue(clamp(valueAsNumber || 0, Number(min), Number(max)));
    });
    numberInput.addEventListener("keydown", ({ key }) => key === "Enter" && numberInput.blur());
    store.subscribe(["adjustments", "draftAdjustments"], () => {
      slider.value = numberInput.value = getAdjustments()[name];
    });
  }
}
