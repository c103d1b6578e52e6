// Identity: who the agent takes itself to be, what it will not do, and each model's answer to being it.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, percent, spaced } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { href } from "../lib/place.js";
import { badge, card, empty, heading, notice, prose, when } from "../lib/widgets.js";

/** @import { Agent } from "../lib/agent.js" */
/** @import { Visit } from "../lib/place.js" */

/**
 * @typedef {{ id: string, content: string, category: string, enforcement: string | null, origin: string | null,
 *   confidence: number }} Belief
 * @typedef {{ model: string, provider: string, decision: string, signature: string, reason: string, request: string,
 *   answered_at: string, is_former_agent: boolean }} Consent
 */

const titles = new Map([
  ["identity", "Who it is"],
  ["self", "How it sees itself"],
  ["value", "Values"],
  ["belief", "Beliefs"],
  ["voice", "How it sounds"],
]);

/** @param {Visit} visit */
export async function identityPage({ signal }) {
  /** @type {{ agent: Agent, beliefs: Belief[], consents: Consent[] }} */
  const { agent, beliefs, consents } = await get("identity", {}, signal);
  if (!agent.is_configured && beliefs.length + consents.length === 0) {
    const advice = "Run `hexis init` to choose a model and a character. The model is asked for its consent first.";
    return h("div", { class: "page" }, heading("Identity", null), empty("identity", "No agent lives here yet", advice));
  }

  const groups = Map.groupBy(beliefs, (belief) => belief.category);
  const categories = [...new Set([...titles.keys(), ...groups.keys()])].filter((name) => name !== "boundary" && groups.has(name));
  const list = (/** @type {string} */ category) => h("ul", { class: "beliefs" }, groups.get(category)?.map(beliefItem));
  const none = (/** @type {string} */ advice) => h("p", { class: "muted" }, prose(advice));
  return h(
    "div",
    { class: "page" },
    heading(agent.name, [
      agent.model ? `Thinks with ${agent.model}` : "Has no model yet",
      agent.user && `, and knows you as ${agent.user}`,
      ".",
    ]),
    agent.obstacle && notice(agent.obstacle),
    h(
      "div",
      { class: "columns" },
      h(
        "div",
        {},
        categories.map((category) => card(titles.get(category) ?? capitalised(spaced(category)), list(category))),
        categories.length === 0 && card("Who it is", none("It has no character yet. Give it one with `hexis init`.")),
      ),
      h(
        "div",
        {},
        card("Boundaries", groups.has("boundary") ? list("boundary") : none("None is set. A character brings its own.")),
        card(
          "Consent",
          consents.length > 0 ? consents.map(consentItem) : none("No model has been asked. Ask with `hexis consent`."),
        ),
      ),
    ),
  );
}

/** @param {Belief} belief */
function beliefItem({ id, content, category, enforcement, origin, confidence }) {
  const isGiven = origin === "character" || origin === "name" || origin === "user";
  const remark =
    category === "boundary" ? enforcement : !isGiven && `${capitalised(origin ?? "learned")}, ${percent(confidence)} sure`;
  return h(
    "li",
    {},
    category === "boundary" && icon("shield"),
    h(
      "div",
      {},
      h("a", { class: "words", dir: "auto", href: href("memories", { id }) }, content),
      remark && h("p", { class: "note" }, remark),
    ),
  );
}

/** @param {Consent} consent */
function consentItem({ model, provider, decision, signature, reason, request, answered_at, is_former_agent }) {
  const verdict = { consent: "Consented", decline: "Declined", abstain: "Abstained" }[decision] ?? "No readable answer";
  return h(
    "article",
    { class: "consent" },
    h("header", {}, h("b", {}, model), badge(verdict, decision === "consent" ? "good" : "warning")),
    h("div", { class: "byline" }, h("span", {}, provider), when(answered_at), is_former_agent && badge("For a former agent")),
    reason && h("blockquote", { class: "words", dir: "auto" }, reason),
    signature && h("p", { class: "note" }, "Signed ", h("bdi", { class: "signature" }, signature)),
    h("details", {}, h("summary", {}, "What it was asked"), h("p", { class: "words note" }, request)),
  );
}
