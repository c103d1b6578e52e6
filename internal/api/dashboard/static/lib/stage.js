// A surface for pictures, which pans and zooms by mouse, touch and keyboard. Things on it are HTML elements, so that
// their text wraps and the keyboard reaches them. The lines between them are SVG.

import { h, svg } from "./dom.js";
import { iconButton } from "./widgets.js";

/** @import { Kept } from "./place.js" */
/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { node: HTMLElement, at: Point }} Thing it belongs at x and y, and is drawn at `at` on its way there */

const smallest = 0.25;
const largest = 2;
const readable = 0.65;
const margin = 14;

export class Stage {
  lines = svg("svg", { class: "lines", "aria-hidden": "true" });
  layer = h("div", { class: "layer" });
  #world = h("div", { class: "world" }, this.lines, this.layer);
  #view = { x: 0, y: 0, scale: 1 };
  /** @type {Map<number, Point>} */
  #pointers = new Map();
  #dragged = 0;
  #frame = 0;
  /** @type {Thing[]} */
  #things = [];
  #kept;

  /**
   * A fixed stage only shows. `arrange` is called once things can be measured, and again when the stage's width changes.
   * @param {{ label: string, isFixed?: boolean, kept?: Kept, arrange: () => void }} options
   */
  constructor({ label, isFixed, kept = {}, arrange }) {
    this.#kept = kept;
    this.node = h("div", { class: isFixed ? "stage fixed" : "stage", role: "group", "aria-label": label }, this.#world);
    let width = 0;
    new ResizeObserver(() => {
      if (this.node.clientWidth && this.node.clientWidth !== width) arrange();
      width = this.node.clientWidth;
    }).observe(this.node);
    if (!isFixed) this.#listen();
  }

  /**
   * Glides things to where they belong, and has `drawLines` follow them.
   * @param {Thing[]} things
   * @param {() => void} drawLines
   */
  move(things, drawLines) {
    cancelAnimationFrame(this.#frame);
    const isInstant = this.#things.length === 0 || matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.#things = things;
    const starts = things.map((thing) => thing.at);
    const began = performance.now();
    const step = () => {
      const progress = isInstant ? 1 : 1 - (1 - Math.min(1, (performance.now() - began) / 400)) ** 3;
      things.forEach((thing, i) => {
        thing.at = { x: starts[i].x + (thing.x - starts[i].x) * progress, y: starts[i].y + (thing.y - starts[i].y) * progress };
        thing.node.style.translate = `calc(${thing.at.x}px - 50%) calc(${thing.at.y}px - 50%)`;
      });
      drawLines();
      if (progress < 1) this.#frame = requestAnimationFrame(step);
    };
    step();
  }

  /** Shows everything, however small that makes it. */
  fit() {
    this.#look(this.#things, Math.min(1.1, this.scaleToFit(this.#things)));
  }

  /**
   * Shows everything if that leaves it readable, and otherwise centres on some things.
   * @param {Thing[]} things
   */
  frame(things) {
    if (this.scaleToFit(this.#things) >= readable) this.fit();
    else this.#look(things, Math.max(readable, Math.min(0.9, this.scaleToFit(things))));
  }

  /** @param {Thing[]} things */
  scaleToFit(things) {
    const { width, height } = bounds(things);
    return Math.min((this.node.clientWidth - 2 * margin) / width, (this.node.clientHeight - 2 * margin) / height);
  }

  /**
   * @param {Thing[]} things
   * @param {number} scale
   */
  #look(things, scale) {
    const box = bounds(things);
    const centre = { x: box.x + box.width / 2, y: box.y + box.height / 2 };
    const { clientWidth, clientHeight } = this.node;
    const hasLooked = this.#world.style.transform !== "";
    const { view } = this.#kept;
    if (!hasLooked && view?.width === clientWidth) this.#setView(view.x, view.y, view.scale, false);
    else this.#setView(clientWidth / 2 - centre.x * scale, clientHeight / 2 - centre.y * scale, scale, hasLooked);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   * @param {boolean} glides
   */
  #setView(x, y, scale, glides) {
    this.#view = { x, y, scale };
    this.#kept.view = { x, y, scale, width: this.node.clientWidth };
    this.#world.classList.toggle("gliding", glides);
    this.#world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  #pan(right, down, glides = false) {
    this.#setView(this.#view.x + right, this.#view.y + down, this.#view.scale, glides);
  }

  /**
   * @param {number} factor
   * @param {Point} [around] a place in the window that stays still; by default the stage's centre
   */
  #zoom(factor, around) {
    const box = this.node.getBoundingClientRect();
    const still = around ? { x: around.x - box.x, y: around.y - box.y } : { x: box.width / 2, y: box.height / 2 };
    const { x, y, scale } = this.#view;
    const by = Math.min(largest, Math.max(Math.min(smallest, scale), scale * factor)) / scale;
    this.#setView(still.x - (still.x - x) * by, still.y - (still.y - y) * by, scale * by, !around);
  }

  #listen() {
    const { node } = this;
    node.tabIndex = 0;
    node.append(
      h(
        "div",
        { class: "zoom" },
        iconButton("plus", "Zoom in", () => this.#zoom(1.25)),
        iconButton("minus", "Zoom out", () => this.#zoom(0.8)),
        iconButton("fit", "Show everything", () => this.fit()),
      ),
    );
    node.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.0015)), event);
    });
    node.addEventListener("pointerdown", (event) => {
      if (event.isPrimary) this.#pointers.clear();
      this.#pointers.set(event.pointerId, event);
      this.#dragged = 0;
    });
    node.addEventListener("pointermove", (event) => this.#drag(event));
    node.addEventListener("pointerup", (event) => this.#pointers.delete(event.pointerId));
    node.addEventListener("keydown", (event) => this.#press(event));
    this.layer.addEventListener("focusin", ({ target }) => {
      if (target instanceof Element && target.matches(":focus-visible")) this.#bringIntoView(target);
    });
  }

  /** @param {PointerEvent} event */
  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before || event.buttons === 0) return;
    this.#pointers.set(event.pointerId, event);
    this.#dragged += distance(before, event);
    // Capturing the pointer keeps the end of a drag from being a click.
    if (this.#dragged > 6) this.node.setPointerCapture(event.pointerId);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) this.#zoom(distance(event, other) / Math.max(1, distance(before, other)), other);
    else this.#pan(event.x - before.x, event.y - before.y);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowLeft: () => this.#pan(80, 0, true),
      ArrowRight: () => this.#pan(-80, 0, true),
      ArrowUp: () => this.#pan(0, 80, true),
      ArrowDown: () => this.#pan(0, -80, true),
      "+": () => this.#zoom(1.25),
      "=": () => this.#zoom(1.25),
      "-": () => this.#zoom(0.8),
      0: () => this.fit(),
    };
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  }

  /** @param {Element} element */
  #bringIntoView(element) {
    const [inner, outer] = [element.getBoundingClientRect(), this.node.getBoundingClientRect()];
    this.#pan(
      Math.max(0, outer.left + margin - inner.left) + Math.min(0, outer.right - margin - inner.right),
      Math.max(0, outer.top + margin - inner.top) + Math.min(0, outer.bottom - margin - inner.bottom),
      true,
    );
  }
}

/** @type {(a: Point, b: Point) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @param {Thing[]} things */
function bounds(things) {
  const xs = things.flatMap(({ x, node }) => [x - node.offsetWidth / 2, x + node.offsetWidth / 2]);
  const ys = things.flatMap(({ y, node }) => [y - node.offsetHeight / 2, y + node.offsetHeight / 2]);
  const [left, top] = [Math.min(...xs), Math.min(...ys)];
  return new DOMRect(left, top, Math.max(...xs) - left, Math.max(...ys) - top);
}
