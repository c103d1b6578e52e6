// Memories: search or browse them, as they are or as they were, with the chosen one beside the list.

import { get, post } from "../lib/api.js";
import { memoryDetail } from "../lib/detail.js";
import { fill, h } from "../lib/dom.js";
import { askToRemember } from "../lib/editing.js";
import { calendarDay } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { followScope, memoryItem, typePlurals } from "../lib/memory.js";
import { place, record } from "../lib/place.js";
import { action, empty, failure, heading, notice, select } from "../lib/widgets.js";

/** @import { Problem } from "../lib/api.js" */
/** @import { Card, Memory } from "../lib/memory.js" */
/** @import { Visit } from "../lib/place.js" */
/** @typedef {{ memories: Card[], next?: string | null, warnings?: Problem[] }} Found */

const typingPause = 250;
const weakScore = 0.25; // under this, a chat would not be shown a memory by default

/** @param {Visit} visit */
export async function memoriesPage(visit) {
  const page = new MemoriesPage(visit);
  await Promise.all([page.list(), page.show(visit.params.get("id") ?? "")]);
  return page.node;
}

class MemoriesPage {
  #results = h("div", { class: "results", onkeydown: stepThrough });
  #summary = h("p", { class: "note", role: "status" });
  #pane = h("aside", { class: "pane", tabindex: "-1", "aria-label": "The chosen memory" });
  #listing = new AbortController();
  #chosen = "";
  #signal;
  #kept;
  #controls;

  /** @param {Visit} visit */
  constructor({ params, signal, kept }) {
    this.#signal = signal;
    this.#kept = kept;
    const list = () => {
      kept.pages = 1;
      this.list();
    };
    let typing = 0;
    const oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(list, typingPause);
    };
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      clearTimeout(typing);
      list();
    };
    const placeholder = "Ask in your own words";
    /** @type {(id: string, param: string) => HTMLInputElement} */
    const dayField = (id, param) =>
      h("input", { id, type: "date", value: params.get(param), max: "9999-12-31", onchange: oninput });
    const tick = (/** @type {string} */ id) => h("input", { id, type: "checkbox", checked: params.has(id), onchange: list });
    this.#controls = {
      query: h("input", {
        id: "query",
        type: "search",
        value: params.get("q"),
        placeholder,
        "aria-label": "Search",
        autocomplete: "off",
        oninput,
      }),
      type: select([["", "Every type"], ...Object.entries(typePlurals)], params.get("type") ?? "", list, {
        "aria-label": "Type",
      }),
      since: dayField("since", "since"),
      until: dayField("until", "until"),
      day: dayField("as-of", "as_of"),
      deep: tick("deep"),
      forgotten: tick("forgotten"),
    };
    const { query, type, since, until, day, deep, forgotten } = this.#controls;
    const dates = h(
      "details",
      { class: "dates", open: Boolean(since.value || until.value || day.value) },
      h("summary", {}, "Dates"),
      h(
        "div",
        { class: "filters" },
        h("label", {}, "From", since),
        h("label", {}, "To", until),
        h("label", { title: "What was true at the end of that day" }, "As of", day),
      ),
    );
    this.#pane.addEventListener("keydown", (event) => event.key === "Escape" && this.#open(""));

    this.node = h(
      "div",
      { class: "split" },
      h(
        "div",
        { class: "page" },
        heading("Memories", null, h("button", { onclick: () => this.#add() }, icon("plus"), "Remember")),
        h("form", { class: "search", role: "search", onsubmit }, icon("search"), query, h("kbd", {}, "/")),
        h(
          "div",
          { class: "filters" },
          type,
          h("label", { title: "A second model rereads the best matches: slower, and a little better" }, deep, "Deep"),
          h("label", {}, forgotten, "Forgotten"),
          dates,
        ),
        this.#summary,
        this.#results,
      ),
      this.#pane,
    );
  }

  /** Lists what the controls ask for. An answer to an earlier request is dropped. */
  async list() {
    if (this.#signal.aborted) return;
    this.#listing.abort();
    this.#listing = new AbortController();
    const signal = AbortSignal.any([this.#signal, this.#listing.signal]);
    const { query, type, since, until, day, deep, forgotten } = this.#controls;
    // Recall passes over what is forgotten, so that can only be browsed.
    query.disabled = day.disabled = deep.disabled = forgotten.checked;
    const text = forgotten.checked ? "" : query.value.trim();
    const asOf = forgotten.checked ? "" : day.value;
    const narrowing = { type: type.value, since: since.value, until: until.value, as_of: asOf };
    const filter = { scope: place().scope, ...narrowing };
    record({ q: text, ...narrowing, as_of: day.value, deep: deep.checked && "yes", forgotten: forgotten.checked && "yes" });

    /** @type {(after?: string) => Promise<Found>} */
    const fetchPage = async (after) => {
      if (!text) return get("memories", { ...filter, forgotten: String(forgotten.checked), after }, signal);
      /** @type {{ hits: Card[], warnings?: Problem[] }} */
      const { hits, warnings } = await post("search", { ...filter, query: text, deep: deep.checked }, signal);
      return { memories: hits, warnings };
    };
    const again = () => action("Search again", () => this.list());
    this.#results.ariaBusy = "true";
    try {
      const found = await fetchPage();
      for (let page = 1; found.next && page < (this.#kept.pages ?? 1); page++) {
        const { memories, next } = await fetchPage(found.next);
        Object.assign(found, { memories: [...found.memories, ...memories], next });
      }
      const isWeak = (found.memories[0]?.score ?? 1) < weakScore;
      const order = isWeak ? "Nothing matches well. The nearest first" : text ? "Best match first" : "Latest first";
      this.#summary.textContent =
        found.memories.length === 0 ? "" : order + (asOf && `, as things stood on ${calendarDay(asOf)}`);
      fill(this.#results, [
        found.warnings?.map((warning) => notice(warning, "warning", again())),
        found.memories.length > 0
          ? h("div", { class: "memory-list" }, this.#items(found, fetchPage))
          : this.#nothing(Boolean(text) || Object.values(narrowing).some(Boolean)),
      ]);
    } catch (error) {
      if (signal.aborted) return;
      this.#summary.textContent = "";
      fill(this.#results, [failure(error, () => this.list())]);
    }
    this.#results.ariaBusy = null;
  }

  /**
   * @param {Found} found
   * @param {(after: string) => Promise<Found>} fetchPage
   * @returns {HTMLElement[]}
   */
  #items({ memories, next }, fetchPage) {
    const items = memories.map((memory) => {
      const onclick = (/** @type {MouseEvent} */ event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        this.#open(memory.id);
      };
      return memoryItem(memory, { onclick, "aria-current": memory.id === this.#chosen && "true" });
    });
    if (!next) return items;
    const more = action("Show more", async () => {
      const further = this.#items(await fetchPage(next), fetchPage);
      this.#kept.pages = (this.#kept.pages ?? 1) + 1;
      more.replaceWith(...further);
      further[0]?.focus();
    });
    return [...items, more];
  }

  /** @param {boolean} isFiltered */
  #nothing(isFiltered) {
    if (this.#controls.forgotten.checked) {
      return isFiltered
        ? empty("search", "Nothing forgotten matches", "Clear the type or the dates to see all that is forgotten.")
        : empty("memories", "Nothing is forgotten", "What you forget waits here, and can be restored.");
    }
    if (isFiltered)
      return empty("search", "Nothing matches", "Try other words, clear the dates or the type, or pick another scope.");
    const add = h("button", { class: "primary", onclick: () => this.#add() }, "Add the first memory");
    return empty(
      "memories",
      "Nothing remembered yet",
      "Write one down, pick another scope, or bring in your notes with `hexis ingest FOLDER`.",
      add,
    );
  }

  /**
   * Shows a memory in the pane, or none for "".
   * @param {string} id
   */
  async show(id) {
    this.#chosen = id;
    const host = {
      open: (/** @type {string} */ other) => this.#open(other),
      changed: (/** @type {string} */ now) => this.#changed(now),
    };
    const detail = (/** @type {Memory} */ memory) => {
      if (this.#chosen === id) followScope(memory, this.#signal);
      return memoryDetail(memory, host);
    };
    const trouble = (/** @type {unknown} */ error) => [
      failure(error, () => this.show(id)),
      h("button", { class: "quiet", onclick: () => this.#open("") }, "Back to the list"),
    ];
    const content =
      id &&
      (await get(`memories/${encodeURIComponent(id)}`, {}, this.#signal)
        .then(detail)
        .catch(trouble));
    if (this.#chosen !== id || this.#signal.aborted) return;
    this.node.classList.toggle("open", id !== "");
    fill(this.#pane, [content]).scrollTop = 0;
    for (const item of this.#results.querySelectorAll("a")) item.ariaCurrent = item.dataset.id === id ? "true" : null;
  }

  /** @param {string} id */
  async #open(id) {
    const before = this.#results.querySelector("a[aria-current]");
    record({ id }, "push");
    await this.show(id);
    if (id) this.#pane.focus();
    else if (before instanceof HTMLElement) before.focus();
  }

  /** @param {string} id */
  async #changed(id) {
    if (this.#signal.aborted) return;
    record({ id });
    await Promise.all([this.list(), this.show(id)]);
    (id ? this.#pane : this.#controls.query).focus();
  }

  #add() {
    askToRemember((id) => this.#changed(id));
  }
}

/** @param {KeyboardEvent} event */
function stepThrough(event) {
  if (!(event.target instanceof Element)) return;
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (!(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}
