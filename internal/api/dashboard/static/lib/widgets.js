// Small pieces that several pages share.

import { h } from "./dom.js";
import { capitalised, moment, relative } from "./format.js";
import { retryAfterOutage } from "./health.js";
import { icon } from "./icons.js";
import { commandHere } from "./place.js";

/** @import { Attributes, Content } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Problem } from "./api.js" */

/**
 * Hexis's own messages put commands in backticks.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/(`[^`]*`[.,:;]?)/).map((part, i) => {
    const [, command, punctuation] = part.split("`");
    return i % 2 ? h("span", { class: "command" }, h("code", {}, commandHere(command)), punctuation) : part;
  });
}

/**
 * A message that begins with the name of a file or a program keeps its spelling.
 * @param {string} message
 */
function sentence(message) {
  const beginsWithWord = /^(?!hexis)[a-z']+[ ,:]/.test(message);
  return `${beginsWithWord ? capitalised(message) : message}${message.endsWith(".") ? "" : "."} `;
}

/**
 * @param {Problem & { quote?: string | null }} problem a quote is someone's own words, and is shown as it is
 * @param {"warning" | "error"} tone
 * @param {Content} [remedy]
 */
export function notice({ message, hint, quote }, tone = "warning", remedy) {
  const advice = remedy && hint === "Try again." ? "" : hint; // the button says so
  const words = h(
    "p",
    {},
    h("strong", {}, prose(sentence(message))),
    prose(advice ?? ""),
    quote && h("q", { class: "words", dir: "auto" }, quote),
  );
  return h("div", { class: `notice ${tone}` }, icon("warning"), words, remedy);
}

/**
 * @param {unknown} error
 * @returns {Problem}
 */
export const asProblem = (error) => (error instanceof Error ? error : { message: String(error) });

/**
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function failure(error, retry) {
  const { message, hint } = asProblem(error);
  const node = empty(
    "warning",
    "That could not be loaded",
    sentence(message) + (hint ?? ""),
    h("button", { onclick: retry }, "Try again"),
  );
  retryAfterOutage(node, error, retry);
  return node;
}

/** @type {(picture: IconName, title: string, advice: string, ...actions: Content[]) => HTMLElement} */
export const empty = (picture, title, advice, ...actions) =>
  h("div", { class: "empty" }, icon(picture), h("h3", {}, title), h("p", {}, prose(advice)), ...actions);

/** @type {(title: string, lead: Content, ...actions: Content[]) => HTMLElement} */
export const heading = (title, lead, ...actions) =>
  h(
    "header",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", {}, lead)),
    h("div", { class: "actions" }, ...actions),
  );

/** @type {(title: string, ...content: Content[]) => HTMLElement} */
export const card = (title, ...content) => h("section", { class: "card" }, h("h2", {}, title), ...content);

/** @type {(text: string, tone?: string) => HTMLElement} */
export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: moment(time) }, relative(time));

/** @type {(label: string, share: number) => HTMLElement} */
export const meter = (label, share) =>
  h("span", { class: "meter", role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100), "--share": share });

/** @type {(picture: IconName, label: string, onclick: () => unknown) => HTMLElement} */
export const iconButton = (picture, label, onclick) =>
  h("button", { class: "quiet square", type: "button", "aria-label": label, title: label, onclick }, icon(picture));

/**
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {(value: string) => unknown} change
 * @param {Attributes} attributes
 */
export function select(options, chosen, change, attributes) {
  const choices = options.map(([value, label]) => new Option(label, value, false, value === chosen));
  const node = h("select", attributes, choices);
  node.addEventListener("change", () => change(node.value));
  return node;
}

/**
 * A button that cannot be pressed again while its work runs.
 * @param {string} label
 * @param {() => Promise<unknown>} work
 * @param {Attributes} attributes
 */
export function action(label, work, attributes = {}) {
  const button = h("button", { type: "button", ...attributes }, label);
  button.addEventListener("click", () => exclusively(button, work));
  return button;
}

/**
 * Disabling the control would take the keyboard's focus from it.
 * @param {HTMLElement} control
 * @param {() => Promise<unknown>} work
 */
export async function exclusively(control, work) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await work();
  } finally {
    control.ariaBusy = null;
  }
}

/**
 * One line of text and its button. The text stays if sending it fails.
 * @param {string} prompt
 * @param {string} verb
 * @param {(text: string) => Promise<unknown>} send
 */
export function lineForm(prompt, verb, send) {
  const input = h("input", { required: true, placeholder: prompt, "aria-label": prompt, autocomplete: "off" });
  const form = h("form", { class: "line-form" }, input, h("button", {}, verb));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    exclusively(form, () => send(input.value).then(() => form.reset()));
  });
  return form;
}
