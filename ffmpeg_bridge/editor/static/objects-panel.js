/** @import {Editor, State} from "./types.js" */
import { createElement, createIconButton, getElement, replaceRows } from "./dom.js";
import { getObjectName } from "./selectors.js";

export function initObjectsPanel(/** @type {Editor} */ editor) {
  const { store } = editor;
  store.subscribe(["objects"], ({ objects, selectedObject }) => {
    const isListed = objects.some(({ id }) => id === selectedObject);
    store.update({ selectedObject: isListed ? selectedObject : null, hoveredObject: null });
  });
  store.subscribe(["objects", "hiddenObjects"], () => renderObjects(editor));
  store.subscribe(["selectedObject", "displayed"], updateRows);
}

export function toggleObjectVisibility(/** @type {Editor} */ { store }, objectId) {
  const toggled = new Set(store.state.hiddenObjects).symmetricDifference(new Set([objectId]));
  store.update({ hiddenObjects: [...toggled] });
}

/** Ask for a name, add the object and select it, so that the next hint defines it. */
export async function promptNewObject(/** @type {Editor} */ editor) {
  const { store, session } = editor;
  if (isEditingName()) return;
  const names = new Set(store.state.objects.map(({ name }) => name.toLowerCase()));
  let number = 1;
  while (names.has(`subject ${number}`)) number++;
  const row = getElement("objects").appendChild(createElement("li", { className: "row" }));
  const name = await promptName(editor, row, `Subject ${number}`);
  if (name && (await session.sendEdit({ action: "add_object", name }))) {
    store.update({ selectedObject: store.state.objects.at(-1).id });
  }
}

export async function promptRename(/** @type {Editor} */ editor, objectId) {
  const row = [...getElement("objects").children].find((row) => row.dataset.object === objectId);
  const currentName = getObjectName(editor.store.state, objectId);
  const name = await promptName(editor, row, currentName);
  if (name && name !== currentName) {
    editor.session.sendEdit({ action: "rename_object", object: objectId, name });
  }
}

/** Replace the content of `row` with an input. Resolve to its text, or to null on Escape. */
async function promptName(/** @type {Editor} */ editor, row, initialName) {
  const { promise, resolve } = Promise.withResolvers();
  const properties = { type: "text", ariaLabel: "Object name", spellcheck: false };
  const input = createElement("input", { ...properties, value: initialName });
  input.addEventListener("blur", () => document.hasFocus() && resolve(input.value.trim()));
  input.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    event.stopPropagation();
    resolve(event.key === "Enter" ? input.value.trim() : null);
  });
  row.replaceChildren(input);
  input.focus();
  input.select();
  const name = await promise;
  input.remove();
  renderObjects(editor);
  return name;
}

function isEditingName() {
  return Boolean(getElement("objects").querySelector("input"));
}

function renderObjects(/** @type {Editor} */ editor) {
  if (isEditingName()) return;
  const { state } = editor.store;
  replaceRows(
    getElement("objects"),
    state.objects.map((object) => createRow(editor, object)),
  );
  updateRows(state);
}

function createRow(/** @type {Editor} */ editor, { id, name }) {
  const { store, session } = editor;
  const isHidden = store.state.hiddenObjects.includes(id);
  function deleteObject() {
    session.sendEdit({ action: "delete_object", frame: store.state.playhead, object: id });
  }
  const nameButton = createElement("button", { className: "row-label", title: name }, name);
  nameButton.addEventListener("click", () => store.update({ selectedObject: id }));
  nameButton.addEventListener("dblclick", () => promptRename(editor, id));
  const row = createElement(
    "li",
    { className: isHidden ? "row is-hidden" : "row" },
    nameButton,
    createIconButton("rename", `Rename ${name}`, () => promptRename(editor, id)),
    createIconButton("delete", `Delete ${name} from this shot`, deleteObject),
    createIconButton(isHidden ? "hidden" : "visible", `${isHidden ? "Show" : "Hide"} ${name}`, () =>
      toggleObjectVisibility(editor, id),
    ),
  );
  row.dataset.object = id;
  row.lastChild.classList.add("is-persistent");
  row.addEventListener("pointerenter", () => store.update({ hoveredObject: id }));
  row.addEventListener("pointerleave", () => store.update({ hoveredObject: null }));
  return row;
}

/** Mark the selected object, and dim the objects that the displayed frame does not have. */
function updateRows(/** @type {State} */ { selectedObject, displayed }) {
  for (const button of getElement("objects").querySelectorAll(".row-label")) {
    const objectId = button.parentElement.dataset.object;
    button.ariaPressed = objectId === selectedObject;
    const isAbsent = Boolean(displayed?.matte) && !displayed.objectBoxes.has(objectId);
    button.classList.toggle("muted", isAbsent);
  }
}
