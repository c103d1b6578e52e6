// The brain and scope pickers. They show what the address says, whether or not their lists can be fetched.

import { get, post } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { checkHealthSoon, retryAfterOutage } from "./health.js";
import { go, place } from "./place.js";
import { select } from "./widgets.js";

const newScope = ""; // no scope can have this name

export class Pickers {
  #brain = select([], "", (brain) => this.#chooseBrain(brain), { id: "brain" });
  #scope = select([], "", (scope) => this.#chooseScope(scope), { id: "scope" });
  /** @type {{ default: string, brains: string[] }} */
  #known = { default: "", brains: [] };
  /** @type {Map<string, string[]>} by brain */
  #scopes = new Map();
  #drawn = "";

  node = h(
    "div",
    { class: "pickers" },
    h("label", {}, h("span", {}, "Brain"), this.#brain),
    h("label", {}, h("span", {}, "Scope"), this.#scope),
  );

  /**
   * @param {boolean} hasScope
   * @param {AbortSignal} signal
   */
  follow(hasScope, signal) {
    this.#scope.disabled = !hasScope;
    this.#draw();
    this.#load(signal);
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    const { brain } = place();
    try {
      this.#known = await get("brains", {}, signal);
      this.#draw();
      /** @type {{ scopes: string[] }} */
      const { scopes } = await get("scopes", {}, signal);
      this.#scopes.set(brain, scopes);
      this.#draw();
    } catch (error) {
      // Whatever keeps the lists from loading also stops the page, which says why.
      retryAfterOutage(this.node, error, () => this.#load(signal));
    }
  }

  #draw() {
    const { brain, scope } = place();
    const chosenBrain = brain || this.#known.default;
    const brains = [...new Set([...this.#known.brains.toSorted(), chosenBrain])];
    const scopes = [...new Set(["default", ...(this.#scopes.get(brain) ?? []), scope])];
    // Replacing the options would close a list that is open.
    if (this.#drawn !== JSON.stringify([brains, scopes])) {
      this.#drawn = JSON.stringify([brains, scopes]);
      this.#brain.replaceChildren(...brains.map((name) => new Option(name || "The default", name)));
      this.#scope.replaceChildren(...scopes.map((name) => new Option(name, name)), h("hr"), new Option("New scope…", newScope));
    }
    this.#brain.value = chosenBrain;
    this.#scope.value = this.#scope.disabled ? "default" : scope; // the agent works in the owner's
  }

  /** @param {string} brain */
  #chooseBrain(brain) {
    go({ brain, scope: "default" });
    checkHealthSoon();
  }

  /** @param {string} scope */
  #chooseScope(scope) {
    const { brain } = place();
    if (scope !== newScope) {
      go({ brain, scope });
      return;
    }
    this.#draw();
    const name = h("input", { name: "scope", required: true, autocomplete: "off", autocapitalize: "none" });
    const confirm = async () => go({ brain, scope: await post("scopes/check", { scope: name.value.trim() }) }, "memories");
    ask(
      { title: "Start a new scope", verb: "Start", confirm },
      h("p", {}, "A scope keeps one person's or project's memories apart from the rest. It is listed once it holds a memory."),
      h("label", {}, "Its name, such as work or user:ana", name),
    );
  }
}
