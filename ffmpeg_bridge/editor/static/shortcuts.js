/** @file Binds the commands to their keys and buttons, and lists them in the help dialog. */
/** @import {Command} from "./commands.js" */
/** @import {Store} from "./store.js" */
import { createElement, getElement } from "./dom.js";

const KEY_LABELS = {
  Mod: navigator.platform.startsWith("Mac") ? "⌘" : "Ctrl",
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  Delete: "Del",
  Backspace: "⌫",
};
const SLIDER_KEYS = /^(Arrow|Home|End|Page)/;

/** @param {Record<string, Command[]>} commandGroups @param {Store} store */
export function bindCommands(commandGroups, store) {
  const commands = Object.values(commandGroups)
    .flat()
    .filter(({ run }) => run);
  bindKeys(commands, store);
  for (const command of commands) bindButtons(command, store);
  fillHelpDialog(commandGroups);
  getElement("editor").addEventListener("click", releaseFocus, { capture: true });
}

/** A control that kept the focus after a pointer's click would take Space and the arrow keys. */
function releaseFocus(/** @type {PointerEvent} */ { pointerType }) {
  const control = /** @type {HTMLElement} */ (document.activeElement);
  if (pointerType && control.matches("button, [type=range], [role=slider]")) control.blur();
}

function bindKeys(/** @type {Command[]} */ commands, /** @type {Store} */ store) {
  const commandsByKey = new Map(
    commands.flatMap((command) => command.keys.map((key) => [key, command])),
  );
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || document.querySelector("dialog[open]")) return;
    const target = /** @type {HTMLElement} */ (event.target);
    if (isHandledByControl(target, event.key)) {
      if (event.key === "Escape") target.blur();
      return;
    }
    const command = commandsByKey.get(describeKey(event));
    if (!command) return;
    event.preventDefault();
    if ((command.repeats || !event.repeat) && (command.isEnabled?.(store.state) ?? true))
      command.run();
  });
  // After an Alt-click, releasing Alt would move the focus to the browser's menu.
  addEventListener("keyup", (event) => event.key === "Alt" && event.preventDefault());
}

function isHandledByControl(/** @type {HTMLElement} */ target, key) {
  if (target.matches("[type=range]")) return SLIDER_KEYS.test(key);
  if (target.matches("button")) return key === " ";
  return target.matches("[type=text], [type=number]");
}

/** The key of `event` in the form of `Command.keys`, such as "Mod+Shift+Z". */
function describeKey(/** @type {KeyboardEvent} */ event) {
  const hasMod = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
  // A layout in another script has the Latin letters' shortcuts at their usual positions.
  const isOtherScript = /^(?!\p{Script=Latin})\p{L}$/u.test(event.key);
  const key = isOtherScript ? event.code.replace("Key", "") : event.key;
  // Some layouts need Shift or Alt to type a digit or a symbol.
  const isSymbol = /^[^a-z ]$/i.test(key);
  return [
    hasMod && "Mod",
    event.altKey && !isSymbol && "Alt",
    event.shiftKey && !isSymbol && "Shift",
    key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key,
  ]
    .filter(Boolean)
    .join("+");
}

function bindButtons(/** @type {Command} */ command, /** @type {Store} */ store) {
  for (const button of document.querySelectorAll(`button[data-command="${command.id}"]`)) {
    button.setAttribute("title", `${command.label} (${formatKey(command.keys[0])})`);
    if (!button.textContent.trim()) button.ariaLabel = command.label;
    button.addEventListener("click", () => command.run());
    if (!command.isPressed && !command.isEnabled) continue;
    store.subscribe(null, (state) => {
      const ariaPressed = command.isPressed ? String(command.isPressed(state)) : null;
      if (button.ariaPressed !== ariaPressed) button.ariaPressed = ariaPressed;
      button.toggleAttribute("disabled", command.isEnabled?.(state) === false);
    });
  }
}

function formatKey(key) {
  return key.replace(/\w+/g, (name) => KEY_LABELS[name] ?? name);
}

function fillHelpDialog(/** @type {Record<string, Command[]>} */ commandGroups) {
  const sections = Object.entries(commandGroups).map(([heading, commands]) => {
    const rows = commands.map(({ label, keys }) =>
      createElement(
        "div",
        {},
        createElement("dt", {}, label),
        createElement("dd", {}, ...keys.map((key) => createElement("kbd", {}, formatKey(key)))),
      ),
    );
    const list = createElement("dl", {}, ...rows);
    return createElement("section", {}, createElement("h3", {}, heading), list);
  });
  getElement("shortcuts").replaceChildren(...sections);
  getElement("help-dialog").addEventListener("keydown", (event) => {
    if (event.key !== "?") return;
    event.preventDefault();
    event.currentTarget.close();
  });
}
