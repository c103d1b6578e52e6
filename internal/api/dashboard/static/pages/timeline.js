// The timeline of a matter or a name, where a change that Hexis has guessed can be confirmed or rejected.

import { get, post } from "../lib/api.js";
import { toast } from "../lib/dialog.js";
import { h, slot } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { href, place } from "../lib/place.js";
import { action, badge, empty, heading, notice } from "../lib/widgets.js";

/** @import { Problem } from "../lib/api.js" */
/** @import { Card } from "../lib/memory.js" */
/** @import { Params, Visit } from "../lib/place.js" */

/**
 * @typedef {{ id: string, content: string, speaker?: string, cite: string | null, occurred_at: string, happened?: string,
 *   status: "current" | "outdated" | "superseded", successor: (Card & { is_confirmed: boolean }) | null }} Entry
 * @typedef {{ memories: Entry[], is_cut: boolean, warnings: Problem[] | null }} Timeline
 * @typedef {(route: string, body: Params, news: string) => Promise<unknown>} Decide
 */

/** @param {Visit} visit */
export async function timelinePage({ params, signal }) {
  const { scope } = place();
  const matter = params.get("q")?.trim() ?? "";
  const input = h("input", {
    id: "matter",
    type: "search",
    value: matter,
    autocomplete: "off",
    "aria-label": "A matter or a name",
  });
  input.placeholder = "A name, or a matter such as “where I live”";
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.assign(href("timeline", { q: input.value.trim() }));
  };

  /** @type {Decide} */
  const decide = (route, body, news) =>
    post(route, body)
      .then(() => toast(news))
      .finally(refresh);
  const line = slot((/** @type {Timeline} */ timeline) => entries(timeline, decide), { class: "stacked" });
  const refresh = async () => line.show(await post("timeline", { scope, query: matter }, signal));
  const content = matter ? await refresh().then(() => line.node) : suggestions(await get("names", { scope }, signal));

  return h(
    "div",
    { class: "page narrow" },
    heading("Timeline", "What was said of one matter or name, oldest first, with what no longer holds."),
    h("form", { class: "search", role: "search", onsubmit }, icon("search"), input),
    content,
  );
}

/** @param {string[]} names */
function suggestions(names) {
  const links = ["where I live", "my job", ...names.slice(0, 12)].map((q) =>
    h("a", { class: "button", href: href("timeline", { q }) }, h("bdi", {}, q)),
  );
  return empty(
    "timeline",
    "Follow something through time",
    "Type it above, or try one of these.",
    h("div", { class: "actions" }, links),
  );
}

/**
 * @param {Timeline} timeline
 * @param {Decide} decide
 */
function entries({ memories, is_cut, warnings }, decide) {
  const items = memories.map((entry) => entryItem(entry, decide));
  return [
    warnings?.map((warning) => notice(warning)),
    is_cut &&
      h("p", { class: "note" }, `These are the latest ${memories.length}. Find earlier ones in Memories, by their dates.`),
    items.length > 0
      ? h("div", { class: "card" }, h("div", { class: "timeline" }, items))
      : empty("search", "Nothing was said of that", "Try other words, or pick another scope."),
  ];
}

/**
 * @param {Entry} entry
 * @param {Decide} decide
 */
function entryItem({ id, content, speaker, cite, occurred_at, happened, status, successor }, decide) {
  const isGuess = status === "outdated" && successor && !successor.is_confirmed;
  const mark = {
    current: null,
    superseded: badge("No longer true"),
    outdated: isGuess ? badge("May be outdated", "warning") : badge(successor ? "Partly replaced" : "Said again later"),
  }[status];
  const confirm = () => decide(`memories/${id}/supersede`, { by: successor?.id }, "Confirmed.");
  const reject = () => decide(`memories/${id}/unsupersede`, {}, "Kept as still true.");
  return h(
    "article",
    { class: `beat ${status} ${isGuess ? "warning" : ""} ${status === "current" ? "good" : ""}` },
    h(
      "div",
      { class: "byline" },
      h("b", {}, date(occurred_at)),
      speaker && h("bdi", {}, speaker),
      cite && h("bdi", {}, cite),
      happened && h("span", {}, `Tells of ${happened}`),
      mark,
    ),
    h("a", { class: "words saying", dir: "auto", href: href("memories", { id }) }, content),
    isGuess &&
      h(
        "div",
        { class: "guess" },
        h("p", {}, "Did this replace it? ", h("q", { dir: "auto" }, successor.content)),
        h(
          "div",
          { class: "actions" },
          successor.status === "active" && action("Yes, it changed", confirm),
          action("No, still true", reject),
        ),
      ),
    !isGuess &&
      (status === "superseded" ? !cite : successor) &&
      h("div", { class: "actions" }, action("It is still true", reject, { class: "quiet undo" })),
  );
}
