// Every element is built here. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string> | ((event: any) => unknown)>} Props */

/** @param {Child[]} children */
function nodes(children) {
  return children
    .flat(2)
    .filter((child) => child != null && child !== false)
    .map((child) => (child instanceof Node ? child : String(child)));
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Props} props
 * @param {Child[]} children
 */
function build(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (value == null || value === false) continue;
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    // The page's policy forbids the style attribute, but not the style object.
    else if (typeof value === "object") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Makes an element. A function is a listener (`onclick`), an object is the style, and anything else an attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, props = {}, ...children) {
  return build(document.createElement(tag), props, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Props} [props]
 * @param {Child[]} children
 */
export function svg(tag, props = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/**
 * Whether a key press belongs to the control that has the focus.
 * @param {KeyboardEvent} event
 */
export function isEditing(event) {
  return event.target instanceof Element && event.target.matches("input, textarea, select, video, audio");
}

/**
 * Calls back each time an element comes into view or leaves it, until the signal is aborted.
 * @param {Element} element
 * @param {AbortSignal} signal
 * @param {(inView: boolean) => void} callback
 */
export function watchVisibility(element, signal, callback) {
  if (signal.aborted) return;
  const watcher = watchers.get(signal) ?? startWatcher(signal);
  watcher.callbacks.set(element, [...(watcher.callbacks.get(element) ?? []), callback]);
  watcher.observer.observe(element);
}

/**
 * Calls back the first time that an element comes into view.
 * @param {Element} element
 * @param {AbortSignal} signal
 * @param {() => void} callback
 */
export function whenVisible(element, signal, callback) {
  let seen = false;
  watchVisibility(element, signal, (inView) => {
    if (!inView || seen) return;
    seen = true;
    callback();
  });
}

/** @typedef {{ observer: IntersectionObserver, callbacks: WeakMap<Element, ((inView: boolean) => void)[]> }} Watcher */
/** @type {WeakMap<AbortSignal, Watcher>} */
const watchers = new WeakMap();

/** @param {AbortSignal} signal */
function startWatcher(signal) {
  /** @type {Watcher["callbacks"]} */
  const callbacks = new WeakMap();
  const observer = new IntersectionObserver(
    (entries) => entries.forEach((entry) => callbacks.get(entry.target)?.forEach((call) => call(entry.isIntersecting))),
    /** @type {IntersectionObserverInit} */ ({ scrollMargin: "200px" }),
  );
  signal.addEventListener("abort", () => observer.disconnect());
  watchers.set(signal, { observer, callbacks });
  return { observer, callbacks };
}

/** Hands out signals, each of which aborts the one before. */
export class Latest {
  #controller = new AbortController();

  next() {
    this.#controller.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }
}

/**
 * Redraws, and if that removed the focused control, focuses the new one with the same `data-focus`.
 * @param {() => void} redraw
 */
export function keepingFocus(redraw) {
  const focused = document.activeElement;
  redraw();
  if (!(focused instanceof HTMLElement) || focused.isConnected || !focused.dataset.focus) return;
  const successor = document.querySelector(`[data-focus="${CSS.escape(focused.dataset.focus)}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}
