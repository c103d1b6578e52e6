// Erasing a memory, a document or a conversation: the dialog that shows what will go, and the news of what went.

import { post } from "./api.js";
import { ask, toast, toastFailure } from "./dialog.js";
import { h, slot } from "./dom.js";
import { capitalised, counted } from "./format.js";
import { place } from "./place.js";

/**
 * @typedef {{ kind: string, why: string, status?: string, text?: string }} Item
 * @typedef {{ digest: string, counts: Record<string, number>, goes: Item[], goes_left_out: number,
 *   stays: Item[], stays_left_out: number }} Erasure
 */

/** @type {Record<string, string>} */
const whyItGoes = {
  asked: "what you chose",
  source: "a source",
  derived: "came from it",
  linked: "quotes or answers it",
  repeats: "the agent repeated it",
};

/** @type {Record<string, string>} */
const whyItStays = { source: "a source", copy: "a copy", derived: "has another source", similar: "similar" };

/** @type {Record<string, string>} */
const statuses = { archived: "forgotten memory", working: "working memory" };

/** @type {[key: string, one: string, many?: string][]} */
const units = [
  ["documents", "document"],
  ["memories", "memory", "memories"],
  ["versions", "earlier version"],
  ["messages", "message"],
  ["beats", "beat's log", "beats' logs"],
  ["reminders", "reminder"],
  ["outbox", "outbox message"],
  ["notes", "note"],
];

/**
 * @param {{ kind: "memory" | "document" | "thread", name: string, sources?: number }} target a memory's name is its id
 * @param {() => unknown} erased
 */
export async function askToErase({ kind, name, sources = 0 }, erased) {
  const { scope } = place();
  const request = () => ({ kind, name, scope, with_sources: kind === "memory" && withSources.checked });
  const withSources = h("input", { type: "checkbox", checked: true });
  const preview = slot(lists, { "aria-live": "polite" });
  // Of what is on show. The server refuses to erase anything else, whatever has been clicked or stored since.
  let digest = "";
  const refresh = async () => {
    const chosen = withSources.checked;
    /** @type {Erasure} */
    const erasure = await post("erasure/preview", request());
    if (chosen !== withSources.checked) return;
    digest = erasure.digest;
    preview.show(erasure);
  };
  const confirm = async () => {
    try {
      /** @type {Erasure} */
      const done = await post("erasure", { ...request(), expect: digest });
      const hasCopy = done.stays.some((item) => item.why === "copy");
      toast(`Erased ${total(done)}.${hasCopy ? " A copy is still stored." : ""}`);
      erased();
    } catch (error) {
      await refresh();
      throw error;
    }
  };
  withSources.addEventListener("change", () => refresh().catch(toastFailure));
  const asked = location.href;
  await refresh();
  if (location.href !== asked) return;
  ask(
    { title: `Erase this ${kind === "thread" ? "conversation" : kind} for good?`, verb: "Erase", isDestructive: true, confirm },
    h(
      "p",
      {},
      "This cannot be undone.",
      { memory: " If in doubt, forget it instead.", document: " The file itself is not touched.", thread: "" }[kind],
    ),
    sources > 0 &&
      h("label", { class: "choice" }, withSources, `Also erase the ${counted(sources, "source")} that it was learned from`),
    preview.node,
  );
}

/** @param {Erasure} erasure */
function total({ counts }) {
  return new Intl.ListFormat("en-GB").format(
    units.flatMap(([key, one, many]) => (counts[key] ? [counted(counts[key], one, many)] : [])),
  );
}

/** @param {Erasure} erasure */
function lists(erasure) {
  return [
    list("goes", `This erases ${total(erasure)}`, erasure.goes, erasure.goes_left_out, whyItGoes),
    erasure.stays.length > 0 && list("stays", "These stay", erasure.stays, erasure.stays_left_out, whyItStays),
  ];
}

/** @type {(name: string, title: string, items: Item[], leftOut: number, reasons: Record<string, string>) => HTMLElement} */
const list = (name, title, items, leftOut, reasons) =>
  h(
    "section",
    { class: `erasure ${name}` },
    h("h3", {}, title),
    h(
      "ol",
      { class: "versions", tabindex: 0, "aria-label": title },
      items.map((item) =>
        h(
          "li",
          {},
          h("p", { class: "words", dir: "auto" }, item.text),
          h("div", { class: "byline" }, `${capitalised(statuses[item.status ?? ""] ?? item.kind)}: ${reasons[item.why]}`),
        ),
      ),
      leftOut > 0 && h("li", { class: "muted" }, `and ${leftOut.toLocaleString("en")} more`),
    ),
  );
