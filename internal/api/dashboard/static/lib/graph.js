// Memories, names and the links between them, as a picture that grows as it is explored. A memory stays where it was first
// put, so that the picture remains familiar.

import { h, set, svg } from "./dom.js";
import { spaced } from "./format.js";
import { typeNames } from "./memory.js";
import { Stage } from "./stage.js";

/** @import { Card, Link } from "./memory.js" */
/** @import { Kept } from "./place.js" */
/** @import { Point, Thing } from "./stage.js" */
/** @typedef {{ from: Thing, to: Thing, line: SVGPathElement, head: SVGPathElement, label: SVGTextElement }} Edge */

// The room that a memory takes, with the gap around it, and the ellipse on which its links are first tried.
const room = { width: 186, height: 104 };
const landscape = { width: 250, height: 150, firstAngle: (-Math.PI * 2) / 3 };
const portrait = { width: 130, height: 250, firstAngle: -Math.PI / 2 };

export class Graph {
  /** @type {Map<string, Thing>} */
  #things = new Map();
  /** @type {Map<string, Edge>} */
  #edges = new Map();
  /** @type {Thing[]} */
  #focus = [];
  #orbit = innerWidth < 600 ? portrait : landscape;
  #stage;
  #options;

  /** @param {{ label: string, isFixed?: boolean, kept?: Kept, choose: (id: string) => unknown }} options */
  constructor(options) {
    this.#options = options;
    this.#stage = new Stage({ ...options, arrange: () => this.#draw() });
    this.node = this.#stage.node;
  }

  /**
   * Adds a memory and what it links to, and makes it the chosen one.
   * @param {Card & { links: Link[] }} memory
   */
  add(memory) {
    const centre = this.#things.get(memory.id) ?? this.#addThing(memory, { x: 0, y: 0 }, { x: 0, y: 0 });
    const newcomers = new Set(memory.links.map((link) => link.memory.id).filter((id) => !this.#things.has(id))).size;
    const isFirst = this.#things.size === 1;
    // The first memory's links go all round it. Later ones fan out, away from the first.
    const [first, between] = isFirst
      ? [this.#orbit.firstAngle, (Math.PI * 2) / Math.max(2, newcomers)]
      : [Math.atan2(centre.y, centre.x) - ((newcomers - 1) * 0.8) / 2, 0.8];

    let placed = 0;
    this.#focus = [centre];
    for (const link of memory.links) {
      const other =
        this.#things.get(link.memory.id) ??
        this.#addThing(link.memory, this.#freePlace(centre, first + between * placed++), centre);
      this.#focus.push(other);
      const [from, to] = link.is_outgoing ? [centre, other] : [other, centre];
      this.#addEdge([memory.id, link.memory.id].sort().join(), link.relation, from, to);
    }
    for (const thing of this.#things.values()) {
      thing.node.ariaCurrent = thing === centre ? "true" : null;
      thing.node.classList.toggle("far", !this.#focus.includes(thing));
    }
    for (const { from, to, line } of this.#edges.values()) {
      line.parentElement?.classList.toggle("far", from !== centre && to !== centre);
    }
    if (this.node.isConnected) this.#draw();
  }

  /**
   * The nearest spot, in about the given direction, that no memory takes.
   * @param {Point} centre
   * @param {number} angle
   */
  #freePlace(centre, angle) {
    const taken = [...this.#things.values()];
    for (let reach = 1; ; reach += 0.25) {
      for (const turn of [0, 0.2, -0.2, 0.4, -0.4, 0.6, -0.6]) {
        const x = centre.x + Math.cos(angle + turn) * this.#orbit.width * reach;
        const y = centre.y + Math.sin(angle + turn) * this.#orbit.height * reach;
        if (taken.every((thing) => Math.abs(thing.x - x) >= room.width || Math.abs(thing.y - y) >= room.height)) return { x, y };
      }
    }
  }

  /**
   * @param {Card} memory
   * @param {Point} place
   * @param {Point} origin where it appears
   */
  #addThing(memory, place, origin) {
    const node = h(
      "button",
      {
        class: `thought ${memory.status ?? memory.type}`,
        "data-hue": memory.type,
        title: `${typeNames[memory.type] ?? "Name"}: ${memory.content.slice(0, 400)}`,
        onclick: () => this.#options.choose(memory.id),
      },
      h("span", { dir: "auto" }, memory.content.slice(0, 200)),
    );
    const thing = { ...place, node, at: { x: origin.x, y: origin.y } };
    this.#things.set(memory.id, thing);
    this.#stage.layer.append(node);
    return thing;
  }

  /**
   * Two memories share one line, which names each of their edges.
   * @param {string} pair
   * @param {string} relation
   * @param {Thing} from
   * @param {Thing} to
   */
  #addEdge(pair, relation, from, to) {
    const isEdge = !["SIMILAR", "THEN", "NAMES", "BESIDE"].includes(relation);
    const name = spaced(relation);
    const known = this.#edges.get(pair);
    if (known) {
      if (isEdge && !known.label.textContent.includes(name))
        known.label.append(known.from === from ? `, ${name}` : `, ${name} (reversed)`);
      return;
    }
    const edge = { from, to, line: svg("path"), head: svg("path", { class: "head" }), label: svg("text", {}, name) };
    this.#edges.set(pair, edge);
    this.#stage.lines.append(svg("g", { class: isEdge ? "edge" : `edge ${name}` }, edge.line, edge.head, edge.label));
    to.node.ariaDescription ??= `${name}, from ${from.node.textContent}`;
  }

  #draw() {
    this.#stage.move([...this.#things.values()], () => this.#edges.forEach(drawEdge));
    if (this.#options.isFixed) this.#stage.fit();
    else this.#stage.frame(this.#focus);
  }
}

/** @param {Edge} edge */
function drawEdge({ from, to, line, head, label }) {
  const [start, end] = [border(from, to.at), border(to, from.at)];
  const degrees = (Math.atan2(end.y - start.y, end.x - start.x) * 180) / Math.PI;
  set(line, { d: `M${start.x} ${start.y}L${end.x} ${end.y}` });
  set(head, { d: "M0 0l-8 -4v8z", transform: `translate(${end.x} ${end.y}) rotate(${degrees})` });
  const isLevel = Math.abs(end.y - start.y) < 16;
  set(label, { x: (start.x + end.x) / 2, y: (start.y + end.y) / 2 - (isLevel ? 11 : 0) });
}

/**
 * Where a line from a thing's centre leaves it.
 * @param {Thing} thing
 * @param {Point} towards
 */
function border({ at, node }, towards) {
  const [dx, dy] = [towards.x - at.x, towards.y - at.y];
  const share = Math.min(1, (node.offsetWidth / 2 + 4) / Math.abs(dx), (node.offsetHeight / 2 + 4) / Math.abs(dy));
  return { x: at.x + dx * share, y: at.y + dy * share };
}
