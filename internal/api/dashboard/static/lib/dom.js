// Building elements. A string always becomes a text node: nothing in the dashboard parses markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Content */

/**
 * A function is a listener, named "on" and its event. A name that begins "--" is a custom property of the style.
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>} Attributes
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(set(document.createElement(tag), attributes), content);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes = {}, ...content) {
  return fill(set(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), content);
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * Replaces what an element holds.
 * @template {Element} E
 * @param {E} element
 * @param {Content[]} content
 */
export function fill(element, content) {
  element.replaceChildren(...content.flat(2).flatMap((leaf) => (leaf ? [leaf] : [])));
  return element;
}

/**
 * A part of a page that is replaced only when it would look different, so that polling disturbs neither focus nor selection.
 * @template Data
 * @param {(data: Data) => Content} draw
 * @param {Attributes} attributes
 */
export function slot(draw, attributes = {}) {
  const node = h("div", attributes);
  let shown = h("div");
  /** @param {Data} data */
  function show(data) {
    const wanted = h("div", {}, draw(data));
    if (wanted.isEqualNode(shown)) return;
    // Compared as it was drawn, and not as the user has since opened or extended it.
    shown = /** @type {HTMLDivElement} */ (wanted.cloneNode(true));
    const focused = node.contains(document.activeElement) && document.activeElement?.id;
    node.replaceChildren(...wanted.childNodes);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  return { node, show };
}

/**
 * Has the browser ask before it closes or reloads the window, until some work that this would end is over.
 * @template Result
 * @param {Promise<Result>} work
 */
export function holdWindow(work) {
  const object = (/** @type {Event} */ event) => event.preventDefault();
  addEventListener("beforeunload", object);
  return work.finally(() => removeEventListener("beforeunload", object));
}

/**
 * Repeats work while the tab is visible, until the signal aborts. Runs never overlap.
 * @param {number} seconds
 * @param {() => Promise<unknown>} work
 * @param {AbortSignal} [signal]
 */
export function every(seconds, work, signal) {
  setTimeout(async () => {
    if (signal?.aborted) return;
    try {
      if (!document.hidden) await work();
    } finally {
      every(seconds, work, signal);
    }
  }, seconds * 1000);
}
