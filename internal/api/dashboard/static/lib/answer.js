// An answer as it comes. It belongs to no page, so it goes on while the user looks at another.

import { chat } from "./api.js";
import { holdWindow } from "./dom.js";
import { asProblem } from "./widgets.js";

/** @import { ChatEvent, ChatRequest, Problem } from "./api.js" */
/** @import { Turn } from "./turn.js" */

export class Answer {
  /** @type {ChatEvent[]} with each run of text as one */
  events = [];
  /** @type {Problem | undefined} */
  problem;
  isOver = false;
  heardAt = Date.now();
  onchange = () => {};
  #stopping = new AbortController();

  /**
   * @param {ChatRequest} request
   * @param {Turn} [earlier] what a first try left, if this is another
   */
  constructor(request, earlier) {
    this.request = request;
    this.earlier = earlier;
    this.isStored = Boolean(earlier);
    this.ended = holdWindow(this.#listen());
  }

  stop() {
    this.#stopping.abort();
  }

  get wasStopped() {
    return this.#stopping.signal.aborted;
  }

  async #listen() {
    try {
      for await (const event of chat(this.request, this.#stopping.signal)) {
        const last = this.events.at(-1);
        if (event.type === "start") this.isStored = true;
        else if (event.type === "text" && last?.type === "text") last.text = (last.text ?? "") + (event.text ?? "");
        else this.events.push(event);
        this.heardAt = Date.now();
        this.onchange();
      }
    } catch (error) {
      this.problem = this.wasStopped ? { message: "you stopped this answer" } : asProblem(error);
    }
    this.isOver = true;
  }
}
