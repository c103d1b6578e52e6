// The dialogs that add a memory, correct one that was wrong, and say that one has changed.

import { ApiError, get, post } from "./api.js";
import { ask, toast } from "./dialog.js";
import { h } from "./dom.js";
import { dayOf } from "./format.js";
import { place } from "./place.js";

/** @import { Memory } from "./memory.js" */
/** @import { Params } from "./place.js" */
/** @typedef {(id: string) => unknown} Saved */

const wordsField = (text = "") => h("textarea", { name: "content", required: true, rows: 4, dir: "auto" }, text);

/**
 * `changed` gives the day only if it is another, as a day alone means its first instant.
 * @param {string} time
 */
function dayField(time = new Date().toISOString()) {
  const day = dayOf(time);
  const input = h("input", { name: "at", type: "date", value: day, max: "9999-12-31" });
  return { input, changed: () => (input.value === day ? "" : input.value) };
}

/** @param {Saved} saved */
export function askToRemember(saved) {
  const [words, day] = [wordsField(), dayField()];
  const confirm = async () => {
    /** @type {string} */
    const id = await post("memories", { content: words.value, at: day.changed(), scope: place().scope });
    toast("Remembered.");
    saved(id);
  };
  ask(
    { title: "Remember something", verb: "Remember", confirm },
    h("label", {}, "A fact, in a sentence or two", words),
    h("label", {}, "When it happened, or became true", day.input),
  );
}

/**
 * Returns a function that sends a change for the version on show. If the memory has another by then, it fails with
 * the words that it has now, and the next try is for those.
 * @param {Memory} memory
 * @param {string} verb
 */
function changeSender({ id, version }, verb) {
  /** @type {(body: Params) => Promise<string>} */
  return async (body) => {
    try {
      return await post(`memories/${id}/${verb}`, { ...body, version });
    } catch (error) {
      if (!(error instanceof ApiError) || error.code !== "version_conflict") throw error;
      /** @type {Memory} */
      const current = await get(`memories/${id}`);
      version = current.version;
      const quote = current.content.slice(0, 1000);
      throw Object.assign(new Error("this memory was corrected since you opened it"), {
        hint: "Save again to go ahead. It now says:",
        quote,
      });
    }
  };
}

/**
 * @param {Memory} memory
 * @param {Saved} saved
 */
export function askToCorrect(memory, saved) {
  const [words, day] = [wordsField(memory.content), dayField(memory.occurred_at)];
  const reason = h("input", { name: "reason", autocomplete: "off" });
  const send = changeSender(memory, "correct");
  const confirm = async () => {
    const id = await send({ content: words.value, at: day.changed(), reason: reason.value });
    toast(id === memory.id ? "Nothing was changed." : "Corrected.");
    saved(id);
  };
  ask(
    { title: "Correct this memory", verb: "Save", confirm },
    h(
      "p",
      {},
      "For what was never right: the new words stand for the past too, and the old are kept as an earlier version.",
      canChange(memory) && " If it was true and no longer is, use “This has changed”.",
    ),
    h("label", {}, "What it should say", words),
    h("label", {}, "When it happened, or became true", day.input),
    h("label", {}, "Why (optional)", reason),
  );
}

/**
 * A goal changes by its priority, and a passage with its file.
 * @param {Memory} memory
 */
export const canChange = (memory) => memory.status === "active" && memory.type !== "goal" && !memory.cite;

/**
 * @param {Memory} memory
 * @param {Saved} saved
 */
export function askWhatChanged(memory, saved) {
  const [words, day] = [wordsField(memory.content), dayField()];
  const send = changeSender(memory, "change");
  const confirm = async () => {
    const id = await send({ content: words.value, at: day.changed() });
    toast("Changed. The past keeps the old words.");
    saved(id);
  };
  ask(
    { title: "This has changed", verb: "Save", confirm },
    h("p", {}, "The old memory stays true of the past, where “As of” and the timeline find it."),
    h("label", {}, "What is true now", words),
    h("label", {}, "Since", day.input),
  );
}
