// A memory as lists show it, and the shapes in which hexisd sends one.

import { toast } from "./dialog.js";
import { h } from "./dom.js";
import { percent } from "./format.js";
import { href, moveToScope, place } from "./place.js";
import { badge, when } from "./widgets.js";

/** @import { Attributes } from "./dom.js" */

/**
 * @typedef {object} Why
 * @property {Record<string, number>} [shares]
 * @property {number} [statement]
 * @property {number} [replacement]
 * @property {number} [deep]
 * @property {string[]} [replaced_by] the later memories that may make it out of date
 */

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} type
 * @property {string} content
 * @property {string} occurred_at
 * @property {string | null} [speaker]
 * @property {string | null} [cite] the file and heading of a passage
 * @property {"active" | "superseded" | "archived"} [status]
 * @property {number | null} [score] how well it answered a query
 * @property {Why | null} [why]
 * @property {boolean} [is_quoted] a reply has much of its wording
 * @property {boolean} [is_corrected] its words are those that a model was shown, and it has others now
 */

/** @typedef {{ relation: string, is_outgoing: boolean, memory: Card }} Link */

/**
 * @typedef {object} Particulars
 * @property {string} scope
 * @property {number} version
 * @property {boolean} is_pinned to the profile
 * @property {string | null} thread
 * @property {string | null} slot
 * @property {unknown} source
 * @property {object} metadata
 * @property {number} importance
 * @property {number} confidence
 * @property {number} trust
 * @property {number} use_count
 * @property {string} valid_from
 * @property {string | null} valid_until
 * @property {string} created_at
 * @property {Link[]} links
 * @property {{ id: string, label: string }[]} trail its topics, from the root
 * @property {string[]} concepts
 * @property {number} source_count of the turns and passages that it was learned from
 * @property {{ content: string, reason: string | null, revised_at: string }[]} versions
 */

/** @typedef {Card & Particulars} Memory */

/** @type {Record<string, string>} */
export const typeNames = {
  episodic: "Event",
  semantic: "Fact",
  procedural: "How-to",
  strategic: "Pattern",
  worldview: "Belief",
  goal: "Goal",
};

/**
 * For counts and filters. A document's passages have the same type as facts.
 * @type {Record<string, string>}
 */
export const typePlurals = {
  ...Object.fromEntries(Object.entries(typeNames).map(([type, name]) => [type, `${name}s`])),
  semantic: "Facts, passages",
};

/** @type {Record<string, [name: string, meaning: string]>} */
const signals = {
  vector: ["meaning", "It means something close to the query"],
  keyword: ["words", "It has the query's words"],
  date: ["date", "It is near a date that the query names"],
  context: ["context", "The turns around it match"],
  episode: ["episode", "Something in the same episode matches"],
  graph: ["edges", "An edge joins it to a match"],
  neighborhood: ["neighbours", "Its nearest memories match"],
  matter: ["matter", "It is on the matter that the query asks about, such as home or work"],
  name: ["name", "It shares a name with a match"],
  history: ["history", "It is an earlier or later value of a match"],
};

/**
 * What Hexis guesses that the memory states, and what a deep search made of it, where these moved its score.
 * @param {Why} why
 */
function factors({ statement = 1, replacement = 1, deep = 1 }) {
  /** @type {[name: string, factor: number][]} */
  const all = [
    ["a wish, a plan or someone else's fact", statement],
    [replacement > 1 ? "may replace a match" : "may be outdated", replacement],
    ["deep", deep],
  ];
  return all
    .filter(([, factor]) => Math.abs(factor - 1) >= 0.005)
    .map(([name, factor]) => h("span", { title: "A guess, which multiplied the score" }, `${name} ×${factor.toFixed(2)}`));
}

/** @param {Card} memory */
export function byline(memory) {
  return h(
    "div",
    { class: "byline" },
    h(
      "span",
      { class: "key", "data-hue": memory.type },
      memory.cite && memory.type === "semantic" ? "Passage" : typeNames[memory.type],
    ),
    memory.cite && h("bdi", { class: "cite" }, memory.cite),
    memory.speaker && h("bdi", {}, memory.speaker),
    when(memory.occurred_at),
    memory.status === "superseded" && badge("No longer true"),
    memory.status !== "superseded" && memory.why?.replaced_by && badge("May be outdated", "warning"),
    memory.status === "archived" && badge("Forgotten", "warning"),
    memory.is_quoted && badge("Quoted", "good"),
    memory.is_corrected && badge("Corrected since", "warning"),
  );
}

/**
 * The bar's length is the score, and its parts are the signals' shares of it.
 * @param {number} score
 * @param {Why} why
 */
function scoreBar(score, why) {
  const parts = Object.entries(why.shares ?? {})
    .filter(([, share]) => share >= 0.005)
    .sort(([, a], [, b]) => b - a);
  return h(
    "div",
    { class: "score" },
    h("b", { title: "The score, from 0 to 1" }, score.toFixed(2)),
    h(
      "span",
      { class: "stack" },
      parts.map(([signal, share]) => h("i", { "data-hue": signal, "--share": share * score })),
    ),
    h(
      "span",
      { class: "shares" },
      parts.map(([signal, share]) => {
        const [name, title] = signals[signal] ?? [signal];
        return h("span", { class: "key", "data-hue": signal, title }, `${name} ${percent(share)}`);
      }),
      factors(why),
    ),
  );
}

/**
 * A passage's words, less the heading that its byline has already given.
 * @param {Card} memory
 */
function withoutHeading({ content, cite }) {
  const [, heading, rest] = content.match(/^#+ (.+)\n+([\s\S]+)/) ?? [];
  return heading && cite?.endsWith(heading) ? rest : content;
}

/**
 * @param {Card} memory
 * @param {Attributes} attributes
 */
export function memoryItem(memory, attributes = {}) {
  return h(
    "a",
    { class: "memory", href: href("memories", { id: memory.id }), "data-id": memory.id, ...attributes },
    byline(memory),
    h("p", { class: "words", dir: "auto" }, withoutHeading(memory)),
    typeof memory.score === "number" && scoreBar(memory.score, memory.why ?? {}),
  );
}

/** @type {(memories: Card[], look?: string) => HTMLElement} */
export const memoryList = (memories, look = "") =>
  h(
    "div",
    { class: `memory-list ${look}` },
    memories.map((memory) => memoryItem(memory)),
  );

/**
 * A memory is never shown under another scope's name. If the address names one, the page is opened again in the
 * memory's own scope, and this visit ends.
 * @param {{ scope: string }} memory
 * @param {AbortSignal} signal
 */
export function followScope({ scope }, signal) {
  if (!signal.aborted && scope !== place().scope) {
    toast(["That memory is in the scope ", h("bdi", {}, scope), ", which is now on show."]);
    moveToScope(scope);
  }
  signal.throwIfAborted();
}
