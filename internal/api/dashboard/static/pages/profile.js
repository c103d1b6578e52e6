// The profile: what lasts about a scope's user, which every prompt is given. The user can overrule the guess.

import { get, post } from "../lib/api.js";
import { h, slot } from "../lib/dom.js";
import { href, place } from "../lib/place.js";
import { action, badge, card, empty, heading, when } from "../lib/widgets.js";

/** @import { Content } from "../lib/dom.js" */
/** @import { Card } from "../lib/memory.js" */
/** @import { Visit } from "../lib/place.js" */

/**
 * @typedef {{ memory_id: string, kind: string, content: string, occurred_at: string, is_pinned: boolean, replaced_by: string[] }} Entry
 * @typedef {{ entries: Entry[], choices: (Card & { is_pinned: boolean })[] }} Profile
 * @typedef {(id: string, label: string, choice: "pin" | "drop" | "auto") => HTMLElement} ChoiceButton
 */

const titles = new Map([
  ["pinned", "Pinned"],
  ["constraint", "Constraints"],
  ["instruction", "Instructions"],
  ["fact", "Facts"],
  ["preference", "Preferences"],
]);

/** @param {Visit} visit */
export async function profilePage({ signal }) {
  /** @type {ChoiceButton} */
  const button = (id, label, choice) =>
    action(label, () => post(`memories/${id}/profile`, { choice }).finally(refresh), {
      id: `${choice === "drop" ? "drop" : "pin"}-${id}`,
      class: "quiet",
    });
  const groups = slot((/** @type {Profile} */ profile) => cards(profile, button), { class: "stacked" });
  const refresh = async () => groups.show(await get("profile", { scope: place().scope }, signal));
  await refresh();
  const lead = "What lasts about this scope's user. A model is shown it whatever the question.";
  return h("div", { class: "page narrow" }, heading("Profile", lead), groups.node);
}

/**
 * @param {Profile} profile
 * @param {ChoiceButton} button
 */
function cards({ entries, choices }, button) {
  const groups = Map.groupBy(entries, (entry) => (entry.is_pinned ? "pinned" : entry.kind));
  const entryRow = (/** @type {Entry} */ { memory_id: id, content, occurred_at, is_pinned, replaced_by }) =>
    row({ id, content, occurred_at }, replaced_by.length > 0, [
      is_pinned ? button(id, "Unpin", "auto") : button(id, "Pin", "pin"),
      button(id, "Drop", "drop"),
    ]);
  /** @type {(title: string, isPinned: boolean, verb: string) => Content} */
  const leftOut = (title, isPinned, verb) => {
    const memories = choices.filter(({ id, is_pinned }) => is_pinned === isPinned && !entries.some((e) => e.memory_id === id));
    const rows = memories.map((memory) => row(memory, false, [button(memory.id, verb, "auto")]));
    return rows.length > 0 && card(title, h("ul", { class: "rows left-out" }, rows));
  };
  const advice =
    "Allergies, standing instructions, facts and preferences gather here by themselves. You can also pin any memory.";
  return /** @type {Content} */ ([
    entries.length === 0 &&
      empty("profile", "Nothing here yet", advice, h("a", { class: "button", href: href("memories") }, "Memories")),
    ...[...titles].map(
      ([name, title]) => groups.has(name) && card(title, h("ul", { class: `rows ${name}` }, groups.get(name)?.map(entryRow))),
    ),
    leftOut("Pinned, but over the setting profile.max_tokens", true, "Unpin"),
    leftOut("Dropped: still remembered, but not in the profile", false, "Bring back"),
  ]);
}

/**
 * @param {{ id: string, content: string, occurred_at: string }} memory
 * @param {boolean} mayBeOutdated
 * @param {HTMLElement[]} buttons
 */
function row({ id, content, occurred_at }, mayBeOutdated, buttons) {
  const doubt = h("a", { href: href("timeline", { q: content.slice(0, 200) }) }, badge("May be outdated", "warning"));
  return h(
    "li",
    {},
    h(
      "div",
      {},
      h("a", { class: "words saying", dir: "auto", href: href("memories", { id }) }, content),
      h("div", { class: "byline" }, when(occurred_at), mayBeOutdated && doubt),
    ),
    h("div", { class: "actions" }, buttons),
  );
}
