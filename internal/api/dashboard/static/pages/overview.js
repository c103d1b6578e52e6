// The overview: what the brain holds, how the agent is, and whether everything works.

import { energyTile, isAlive, moodTile, tile } from "../lib/agent.js";
import { get, post } from "../lib/api.js";
import { h, slot } from "../lib/dom.js";
import { calendarDay, capitalised, compact, counted, duration, spaced } from "../lib/format.js";
import { poll, watchHealth } from "../lib/health.js";
import { memoryList, typePlurals } from "../lib/memory.js";
import { href, place } from "../lib/place.js";
import { action, badge, card, empty, heading, prose } from "../lib/widgets.js";

/** @import { Agent, Pulse } from "../lib/agent.js" */
/** @import { Health, Part } from "../lib/health.js" */
/** @import { Card } from "../lib/memory.js" */
/** @import { Visit } from "../lib/place.js" */

/**
 * @typedef {{ is_estimate: boolean, types: { type: string, count: number }[] }} Census
 * @typedef {{ kind: string, queued: number, running: number, parked: number, oldest_age: number | null, cause: string | null }} Jobs
 * @typedef {{ day: string, chat: number, heartbeat: number, other: number, cost: number | null }} Day
 * @typedef {{ agent: Agent, pulse: Pulse, waiting: number, census: Census, latest: Card[], backlog: Jobs[], tokens: Day[] }} Overview
 */

/** @type {(numbers: number[]) => number} */
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {Visit} visit */
export async function overviewPage({ signal }) {
  const title = slot(greeting);
  const tiles = slot(
    (/** @type {Overview} */ { census, pulse, backlog }) => [
      censusTile(census),
      isAlive(pulse) && [energyTile(pulse), moodTile(pulse)],
      backlogTile(backlog),
      !isAlive(pulse) && noAgentTile(pulse),
    ],
    { class: "tiles" },
  );
  const [tokens, latest, parts] = [slot(tokenChart), slot(latestList), slot(healthList)];
  const jobs = slot((/** @type {Jobs[]} */ backlog) => backlogList(backlog, refresh));

  /** @type {{ health?: Health, agent?: Agent }} */
  const state = {};
  watchHealth((health) => parts.show(Object.assign(state, { health })), signal);

  async function refresh() {
    /** @type {Overview} */
    const overview = await get("overview", { scope: place().scope }, signal);
    title.show(overview);
    tiles.show(overview);
    tokens.show(overview.tokens);
    latest.show(overview.latest);
    jobs.show(overview.backlog);
    parts.show(Object.assign(state, { agent: overview.agent }));
  }
  await refresh();
  poll(10, refresh, signal);

  return h(
    "div",
    { class: "page" },
    title.node,
    tiles.node,
    h(
      "div",
      { class: "columns" },
      h("div", {}, card("Tokens, last 30 days", tokens.node), card("Latest memories", latest.node)),
      h("div", {}, card("Health", parts.node), card("Background work", jobs.node)),
    ),
  );
}

/** @param {Overview} overview */
function greeting({ agent, waiting }) {
  const lead = agent.is_configured
    ? `What ${agent.name} remembers, and how it is doing.`
    : prose("Memory works as it is. To give it an agent that chats and acts, run `hexis init`.");
  return heading(
    "Overview",
    lead,
    waiting > 0 && h("a", { class: "button primary", href: href("heartbeat") }, `${counted(waiting, "message")} for you`),
  );
}

/** @param {Census} census */
function censusTile({ is_estimate, types }) {
  const total = sum(types.map(({ count }) => count));
  const shown = (/** @type {number} */ count) => (is_estimate ? `≈ ${compact(count)}` : count.toLocaleString("en"));
  const largest = types.toSorted((a, b) => b.count - a.count).slice(0, 2);
  return tile(
    "Memories",
    shown(total),
    total
      ? largest.map(({ type, count }) => h("span", { class: "key", "data-hue": type }, `${typePlurals[type]} ${shown(count)}`))
      : "None in this scope",
    h(
      "span",
      { class: "stack" },
      types.map(({ type, count }) =>
        h("i", { "data-hue": type, "--share": count / total, title: `${typePlurals[type]}: ${shown(count)}` }),
      ),
    ),
  );
}

/** @param {Pulse} pulse */
function noAgentTile({ obstacle }) {
  const node = tile("Agent", "None", capitalised(obstacle ?? ""));
  node.classList.add("wide");
  return node;
}

/** @param {Jobs[]} backlog */
function backlogTile(backlog) {
  const [waiting, parked] = [sum(backlog.map((jobs) => jobs.queued + jobs.running)), sum(backlog.map((jobs) => jobs.parked))];
  const oldest = Math.max(0, ...backlog.map((jobs) => jobs.oldest_age ?? 0));
  const note = oldest >= 1 ? `The oldest has waited ${duration(oldest)}` : "Nothing is overdue";
  return tile(
    "Backlog",
    [waiting.toLocaleString("en"), h("small", {}, waiting === 1 ? " job" : " jobs")],
    parked ? badge(`${parked} failed`, "error") : note,
  );
}

/** @param {Card[]} memories */
function latestList(memories) {
  if (memories.length > 0) return memoryList(memories, "flush");
  const add = h("a", { class: "button", href: href("memories") }, "Add a memory");
  return empty(
    "memories",
    "Nothing remembered yet",
    "Add one here, pick another scope, or run `hexis demo --keep` for a brain to explore.",
    add,
  );
}

/** @param {Day[]} days */
function tokenChart(days) {
  const purposes = /** @type {const} */ (["chat", "heartbeat", "other"]);
  const totalOf = (/** @type {Day} */ day) => day.chat + day.heartbeat + day.other;
  const highest = Math.max(...days.map(totalOf));
  if (highest === 0) return h("p", { class: "muted" }, "No language model has been called. Storing and recalling need none.");

  const dayName = (/** @type {Day} */ day) => calendarDay(day.day);
  const cost = sum(days.map((day) => day.cost ?? 0));
  const bars = days.map((day) => {
    const title = `${dayName(day)}: ${counted(totalOf(day), "token")}`;
    const parts = purposes.map((purpose) => h("i", { "data-hue": purpose, "--share": day[purpose] / highest }));
    return h("span", { role: "img", title, "aria-label": title }, parts);
  });
  return [
    h(
      "p",
      { class: "figure" },
      compact(sum(days.map(totalOf))),
      h("small", {}, cost ? ` tokens, $${cost.toFixed(2)} where priced` : " tokens"),
    ),
    h("div", { class: "bars", "data-highest": compact(highest) }, bars),
    h("div", { class: "axis" }, h("span", {}, dayName(days[0])), h("span", {}, "Today")),
    h(
      "div",
      { class: "byline" },
      purposes.map((purpose) =>
        h(
          "span",
          { class: "key", "data-hue": purpose },
          `${capitalised(purpose)} ${compact(sum(days.map((day) => day[purpose])))}`,
        ),
      ),
    ),
  ];
}

/** @param {{ health?: Health, agent?: Agent }} state */
function healthList({ health, agent }) {
  if (!health || !agent) return h("p", { class: "muted" }, "Checking…");
  const { report, isDown } = health;
  const unknown = { state: "unknown" };
  /** @type {(name: string, part: Part | undefined, note: string | null | undefined) => HTMLElement | undefined} */
  const row = (name, part, note) => {
    if (!part) return undefined;
    const tone =
      { ready: "good", connected: "good", serving: "good", chosen: "", off: "", unknown: "", down: "error" }[part.state] ??
      "warning";
    return h(
      "li",
      {},
      h("div", {}, name, h("p", { class: "note" }, prose(part.error || note || ""))),
      badge(capitalised(part.state), tone),
    );
  };
  // Only a call would show that the model answers, and calls cost money.
  const model = agent.model ? { state: agent.obstacle ? "blocked" : "chosen", error: agent.obstacle?.message } : { state: "off" };
  return h(
    "ul",
    { class: "rows health" },
    row("hexisd", { state: report ? "ready" : "down" }, report && `Version ${report.version}`),
    row("Postgres", report?.database ?? unknown, "Holds every memory"),
    Object.entries(report?.database.servers_down ?? {}).map(([server, why]) =>
      row(`Postgres: ${server}`, { state: "down" }, why),
    ),
    row("Replica", report?.replica, "Takes searches off Postgres"),
    row("Embeddings", isDown ? unknown : report?.embedder, report?.embedder?.model),
    row("Language model", isDown ? unknown : model, agent.model ?? "None chosen"),
    row(
      "RabbitMQ",
      report?.broker,
      report?.broker.state === "off" ? "Optional: jobs go through Postgres" : "Carries jobs and messages",
    ),
  );
}

/**
 * @param {Jobs[]} backlog
 * @param {() => Promise<void>} refresh
 */
function backlogList(backlog, refresh) {
  if (backlog.length === 0)
    return h("p", { class: "muted" }, "All caught up. Embedding, organising and learning show here while they wait.");
  const rows = backlog.map(({ kind, queued, running, parked, oldest_age, cause }) => {
    const note = [
      running && `${running} running`,
      queued && `${queued.toLocaleString("en")} queued`,
      oldest_age && `waiting ${duration(oldest_age)}`,
      cause,
    ];
    return h(
      "li",
      {},
      h("div", {}, capitalised(spaced(kind)), h("p", { class: "note" }, note.filter(Boolean).join(" · "))),
      parked > 0 && badge(`${parked} failed`, "error"),
    );
  });
  const retry = action("Retry the failed jobs", () => post("jobs/retry").then(refresh), { id: "retry" });
  return [h("ul", { class: "rows" }, rows), backlog.some((jobs) => jobs.parked > 0) && retry];
}
