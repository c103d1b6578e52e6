// The heartbeat: what the agent did by itself, what it is working towards, and the messages to and from it.

import { drivesTile, energyTile, isAlive, messageTitle, moodTile } from "../lib/agent.js";
import { get, post } from "../lib/api.js";
import { ask } from "../lib/dialog.js";
import { h, slot } from "../lib/dom.js";
import { capitalised, date, relative, spaced } from "../lib/format.js";
import { poll } from "../lib/health.js";
import { markdown } from "../lib/markdown.js";
import { href, record } from "../lib/place.js";
import { action, badge, card, empty, heading, lineForm, notice, select, when } from "../lib/widgets.js";

/** @import { Pulse } from "../lib/agent.js" */
/** @import { Params, Visit } from "../lib/place.js" */

/**
 * @typedef {{ action?: string, outcome: string, cost: number, thought?: string, story?: string }} Step
 * @typedef {{ id: number, state: string, started_at: string, noticed: string[], steps: Step[], summary: string | null,
 *   cause: string | null, energy_spent: number, mood: string | null, erased_at: string | null }} Beat
 * @typedef {{ id: string, title: string, priority: string, due_at: string | null, note: string | null }} Goal
 * @typedef {{ id: string, is_from_agent: boolean, origin: string, content: string, at: string, is_waiting: boolean }} Letter
 * @typedef {{ pulse: Pulse, beats: Beat[], goals: Goal[], mail: Letter[] }} Heartbeat
 * @typedef {(route: string, body?: Params) => Promise<unknown>} Change
 */

/** @type {[string, string][]} */
const priorities = [
  ["active", "Active"],
  ["queued", "Queued"],
  ["backburner", "Some day"],
  ["completed", "Done"],
  ["abandoned", "Dropped"],
];

const beatsInPage = 15;
const goalsInPage = 30;

/** @param {Visit} visit */
export async function heartbeatPage({ params, signal, kept }) {
  let finished = params.has("finished");
  /** @type {string[]} the agent's messages on show, which a reply is taken to answer */
  let unread = [];
  let latestRefresh = 0;

  /** @type {Change} */
  const change = (route, body) => post(route, body).finally(refresh);
  /** @type {(label: string, count: "pages" | "goalPages") => HTMLElement} */
  const more = (label, count) =>
    action(
      label,
      () => {
        kept[count] = (kept[count] ?? 1) + 1;
        return refresh();
      },
      { id: `more-${count}` },
    );
  const title = slot((/** @type {Pulse} */ pulse) => controls(pulse, change), { class: "stacked" });
  const tiles = slot((/** @type {Pulse} */ pulse) => isAlive(pulse) && [energyTile(pulse), moodTile(pulse), drivesTile(pulse)], {
    class: "tiles",
  });
  const timeline = slot(
    (/** @type {{ beats: Beat[], hasMore: boolean }} */ { beats, hasMore }) => [
      beatList(beats),
      hasMore && more("Show earlier beats", "pages"),
    ],
    { class: "stacked" },
  );
  const goals = slot(
    (/** @type {{ list: Goal[], hasMore: boolean }} */ { list, hasMore }) => [
      goalList(list, finished, change),
      hasMore && more("Show more goals", "goalPages"),
    ],
    { class: "stacked" },
  );
  const mail = slot((/** @type {Letter[]} */ letters) => mailList(letters, change));

  async function refresh() {
    const thisRefresh = ++latestRefresh;
    const wanted = { beats: beatsInPage * (kept.pages ?? 1), goals: goalsInPage * (kept.goalPages ?? 1), finished };
    /** @type {Heartbeat} */
    const state = await get("heartbeat", wanted, signal);
    if (thisRefresh !== latestRefresh) return;
    title.show(state.pulse);
    tiles.show(state.pulse);
    timeline.show({ beats: state.beats.slice(0, wanted.beats), hasMore: state.beats.length > wanted.beats });
    goals.show({ list: state.goals.slice(0, wanted.goals), hasMore: state.goals.length > wanted.goals });
    mail.show(state.mail);
    unread = state.mail.filter((letter) => letter.is_from_agent && letter.is_waiting).map(({ id }) => id);
  }
  await refresh();
  poll(4, refresh, signal);

  const chooseGoals = (/** @type {string} */ which) => {
    finished = which === "yes";
    kept.goalPages = 1;
    record({ finished: which });
    return refresh();
  };
  const whichGoals = select(
    [
      ["", "Open goals"],
      ["yes", "Finished goals"],
    ],
    finished ? "yes" : "",
    chooseGoals,
    { id: "which-goals", "aria-label": "Which goals" },
  );

  return h(
    "div",
    { class: "page" },
    title.node,
    tiles.node,
    h(
      "div",
      { class: "columns" },
      h("div", {}, card("Beats", timeline.node)),
      h(
        "div",
        {},
        card(
          "Inbox",
          lineForm("Reply, or leave a note", "Send", (content) => change("inbox", { content, read: unread })),
          mail.node,
        ),
        card(
          "Goals",
          lineForm("Give it a goal", "Add", (text) => change("goals", { title: text })),
          whichGoals,
          goals.node,
        ),
      ),
    ),
  );
}

/**
 * @param {Pulse} pulse
 * @param {Change} change
 */
function controls(pulse, change) {
  const run = () => change("heartbeat/run");
  const hasAgent = isAlive(pulse);
  const isChatting = pulse.state === "chatting"; // which holds back only the beats that nobody asked for
  const canBeat = isChatting || (!pulse.obstacle && pulse.state !== "running");
  const toggle = pulse.is_paused
    ? action("Resume", () => change("heartbeat/resume"), { id: "pause" })
    : h("button", { id: "pause", onclick: () => askToPause(change) }, "Pause");
  const pause = pulse.paused_at && {
    message: `the heartbeat was paused ${relative(pulse.paused_at)}`,
    hint: "Chat and reminders go on.",
    quote: pulse.pause_reason,
  };
  return [
    heading(
      "Heartbeat",
      `What ${hasAgent ? pulse.agent_name : "an agent"} does between conversations.`,
      hasAgent && toggle,
      hasAgent && action("Beat now", run, { id: "beat", class: "primary", disabled: !canBeat }),
    ),
    pause && notice(pause),
    pulse.obstacle &&
      pulse.state !== "paused" &&
      notice({ message: pulse.obstacle, hint: isChatting ? "Beat now does not wait." : (pulse.hint ?? "") }),
    pulse.last_error && notice({ message: `the last beat failed: ${pulse.last_error}` }, "error"),
    pulse.delivery_error && notice({ message: `a message could not be delivered: ${pulse.delivery_error}` }),
  ];
}

/** @param {Change} change */
function askToPause(change) {
  const reason = h("input", { name: "reason", required: true, autocomplete: "off", dir: "auto" });
  ask(
    { title: "Pause the heartbeat", verb: "Pause", confirm: () => change("heartbeat/pause", { reason: reason.value }) },
    h("p", {}, "A beat that is running stops at once, and none begins until you resume. Chat and reminders go on."),
    h("label", {}, "Why", reason),
  );
}

/** @param {Beat[]} beats */
function beatList(beats) {
  if (beats.length > 0) return h("div", { class: "timeline" }, beats.map(beatItem));
  return empty(
    "heartbeat",
    "No beats yet",
    "In each beat the agent wakes, looks over its goals and messages, and spends energy on what seems worth doing. Give it a goal to start from.",
  );
}

/** @param {Beat} beat */
function beatItem(beat) {
  const tone = { done: "good", failed: "error", interrupted: "warning" }[beat.state] ?? "running";
  const account = beat.erased_at
    ? "Its words went with a memory that was erased."
    : (beat.summary ?? capitalised(beat.cause ?? ""));
  return h(
    "article",
    { class: `beat ${tone}` },
    h(
      "div",
      { class: "byline" },
      h("b", {}, `Beat ${beat.id}`),
      when(beat.started_at),
      h("span", {}, `${beat.energy_spent} energy`),
      beat.mood && h("span", {}, beat.mood),
      beat.state !== "done" && badge(capitalised(beat.state), tone),
    ),
    account && h("p", { class: "words", dir: "auto" }, account),
    beat.noticed.length > 0 && h("p", { class: "note" }, `Noticed: ${beat.noticed.join("; ")}`),
    h("ol", { class: "steps" }, beat.steps.map(stepItem)),
  );
}

/** @param {Step} step */
function stepItem({ action: name, outcome, cost, thought, story }) {
  return h(
    "li",
    {},
    badge(`${spaced(name ?? "no action")}${cost ? ` −${cost}` : ""}`, outcome === "done" ? "" : "warning"),
    h("div", { dir: "auto" }, outcome !== "done" && `${capitalised(outcome)}. `, story, thought && h("q", {}, thought)),
  );
}

/**
 * @param {Goal[]} goals
 * @param {boolean} areFinished
 * @param {Change} change
 */
function goalList(goals, areFinished, change) {
  const none = areFinished ? "None is done or dropped yet." : "None is open. The agent also comes up with its own.";
  if (goals.length === 0) return h("p", { class: "muted" }, none);
  const rows = goals.map(({ id, title, priority, due_at, note }) => {
    const move = (/** @type {string} */ to) =>
      change(`goals/${id}/priority`, { priority: to }).catch((error) => {
        picker.value = priority;
        throw error;
      });
    const picker = select(priorities, priority, move, { id: `goal-${id}`, "aria-label": `Priority of ${title}` });
    const remark = [due_at && `Due ${date(due_at)}`, note].filter(Boolean).join(" · ");
    return h(
      "li",
      { class: priority },
      h("div", {}, h("a", { href: href("memories", { id }), dir: "auto" }, title), h("p", { class: "note" }, remark)),
      picker,
    );
  });
  return h("ul", { class: "rows goals" }, rows);
}

/**
 * @param {Letter[]} letters
 * @param {Change} change
 */
function mailList(letters, change) {
  if (letters.length === 0) return h("p", { class: "muted" }, "No messages. When the agent reaches out, it shows here.");
  const items = letters.map(({ id, is_from_agent, origin, content, at, is_waiting }) =>
    h(
      "li",
      { class: is_from_agent && is_waiting && "unread" },
      h(
        "div",
        { class: "byline" },
        h("b", {}, is_from_agent ? messageTitle(origin) : "From you"),
        when(at),
        is_waiting &&
          (is_from_agent
            ? action("Mark as read", () => change(`outbox/${id}/read`), { class: "quiet" })
            : badge("Not answered yet")),
      ),
      is_from_agent ? markdown(content) : h("p", { class: "words", dir: "auto" }, content),
    ),
  );
  return h("ul", { class: "mail", tabindex: "0", "aria-label": "Messages" }, items);
}
