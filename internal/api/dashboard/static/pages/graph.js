// The graph of memories, and of the people and things that they name. Choosing any brings in what it links to.

import { ApiError, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalised, spaced } from "../lib/format.js";
import { Graph } from "../lib/graph.js";
import { byline, followScope } from "../lib/memory.js";
import { href, place, record } from "../lib/place.js";
import { empty, heading, select } from "../lib/widgets.js";

/** @import { Card, Link, Memory } from "../lib/memory.js" */
/** @import { Visit } from "../lib/place.js" */
/** @typedef {Card & { scope: string, links: Link[] }} Subject a memory or a name, with its links */

const namePrefix = "name:";
const drawn = { memories: 6, names: 4 }; // of a name's links; the pane lists more

/** @type {(name: string) => Card} */
const nameCard = (name) => ({ id: namePrefix + name, type: "name", content: name, occurred_at: "" });

/** @param {Visit} visit */
export async function graphPage({ params, signal, kept }) {
  /** @type {string[]} */
  const names = await get("names", { scope: place().scope }, signal);
  const firstName = params.get("name") || names[0];
  const first = params.get("id") || (firstName && namePrefix + firstName);
  if (!first) {
    const advice =
      "People, places and projects show here once memories name them. You can also open a memory and explore from it.";
    const open = h("a", { class: "button", href: href("memories") }, "Memories");
    return h("div", { class: "page" }, heading("Graph", null), empty("graph", "Nobody is named yet", advice, open));
  }
  const graph = new Graph({ label: "The graph", choose, kept });
  const pane = h("aside", { class: "pane", "aria-label": "What is chosen" });
  const path = kept.chosen ?? [];
  let wanted = "";

  /** @param {string} id */
  async function choose(id) {
    wanted = id;
    const subject = await fetchSubject(id, signal);
    if (wanted !== id) return;
    const isName = subject.type === "name";
    record({ id: !isName && id, name: isName && subject.content });
    followScope(subject, signal);
    kept.chosen = [...new Set([...(kept.chosen ?? []), id])];
    graph.add(inPicture(subject));
    fill(pane, [isName ? aboutName(subject) : aboutMemory(subject), linkList(subject, choose)]).scrollTop = 0;
  }

  // The picture is drawn again in the order in which it grew, without what has gone since.
  const isGone = (/** @type {unknown} */ error) => error instanceof ApiError && error.code === "not_found";
  const earlier = path.map((id) => fetchSubject(id, signal).catch((error) => (isGone(error) ? null : Promise.reject(error))));
  for (const subject of await Promise.all(earlier)) {
    if (subject?.scope === place().scope) graph.add(inPicture(subject));
  }
  await choose(first);

  /** @type {[string, string][]} */
  const options = names.toSorted((a, b) => a.localeCompare(b)).map((name) => [name, name]);
  const start = (/** @type {string} */ name) => location.assign(href("graph", { name }));
  const picker =
    names.length > 0 && select([["", "People and things"], ...options], "", start, { id: "names", "aria-label": "Start from" });
  const lead = "Choose a memory or a name to follow its links. Drag to move, and scroll to zoom.";
  return h("div", { class: "explorer" }, heading("Graph", lead, picker), graph.node, pane);
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 * @returns {Promise<Subject>}
 */
async function fetchSubject(id, signal) {
  /** @type {(relation: string, is_outgoing: boolean) => (memory: Card) => Link} */
  const link = (relation, is_outgoing) => (memory) => ({ relation, is_outgoing, memory });
  if (!id.startsWith(namePrefix)) {
    /** @type {Memory} */
    const memory = await get(`memories/${encodeURIComponent(id)}`, {}, signal);
    return { ...memory, links: [...memory.concepts.map(nameCard).map(link("NAMES", true)), ...memory.links] };
  }
  const { scope } = place();
  /** @type {{ name: string, memories: Card[], beside: string[] }} */
  const { name, memories, beside } = await get("name", { scope, name: id.slice(namePrefix.length) }, signal);
  const links = [...beside.map(nameCard).map(link("BESIDE", true)), ...memories.map(link("NAMES", false))];
  return { ...nameCard(name), scope, links };
}

/** @param {Subject} subject */
function inPicture(subject) {
  if (subject.type !== "name") return subject;
  const of = (/** @type {string} */ relation) => subject.links.filter((link) => link.relation === relation);
  return { ...subject, links: [...of("NAMES").slice(0, drawn.memories), ...of("BESIDE").slice(0, drawn.names)] };
}

/** @param {Subject} name */
function aboutName({ content }) {
  return [
    h("h2", { dir: "auto" }, content),
    h("a", { class: "button", href: href("timeline", { q: content }) }, "Open its timeline"),
  ];
}

/** @param {Subject} memory */
function aboutMemory(memory) {
  return [
    byline(memory),
    h("p", { class: "words excerpt", dir: "auto" }, memory.content),
    h("a", { class: "button", href: href("memories", { id: memory.id }) }, "Open this memory"),
  ];
}

/**
 * @param {Subject} subject
 * @param {(id: string) => unknown} choose
 */
function linkList({ type, links }, choose) {
  const names = links.filter(({ memory }) => memory.type === "name");
  const chips = names.map(({ memory }) => h("button", { onclick: () => choose(memory.id) }, h("bdi", {}, memory.content)));
  const items = links
    .filter((link) => !names.includes(link))
    .map(({ relation, is_outgoing, memory }) => {
      const name = spaced(relation);
      const said = { SIMILAR: "Similar", THEN: is_outgoing ? "Next in its thread" : "Before it in its thread" }[relation];
      return h(
        "button",
        { class: "memory", onclick: () => choose(memory.id) },
        type === "name"
          ? byline(memory)
          : h("span", { class: "byline" }, said ?? capitalised(is_outgoing ? name : `${name} this`)),
        h("span", { class: "words", dir: "auto" }, memory.content),
      );
    });
  return [
    chips.length > 0 && h("h3", {}, type === "name" ? "Named beside it" : "People and things"),
    chips.length > 0 && h("div", { class: "actions chips" }, chips),
    h("h3", {}, type === "name" ? "Its latest memories" : "Links"),
    items.length > 0 ? h("div", { class: "memory-list flush" }, items) : h("p", { class: "muted" }, "None yet."),
  ];
}
