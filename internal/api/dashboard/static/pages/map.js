// The mind map: a scope's tree of topics, fetched a branch at a time as it is unfolded.

import { get } from "../lib/api.js";
import { toastFailure } from "../lib/dialog.js";
import { fill, h, set, svg } from "../lib/dom.js";
import { compact, counted } from "../lib/format.js";
import { poll } from "../lib/health.js";
import { memoryList } from "../lib/memory.js";
import { href, place, record, redraw } from "../lib/place.js";
import { Stage } from "../lib/stage.js";
import { empty, heading } from "../lib/widgets.js";

/** @import { Card } from "../lib/memory.js" */
/** @import { Kept, Visit } from "../lib/place.js" */
/** @import { Thing } from "../lib/stage.js" */

/**
 * @typedef {{ id: string, label: string, size: number, is_leaf: boolean, is_estimate?: boolean }} Summary
 * @typedef {Summary & { trail: { id: string, label: string }[], children: Summary[], memories: Card[] }} Topic
 * @typedef {Thing & { summary: Summary, hue: number, line: SVGPathElement, parent?: Branch, children: Branch[] }} Branch
 */

const rowHeight = 42;
const columnGap = 40;
const hues = 8;
const twigs = 4;
const openingTopics = 22;

/** @param {Visit} visit */
export async function mapPage({ params, signal, kept }) {
  /** @type {(id?: string) => Promise<Topic | null>} */
  const fetchTopic = (id) => get("topic", { scope: place().scope, id }, signal);
  const root = await fetchTopic();
  if (!root) {
    poll(5, async () => (await fetchTopic()) && redraw(), signal);
    const advice = "Topics form by themselves, moments after memories arrive. Add some, or pick another scope.";
    return h(
      "div",
      { class: "page" },
      heading("Mind map", null),
      empty("map", "No map yet", advice, h("a", { class: "button", href: href("memories") }, "Add a memory")),
    );
  }
  const map = new MindMap(root, async (id) => /** @type {Topic} */ (await fetchTopic(id)), kept);
  await (kept.chosen ? map.unfoldAgain(kept.chosen).catch(toastFailure) : map.unfoldOpening());
  const wanted = params.get("topic");
  if (wanted) await map.reveal(wanted).catch(toastFailure);
  return map.node;
}

class MindMap {
  #pane = h("aside", { class: "pane", "aria-label": "The chosen topic" });
  #sides = [1];
  #fetchTopic;
  #root;
  #chosen;
  #stage;
  #kept;

  /**
   * @param {Topic} root
   * @param {(id: string) => Promise<Topic>} fetchTopic
   * @param {Kept} kept
   */
  constructor(root, fetchTopic, kept) {
    this.#stage = new Stage({ label: "The mind map", kept, arrange: () => this.#chooseSides() });
    this.#kept = kept;
    this.#fetchTopic = fetchTopic;
    const { scope } = place();
    this.#root = this.#grow({ ...root, label: scope === "default" ? "Everything" : scope }, 0);
    this.#chosen = this.#root;
    this.#stage.layer.append(this.#root.node);
    this.#unfold(this.#root, root);
    this.#describe(root);
    const lead = "Choose a topic to unfold it. Drag to move, and scroll to zoom.";
    this.node = h("div", { class: "explorer" }, heading("Mind map", lead), this.#stage.node, this.#pane);
  }

  /** A map with few branches opens with them unfolded. */
  async unfoldOpening() {
    const branches = this.#root.children;
    if (branches.length > 5 || this.#root.summary.is_leaf || innerWidth < 900) return;
    const topics = await Promise.all(branches.map((branch) => this.#fetchTopic(branch.summary.id)));
    topics.forEach((topic, i) => {
      if (descend(this.#root).length + topic.children.length <= openingTopics) this.#unfold(branches[i], topic);
    });
  }

  /** @param {string[]} ids of the topics that were unfolded, each after its parent */
  async unfoldAgain(ids) {
    for (const id of ids) {
      const branch = descend(this.#root).find(({ summary }) => summary.id === id);
      if (branch?.parent) this.#unfold(branch, await this.#fetchTopic(id));
    }
  }

  /**
   * Unfolds the way to a topic, and chooses it.
   * @param {string} id
   */
  async reveal(id) {
    const { trail } = await this.#fetchTopic(id);
    for (const topic of await Promise.all(trail.map((step) => this.#fetchTopic(step.id)))) {
      this.#chosen = descend(this.#root).find((branch) => branch.summary.id === topic.id) ?? this.#chosen;
      // One that the user had folded again stays so.
      if (topic.id !== id || !this.#kept.chosen) this.#unfold(this.#chosen, topic);
      this.#describe(topic);
    }
  }

  /**
   * A first press chooses a topic and unfolds it, and a second folds it again.
   * @param {Branch} branch
   */
  async #press(branch) {
    const folds = branch === this.#chosen && branch.parent && branch.children.length > 0;
    this.#chosen = branch;
    const topic = await this.#fetchTopic(branch.summary.id);
    if (this.#chosen !== branch) return;
    if (folds) this.#fold(branch);
    else this.#unfold(branch, topic);
    record({ topic: branch.parent && topic.id });
    this.#describe(topic);
    this.#arrange();
  }

  /**
   * @param {Summary} summary
   * @param {number} hue
   * @param {Branch} [parent]
   */
  #grow(summary, hue, parent) {
    const node = h(
      "button",
      {
        class: parent ? "topic" : "topic root",
        "data-hue": hue,
        "aria-expanded": "false",
        title: summary.label,
      },
      h("bdi", {}, summary.label),
      h("small", {}, (summary.is_estimate ? "≈ " : "") + compact(summary.size)),
    );
    const width = 1.25 + 5 * Math.sqrt(summary.size / (parent ? this.#root.summary.size : 1));
    const line = svg("path", { class: "bough", "data-hue": hue, "stroke-width": width });
    /** @type {Branch} */
    const branch = { summary, hue, node, line, parent, children: [], x: 0, y: 0, at: parent?.at ?? { x: 0, y: 0 } };
    node.addEventListener("click", () => this.#press(branch));
    return branch;
  }

  /**
   * @param {Branch} branch
   * @param {Topic} topic
   */
  #unfold(branch, topic) {
    if (branch.children.length > 0) return;
    branch.children = topic.is_leaf
      ? topic.memories.slice(0, twigs).map((memory) => twig(memory, branch))
      : topic.children.map((child, i) => this.#grow(child, branch.parent ? branch.hue : i % hues, branch));
    // In the tree's own order, which is then the order of the Tab key.
    branch.node.after(...branch.children.map((child) => child.node));
    this.#stage.lines.append(...branch.children.map((child) => child.line));
    branch.node.ariaExpanded = "true";
  }

  /** @param {Branch} branch */
  #fold(branch) {
    for (const { node, line } of branch.children.flatMap(descend)) {
      node.remove();
      line.remove();
    }
    branch.children = [];
    branch.node.ariaExpanded = "false";
  }

  /** @param {Topic} topic */
  #describe(topic) {
    const sample = topic.is_leaf ? "" : ` in ${counted(topic.children.length, "topic")}. Here is a typical one from each.`;
    fill(this.#pane, [
      topic.trail.length > 2 &&
        h(
          "p",
          { class: "note" },
          topic.trail.slice(1, -1).map((step) => `${step.label} › `),
        ),
      h("h2", { dir: "auto" }, this.#chosen.summary.label),
      h("p", { class: "muted" }, (topic.is_estimate ? "About " : "") + counted(topic.size, "memory", "memories") + sample),
      memoryList(topic.memories, "flush"),
    ]).scrollTop = 0;
  }

  /** The root's branches go to its two sides by turns, or all to its right if that shows more. */
  #chooseSides() {
    const [oneSided, twoSided] = [[1], [1, -1]].map((sides) => {
      layOut(this.#root, sides);
      return this.#stage.scaleToFit(descend(this.#root));
    });
    this.#sides = this.node.clientWidth >= 700 && twoSided >= Math.min(0.9, oneSided) ? [1, -1] : [1];
    this.#arrange();
  }

  #arrange() {
    const root = this.#root;
    layOut(root, this.#sides);
    const branches = descend(root);
    this.#kept.chosen = branches.filter(({ children }) => children.length > 0).map(({ summary }) => summary.id);
    for (const branch of branches) branch.node.ariaCurrent = branch === this.#chosen ? "true" : null;
    this.#stage.move(branches, () => branches.forEach(drawBough));
    this.#stage.frame([this.#chosen, ...this.#chosen.children]);
  }
}

/**
 * One of a leaf's typical memories, at the tip of the map.
 * @param {Card} memory
 * @param {Branch} leaf
 * @returns {Branch}
 */
function twig({ id, content }, leaf) {
  const node = h(
    "a",
    { class: "twig", href: href("memories", { id }), title: content, dir: "auto", draggable: "false" },
    content,
  );
  const line = svg("path", { class: "bough", "data-hue": leaf.hue });
  const summary = { id, label: content, size: 1, is_leaf: true };
  return { summary, hue: leaf.hue, node, line, parent: leaf, children: [], x: 0, y: 0, at: leaf.at };
}

/**
 * @param {Branch} root
 * @param {number[]} sides
 */
function layOut(root, sides) {
  sides.forEach((direction, side) => {
    const branches = root.children.filter((_, i) => i % sides.length === side);
    spread(root, branches, direction);
  });
}

/** @type {(branch: Branch) => Branch[]} */
const descend = (branch) => [branch, ...branch.children.flatMap(descend)];

/** @type {(branches: Branch[]) => number} */
const heightOf = (branches) =>
  branches.reduce((height, { children }) => height + (children.length > 0 ? heightOf(children) + rowHeight / 3 : rowHeight), 0);

/**
 * Stacks branches beside their parent, each in a band as high as all that has been unfolded from it.
 * @param {Branch} parent
 * @param {Branch[]} branches
 * @param {number} direction 1 for the right, -1 for the left
 */
function spread(parent, branches, direction) {
  const gap = columnGap + Math.min(40, heightOf(branches) / 16);
  let top = parent.y - heightOf(branches) / 2;
  for (const branch of branches) {
    const height = heightOf([branch]);
    branch.x = parent.x + direction * (parent.node.offsetWidth / 2 + gap + branch.node.offsetWidth / 2);
    branch.y = top + height / 2;
    top += height;
    spread(branch, branch.children, direction);
  }
}

/** @param {Branch} branch */
function drawBough({ parent, line, node, at, x }) {
  if (!parent) return;
  const direction = Math.sign(x - parent.x);
  const from = parent.at.x + direction * (parent.node.offsetWidth / 2 - 2);
  const to = at.x - (direction * node.offsetWidth) / 2;
  const bend = (from + to) / 2;
  set(line, { d: `M${from} ${parent.at.y}C${bend} ${parent.at.y} ${bend} ${at.y} ${to} ${at.y}` });
}
