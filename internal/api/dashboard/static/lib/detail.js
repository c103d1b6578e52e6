// One memory in full: its words, links, source and versions, and the means to correct, forget and erase it.

import { post } from "./api.js";
import { toast } from "./dialog.js";
import { h } from "./dom.js";
import { askToCorrect, askWhatChanged, canChange } from "./editing.js";
import { askToErase } from "./erasure.js";
import { counted, date, moment, percent, spaced } from "./format.js";
import { Graph } from "./graph.js";
import { byline } from "./memory.js";
import { href } from "./place.js";
import { action, iconButton, meter, when } from "./widgets.js";

/** @import { Content } from "./dom.js" */
/** @import { Memory } from "./memory.js" */

/**
 * `open` shows another memory, or none for "". `changed` is told the id that this one now has, or "" if it is gone.
 * @typedef {{ open: (id: string) => unknown, changed: (id: string) => Promise<unknown> }} Host
 */

/**
 * @param {Memory} memory
 * @param {Host} host
 */
export function memoryDetail(memory, host) {
  return h(
    "article",
    { class: "detail" },
    h(
      "header",
      {},
      byline(memory),
      iconButton("close", "Close", () => host.open("")),
    ),
    h("p", { class: memory.content.length > 140 ? "words" : "words large", dir: "auto" }, memory.content),
    h("div", { class: "actions" }, changes(memory, host)),
    memory.links.length > 0 && connections(memory, host),
    memory.versions.length > 0 &&
      h("section", {}, h("h3", {}, "Earlier versions"), h("ol", { class: "versions" }, memory.versions.map(version))),
    h("section", {}, h("h3", {}, "Source and standing"), facts(memory)),
  );
}

/**
 * @param {Memory} memory
 * @param {Host} host
 */
function changes(memory, host) {
  /** @type {(verb: string, news: string, choice?: string) => () => Promise<void>} */
  const change = (verb, news, choice) => async () => {
    await post(`memories/${memory.id}/${verb}`, { choice });
    toast(news);
    await host.changed(memory.id);
  };
  return [
    canChange(memory) && h("button", { onclick: () => askWhatChanged(memory, host.changed) }, "This has changed"),
    h("button", { onclick: () => askToCorrect(memory, host.changed) }, "Correct"),
    memory.status === "active" &&
      (memory.is_pinned
        ? action("Unpin", change("profile", "No longer pinned to the profile.", "auto"))
        : action("Pin", change("profile", "Pinned to the profile.", "pin"), { title: "Keep it first in the profile" })),
    memory.status === "archived"
      ? action("Restore", change("restore", "Restored."))
      : action("Forget", change("forget", "Forgotten. Recall passes over it until you restore it.")),
    action(
      "Erase…",
      () => askToErase({ kind: "memory", name: memory.id, sources: memory.source_count }, () => host.changed("")),
      { class: "quiet danger" },
    ),
  ];
}

/**
 * @param {Memory} memory
 * @param {Host} host
 */
function connections(memory, host) {
  const shown = 6;
  const graph = new Graph({ label: "This memory's links", isFixed: true, choose: (id) => host.open(id) });
  graph.add({ ...memory, links: memory.links.slice(0, shown) });
  const more = memory.links.length > shown ? `Explore all ${memory.links.length}` : "Explore";
  return h("section", {}, h("h3", {}, "Connections", h("a", { href: href("graph", { id: memory.id }) }, more)), graph.node);
}

/** @param {Memory["versions"][number]} earlier */
function version(earlier) {
  return h(
    "li",
    {},
    h("p", { class: "words", dir: "auto" }, earlier.content),
    h(
      "div",
      { class: "byline" },
      h("span", {}, "Corrected ", when(earlier.revised_at)),
      earlier.reason && h("bdi", {}, earlier.reason),
    ),
  );
}

/** @param {Memory} memory */
function facts(memory) {
  /** @type {(name: string, share: number) => [string, Content]} */
  const level = (name, share) => [name, h("span", { class: "level" }, meter(name, share), percent(share))];
  const topic = memory.trail.at(-1);
  const from = date(memory.valid_from);

  /** @type {[string, Content][]} */
  const rows = [
    ["Source", memory.source === null ? "Not recorded" : fields(memory.source)],
    ["Thread", memory.thread],
    ["Topic", topic && h("a", { href: href("map", { topic: topic.id }) }, topic.label)],
    [
      "Names",
      memory.concepts.length > 0 &&
        memory.concepts.map((name) => h("a", { class: "badge good", href: href("graph", { name }) }, name)),
    ],
    ["Slot", memory.slot],
    ["True", memory.valid_until ? `From ${from} until ${date(memory.valid_until)}` : `Since ${from}`],
    ["History", h("a", { href: href("timeline", { q: memory.content.slice(0, 200) }) }, "The timeline of this matter")],
    [
      "Stored",
      `${moment(memory.created_at)}, and ${memory.use_count ? `used ${counted(memory.use_count, "time")}` : "not used yet"}`,
    ],
    level("Importance", memory.importance),
    level("Confidence", memory.confidence),
    level("Trust", memory.trust),
    ["Metadata", Object.keys(memory.metadata).length > 0 && fields(memory.metadata)],
    ["Id", h("code", {}, memory.id)],
  ];
  return h(
    "dl",
    { class: "facts" },
    rows.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
  );
}

/**
 * A JSON value, a field to a line.
 * @param {unknown} value
 */
function fields(value) {
  const text = (/** @type {unknown} */ part) => (typeof part === "string" ? part : JSON.stringify(part));
  if (value === null || typeof value !== "object" || Array.isArray(value)) return text(value);
  return Object.entries(value).map(([name, part]) =>
    h("div", {}, h("span", { class: "muted" }, `${spaced(name)}: `), text(part)),
  );
}
