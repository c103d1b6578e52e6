// Chat: the conversations, one of them in full, and what the agent sends while it is open.

import { messageTitle } from "../lib/agent.js";
import { Answer } from "../lib/answer.js";
import { get, post } from "../lib/api.js";
import { every, fill, h } from "../lib/dom.js";
import { askToErase } from "../lib/erasure.js";
import { duration } from "../lib/format.js";
import { poll, retryAfterOutage } from "../lib/health.js";
import { icon } from "../lib/icons.js";
import { markdown } from "../lib/markdown.js";
import { href, place, randomName, record } from "../lib/place.js";
import { eventPart, grounds, messageParts, shortfall, unanswered } from "../lib/turn.js";
import { action, empty, notice, when } from "../lib/widgets.js";

/** @import { Agent } from "../lib/agent.js" */
/** @import { Problem } from "../lib/api.js" */
/** @import { Visit } from "../lib/place.js" */
/** @import { Turn } from "../lib/turn.js" */

/**
 * @typedef {{ name: string, chatted_at: string, opening: string | null }} Thread
 * @typedef {{ agent: Agent, model_timeout: number, threads: Thread[] }} Threads
 * @typedef {{ turns: Turn[], next: number | null, is_answering: boolean }} Turns
 * @typedef {{ id: string, origin: string, message: string, created_at: string }} Arrival
 */

/**
 * By conversation, the answers that are under way, or that ended while the user was elsewhere.
 * @type {Map<string, Answer>}
 */
const answers = new Map();
const newChat = () => href("chat", { thread: `chat-${randomName()}` });
const longSilence = 3; // seconds

/** @param {Visit} visit */
export async function chatPage({ params, signal }) {
  const { brain, scope } = place();
  const lastOpen = JSON.stringify(["chat", brain, scope]);
  const thread = params.get("thread") || sessionStorage.getItem(lastOpen) || `chat-${randomName()}`;
  sessionStorage.setItem(lastOpen, thread);
  record({ thread });
  const page = new ChatPage(thread, signal);
  await page.load();
  return page.node;
}

class ChatPage {
  #threads = h("nav", { class: "threads", "aria-label": "Conversations" });
  #transcript = h("div", { class: "transcript", role: "log" });
  // It is laid out from the bottom, so it starts at the latest turn and follows a growing answer.
  #scroller = h("div", { class: "scroller" }, this.#transcript);
  #trouble = h("div", { role: "alert" });
  #input = h("textarea", { id: "message", rows: 1, "aria-label": "Your message", dir: "auto" });
  // Two buttons, so that the second of two clicks on Send cannot be one on Stop.
  #sendButton = h("button", { class: "primary square", "aria-label": "Send" }, icon("send"));
  #stopButton = h("button", { type: "button", class: "square", "aria-label": "Stop", hidden: true }, icon("stop"));
  /** @type {Answer | undefined} the last message that may not have arrived */
  #unsent;
  #modelTimeout = 0;
  #conversation;
  #thread;
  #signal;

  /**
   * @param {string} thread
   * @param {AbortSignal} signal
   */
  constructor(thread, signal) {
    this.#thread = thread;
    this.#signal = signal;
    this.#conversation = JSON.stringify([place().brain, place().scope, thread]);
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#send();
    };
    this.#input.value = sessionStorage.getItem(this.#conversation) ?? "";
    this.#input.addEventListener("input", () => this.#setDraft(this.#input.value));
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
    });
    this.#stopButton.addEventListener("click", () => answers.get(this.#conversation)?.stop());
    const composer = h("form", { class: "composer", onsubmit }, this.#input, this.#stopButton, this.#sendButton);
    const footer = h("footer", {}, this.#trouble, composer);
    this.node = h("div", { class: "chat" }, this.#threads, h("div", { class: "conversation" }, this.#scroller, footer));
  }

  async load() {
    const [agent, page] = await Promise.all([this.#listThreads(), this.#fetchTurns()]);
    this.#input.placeholder = `Message ${agent.name}`;
    if (agent.obstacle) fill(this.#trouble, [notice(agent.obstacle)]);
    const answer = answers.get(this.#conversation);
    const turns = page.turns.filter((turn) => turn.key !== answer?.request.idempotency_key);
    const elsewhere = page.is_answering && !answer && turns.pop();
    fill(this.#transcript, [page.turns.length > 0 ? this.#turns({ ...page, turns }, !elsewhere) : welcome(agent)]);
    if (elsewhere) this.#awaitOtherWindow(elsewhere);
    if (answer) this.#follow(answer);
    poll(3, () => this.#receive(), this.#signal);
  }

  async #listThreads() {
    /** @type {Threads} */
    const { agent, model_timeout, threads } = await get("threads", { scope: place().scope }, this.#signal);
    this.#modelTimeout = model_timeout;
    const links = threads.map(({ name, opening, chatted_at }) =>
      h(
        "a",
        { href: href("chat", { thread: name }), "aria-current": name === this.#thread && "true" },
        h("bdi", {}, opening ?? name),
        when(chatted_at),
      ),
    );
    const erased = () => location.replace(newChat());
    fill(this.#threads, [
      h("h1", {}, "Chat"),
      h("a", { class: "button", href: newChat() }, icon("plus"), "New chat"),
      links,
      threads.some(({ name }) => name === this.#thread) &&
        action("Erase this chat…", () => askToErase({ kind: "thread", name: this.#thread }, erased), { class: "quiet" }),
    ]);
    return agent;
  }

  /**
   * @param {number} [before]
   * @returns {Promise<Turns>}
   */
  #fetchTurns(before) {
    return get("turns", { scope: place().scope, thread: this.#thread, before }, this.#signal);
  }

  /**
   * @param {Turns} page
   * @param {boolean} isLatest
   * @returns {HTMLElement[]}
   */
  #turns({ turns, next }, isLatest) {
    const nodes = turns.map((turn) => this.#storedTurn(turn, isLatest && turn === turns.at(-1)));
    if (!next) return nodes;
    const earlier = action("Show earlier messages", async () =>
      earlier.replaceWith(...this.#turns(await this.#fetchTurns(next), false)),
    );
    return [earlier, ...nodes];
  }

  /**
   * @param {Turn} turn
   * @param {boolean} isLast
   * @param {Answer} [answer] which knows more of how it ended than was stored
   */
  #storedTurn(turn, isLast, answer) {
    const lack = shortfall(turn);
    const warnings = answer?.events.filter((event) => event.type === "warning").map(eventPart);
    const node = h("article", { class: "turn" }, messageParts(turn), warnings, grounds(turn));
    if (lack) node.append(this.#ending(node, answer?.problem ?? lack, isLast ? turn : undefined, answer));
    return node;
  }

  /**
   * Says why a turn has no whole answer, and offers to ask again. hexisd then goes on from the steps that were stored.
   * @param {HTMLElement} node
   * @param {Problem} problem
   * @param {Turn} [turn] if it can be asked again
   * @param {Answer} [answer]
   */
  #ending(node, problem, turn, answer) {
    const message = turn?.messages[0].role === "user" && turn.messages[0].content;
    const tone = answer?.problem && !answer.wasStopped ? "error" : "warning";
    if (!message) return notice(problem, tone);
    const onclick = () => {
      // Without its key, the message can only be sent as a new one.
      if (turn.key) node.remove();
      this.#ask(message, turn.key ?? randomName(), turn.key ? turn : undefined);
    };
    return notice(problem, tone, h("button", { class: "retry", onclick }, "Try again"));
  }

  /** @param {Turn} turn */
  #awaitOtherWindow(turn) {
    const status = h("p", { class: "note waiting" }, "It is being answered in another window.");
    const node = h("article", { class: "turn", "aria-busy": "true" }, messageParts(turn), status);
    const finished = new AbortController();
    this.#transcript.append(node);
    const refresh = async () => {
      const { turns, is_answering } = await this.#fetchTurns();
      const stored = turns.findLast(({ key }) => key === turn.key) ?? turn;
      if (is_answering && stored === turns.at(-1)) return;
      finished.abort();
      node.replaceWith(this.#storedTurn(stored, !node.nextElementSibling));
    };
    poll(1, refresh, AbortSignal.any([this.#signal, finished.signal]));
  }

  /** @param {string} text */
  #setDraft(text) {
    if (this.#input.value !== text) this.#input.value = text;
    if (text) sessionStorage.setItem(this.#conversation, text);
    else sessionStorage.removeItem(this.#conversation);
  }

  #send() {
    const message = this.#input.value;
    if (!message.trim() || this.#sendButton.disabled) return;
    this.#setDraft("");
    this.#ask(message, this.#unsent?.request.message === message ? this.#unsent.request.idempotency_key : randomName());
  }

  /**
   * @param {string} message
   * @param {string} key
   * @param {Turn} [earlier]
   */
  #ask(message, key, earlier) {
    const answer = new Answer({ message, thread: this.#thread, scope: place().scope, idempotency_key: key }, earlier);
    answers.set(this.#conversation, answer);
    this.#unsent = undefined;
    this.#follow(answer);
  }

  /** @param {HTMLElement} node */
  #append(node) {
    this.#transcript.querySelector(".empty")?.remove();
    this.#transcript.append(node);
  }

  /**
   * Shows an answer as it comes, and then as it was stored.
   * @param {Answer} answer
   */
  async #follow(answer) {
    const status = h("p", { class: "note waiting" });
    const node = h("article", { class: "turn", "aria-busy": "true" }, messageParts(answer.earlier ?? unanswered(answer)), status);
    for (const button of this.#transcript.querySelectorAll(".retry")) button.remove();
    this.#trouble.replaceChildren();
    this.#append(node);
    this.#scroller.scrollTop = 0;
    this.#setAnswering(true);

    const draw = eventDrawer(answer, status);
    let frame = 0;
    answer.onchange = () => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(draw);
      status.textContent = "";
    };
    const ended = new AbortController();
    const tick = async () => fill(status, [this.#silence(answer)]);
    every(1, tick, AbortSignal.any([this.#signal, ended.signal]));
    draw();
    await answer.ended;
    ended.abort();
    if (this.#signal.aborted) return;

    cancelAnimationFrame(frame);
    draw();
    status.remove();
    node.ariaBusy = null;
    answers.delete(this.#conversation);
    this.#setAnswering(false);
    if (answer.isStored) await this.#settle(answer, node);
    else this.#takeBack(answer, node);
  }

  /** @param {boolean} isAnswering */
  #setAnswering(isAnswering) {
    if (this.#input.form?.contains(document.activeElement)) this.#input.focus();
    this.#sendButton.disabled = isAnswering;
    this.#stopButton.hidden = !isAnswering;
  }

  /** @param {Answer} answer */
  #silence({ heardAt, isStored }) {
    const seconds = (Date.now() - heardAt) / 1000;
    if (seconds < longSilence) return "";
    if (!isStored) return `Waiting ${duration(seconds)} for hexisd, or for another answer in this conversation to end.`;
    return `Nothing has come for ${duration(seconds)}. Hexis gives a silent model ${duration(this.#modelTimeout)}, unless you stop it.`;
  }

  /**
   * Puts the stored turn in place of the live one. After a stop, hexisd takes a moment to store the part that came.
   * @param {Answer} answer
   * @param {HTMLElement} node
   */
  async #settle(answer, node) {
    const known = answer.earlier ?? unanswered(answer);
    if (answer.problem) node.append(this.#ending(node, answer.problem, known, answer));
    const replace = async () => {
      const { turns, is_answering } = await this.#fetchTurns();
      const turn = turns.findLast(({ key }) => key === known.key);
      if (!node.isConnected && this.node.isConnected) return; // it is being asked again
      if (is_answering && turn === turns.at(-1)) {
        setTimeout(attempt, 300);
        return;
      }
      if (turn) node.replaceWith(this.#storedTurn(turn, turn === turns.at(-1), answer));
      await this.#listThreads();
    };
    /** @type {() => Promise<unknown>} */
    const attempt = () => replace().catch((error) => retryAfterOutage(node, error, attempt) || Promise.reject(error));
    await attempt();
  }

  /**
   * Returns a message that was not stored to the composer.
   * @param {Answer} answer
   * @param {HTMLElement} node
   */
  #takeBack(answer, node) {
    node.remove();
    this.#unsent = answer;
    this.#setDraft([answer.request.message, this.#input.value].filter(Boolean).join("\n"));
    if (!answer.problem || answer.wasStopped) return;
    fill(this.#trouble, [notice(answer.problem, "error", h("button", { onclick: () => this.#send() }, "Try again"))]);
  }

  /** Shows the reminders and messages that wait for this scope's user, which delivers them. */
  async #receive() {
    /** @type {Arrival[]} */
    const arrivals = await get("waiting", { scope: place().scope }, this.#signal);
    for (const { id, origin, message, created_at } of arrivals) {
      if (!document.getElementById(id)) {
        const byline = h("div", { class: "byline" }, h("b", {}, messageTitle(origin)), when(created_at));
        this.#append(h("article", { id, class: "arrival" }, byline, markdown(message)));
      }
      await post(`outbox/${id}/read`, {}, this.#signal);
    }
  }
}

/**
 * Returns a function that brings an answer's events up to date before an element. Only the last can have grown.
 * @param {Answer} answer
 * @param {HTMLElement} end
 */
function eventDrawer({ events }, end) {
  /** @type {(HTMLElement | null)[]} */
  const drawn = [];
  return () => {
    if (events[drawn.length - 1]?.type === "text") drawn.pop()?.remove();
    for (const part of events.slice(drawn.length).map(eventPart)) {
      drawn.push(part);
      if (part) end.before(part);
    }
  };
}

/** @param {Agent} agent */
function welcome(agent) {
  if (agent.obstacle) {
    return empty("chat", "Chat needs an agent", "It takes a minute in a terminal. Memories and the mind map work without one.");
  }
  const advice =
    "It remembers what you tell it, from one conversation to the next. Under each answer you can see the memories behind it.";
  return empty("chat", `Talk to ${agent.name}`, advice);
}
