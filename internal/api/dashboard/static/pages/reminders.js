// Reminders: those to come, those that have gone off unread, and the means to set and cancel one.

import { get, post } from "../lib/api.js";
import { ask, toast } from "../lib/dialog.js";
import { h, slot } from "../lib/dom.js";
import { capitalised, moment } from "../lib/format.js";
import { poll } from "../lib/health.js";
import { icon } from "../lib/icons.js";
import { place } from "../lib/place.js";
import { action, badge, card, empty, heading, select, when } from "../lib/widgets.js";

/** @import { Visit } from "../lib/place.js" */

/**
 * @typedef {{ id: string, content: string, is_task: boolean, next_at?: string, repeats?: string }} Reminder
 * @typedef {{ id: string, origin: string, message: string, created_at: string }} Message
 * @typedef {(route: string) => Promise<unknown>} Change
 */

/** @type {[string, string][]} */
const periods = [
  ["", "Once"],
  ["day", "Every day"],
  ["weekdays", "Every weekday"],
  ["week", "Every week"],
  ["month", "Every month"],
  ["year", "Every year"],
];

/** @param {Visit} visit */
export async function remindersPage({ signal }) {
  const { scope } = place();
  /** @type {Change} */
  const change = (route) => post(route, { scope }).finally(refresh);
  const lists = slot(
    (/** @type {[Reminder[], Message[]]} */ [reminders, waiting]) => [goneOff(waiting, change), toCome(reminders, change)],
    { class: "stacked" },
  );
  const refresh = async () =>
    lists.show(await Promise.all([get("reminders", { scope }, signal), get("waiting", { scope }, signal)]));
  await refresh();
  poll(4, refresh, signal);

  const lead = "They arrive here, in an open chat, or on a chat platform.";
  const add = h("button", { onclick: () => askForReminder(scope, refresh) }, icon("plus"), "New reminder");
  return h("div", { class: "page narrow" }, heading("Reminders", lead, add), lists.node);
}

/**
 * @param {Message[]} waiting
 * @param {Change} change
 */
function goneOff(waiting, change) {
  const rows = waiting
    .filter(({ origin }) => origin === "reminder")
    .map(({ id, message, created_at }) =>
      h(
        "li",
        {},
        h("div", {}, h("p", { class: "words", dir: "auto" }, message), h("p", { class: "note" }, when(created_at))),
        action("Mark as read", () => change(`outbox/${id}/read`)),
      ),
    );
  return rows.length > 0 && card("Gone off", h("ul", { class: "rows gone-off" }, rows));
}

/**
 * @param {Reminder[]} reminders
 * @param {Change} change
 */
function toCome(reminders, change) {
  if (reminders.length === 0)
    return empty("reminders", "None to come", "Set one here, or ask in chat: “remind me to stretch at four”.");
  const rows = reminders.map(({ id, content, is_task, next_at, repeats }) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        h("p", { class: "words", dir: "auto" }, content),
        h(
          "div",
          { class: "byline" },
          h("span", {}, next_at ? moment(next_at) : "Due now"),
          repeats && h("span", {}, capitalised(repeats)),
          is_task && badge("A task for the agent"),
        ),
      ),
      action("Cancel", () => change(`reminders/${id}/cancel`), { id: `cancel-${id}`, class: "quiet" }),
    ),
  );
  return card("To come", h("ul", { class: "rows to-come" }, rows));
}

/**
 * @param {string} scope
 * @param {() => unknown} saved
 */
function askForReminder(scope, saved) {
  const content = h("input", { name: "content", required: true, autocomplete: "off", dir: "auto" });
  const at = h("input", {
    name: "at",
    required: true,
    autocomplete: "off",
    placeholder: "tomorrow 9am, in 20 minutes, 2027-05-01 18:00",
  });
  const period = select(periods, "", () => {}, { name: "every" });
  const task = h("input", { type: "checkbox" });
  const confirm = async () => {
    const repeat =
      period.value === "weekdays" ? { every: "day", weekdays: ["mon", "tue", "wed", "thu", "fri"] } : { every: period.value };
    /** @type {Reminder} */
    const { next_at } = await post("reminders", { scope, content: content.value, at: at.value, task: task.checked, ...repeat });
    toast(next_at ? `Set for ${moment(next_at)}.` : "Set.");
    saved();
  };
  ask(
    { title: "Set a reminder", verb: "Set", confirm },
    h("label", {}, "Of what", content),
    h("label", {}, "When", at),
    h("label", {}, "How often", period),
    scope === "default" && h("label", { class: "choice" }, task, "It is a task, which the agent is to do"),
  );
}
