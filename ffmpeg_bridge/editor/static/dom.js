/** @file DOM helpers. None of them parses markup, so file and object names stay text. */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const WHEEL_LINE_HEIGHT = 33;

/** @returns {any} */
export function getElement(id) {
  return document.getElementById(id);
}

/**
 * @param {string} tagName
 * @param {object} properties
 * @param {...(Node | string)} children
 * @returns {any}
 */
export function createElement(tagName, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

export function createSvgElement(tagName, attributes = {}, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** `iconName` is the ID of a symbol in index.html, without its prefix. */
export function createIcon(iconName) {
  const reference = createSvgElement("use", { href: `#icon-${iconName}` });
  return createSvgElement("svg", { class: "icon", "aria-hidden": "true" }, reference);
}

export function createIconButton(iconName, label, onclick) {
  const properties = { className: "icon-button", title: label, ariaLabel: label, onclick };
  return createElement("button", properties, createIcon(iconName));
}

/** Assigning the same `textContent` would still invalidate the layout and clear a selection. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Set the text of `element`, and hide the element if `text` is empty or null. */
export function showText(element, text) {
  setText(element, text ?? "");
  element.hidden = !text;
}

/** Replace the rows of `list`. Keyboard focus stays at the same index among its buttons. */
export function replaceRows(list, rows) {
  const focusIndex = [...list.querySelectorAll("button")].indexOf(document.activeElement);
  list.replaceChildren(...rows);
  list.querySelectorAll("button")[focusIndex]?.focus();
}

/** Return a function that schedules `draw` for the next animation frame, at most once. */
export function createDrawScheduler(draw) {
  let isScheduled = false;
  return () => {
    if (isScheduled) return;
    isScheduled = true;
    requestAnimationFrame(() => {
      isScheduled = false;
      draw();
    });
  };
}

/** Keep one pixel of `canvas` on each device pixel of its parent; call `onResize` on a change. */
export function observeCanvasSize(/** @type {HTMLCanvasElement} */ canvas, onResize) {
  function resizeCanvas() {
    const { clientWidth, clientHeight } = canvas.parentElement;
    canvas.width = Math.max(Math.round(clientWidth * devicePixelRatio), 1);
    canvas.height = Math.max(Math.round(clientHeight * devicePixelRatio), 1);
    canvas.style.width = `${canvas.width / devicePixelRatio}px`;
    canvas.style.height = `${canvas.height / devicePixelRatio}px`;
    onResize();
  }
  function observePixelRatio() {
    const query = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
    query.addEventListener("change", observePixelRatio, { once: true });
    resizeCanvas();
  }
  observePixelRatio();
  new ResizeObserver(resizeCanvas).observe(canvas.parentElement);
}

/**
 * Follow the pointer that `downEvent` pressed on `element`, until its release or Escape.
 * @param {HTMLElement} element
 * @param {PointerEvent} downEvent
 * @param {{onMove: (event: PointerEvent) => void, onEnd?: (isCancelled: boolean) => void}} handlers
 */
export function trackDrag(element, downEvent, { onMove, onEnd }) {
  const controller = new AbortController();
  const options = { signal: controller.signal, capture: true };
  function endDrag(isCancelled) {
    controller.abort();
    onEnd?.(isCancelled);
  }
  function cancelOnEscape(event) {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    endDrag(true);
  }
  element.setPointerCapture(downEvent.pointerId);
  element.addEventListener("pointermove", onMove, options);
  element.addEventListener("pointerup", () => endDrag(false), options);
  element.addEventListener("lostpointercapture", () => endDrag(true), options);
  window.addEventListener("keydown", cancelOnEscape, options);
}

/** The horizontal and vertical distance of a wheel event, in CSS pixels. */
export function getWheelDelta(/** @type {WheelEvent} */ event) {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_HEIGHT;
  return [event.deltaX * unit, event.deltaY * unit];
}

/** A trackpad pinch arrives as a wheel event with `ctrlKey` and a small delta. */
export function getWheelZoomFactor(/** @type {WheelEvent} */ event) {
  const exponent = -getWheelDelta(event)[1] / (event.ctrlKey ? 70 : 300);
  return 2 ** (Math.sign(exponent) * Math.min(Math.abs(exponent), 1));
}
