// Where the user is. All of it is in the address, so that it can be bookmarked: /?brain=B&scope=S#/page?params

/**
 * What a page is given. The signal aborts when the user leaves it.
 * @typedef {{ params: URLSearchParams, signal: AbortSignal, kept: Kept }} Visit
 * @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Params
 */

/**
 * What is too fine for the address, and is put back when the user comes Back.
 * @typedef {object} Kept
 * @property {number[]} [scrolls]
 * @property {number} [pages] how many of a list were fetched
 * @property {number} [goalPages]
 * @property {string[]} [chosen] what was unfolded in a picture, in order
 * @property {{ x: number, y: number, scale: number, width: number }} [view] of a picture
 */

export function place() {
  const search = new URLSearchParams(location.search);
  const [page, ...query] = location.hash.slice(2).split("?");
  return {
    brain: search.get("brain") ?? "",
    scope: search.get("scope") || "default",
    page,
    params: new URLSearchParams(query.join("?")),
  };
}

/**
 * "?" and the parameters that have a value, or nothing.
 * @param {Params} params
 */
export function queryString(params) {
  const query = new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
  return query.size ? `?${query}` : "";
}

/**
 * @param {string} page
 * @param {Params} params
 */
export function href(page, params = {}) {
  return `#/${page}${queryString(params)}`;
}

// crypto.randomUUID is missing where a proxy serves the dashboard without TLS.
export const randomName = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @type {Map<string, Kept>} by the state of an entry in the history */
const keptByEntry = new Map();

export function keptHere() {
  if (!history.state) history.replaceState(randomName(), "");
  const kept = keptByEntry.get(history.state) ?? {};
  keptByEntry.set(history.state, kept);
  return kept;
}

/** @param {{ brain: string, scope: string }} where */
const address = ({ brain, scope }) => location.pathname + queryString({ brain, scope: scope === "default" ? null : scope });

/** Draws the page in the address again. */
export const redraw = () => dispatchEvent(new PopStateEvent("popstate"));

/**
 * Opens a page afresh in another brain or scope: by default, the same one.
 * @param {{ brain: string, scope: string }} where
 */
export function go(where, page = place().page) {
  history.pushState(null, "", address(where) + href(page));
  redraw();
}

/**
 * Corrects the address to the scope of what it names.
 * @param {string} scope
 */
export function moveToScope(scope) {
  history.replaceState(null, "", address({ brain: place().brain, scope }) + location.hash);
  redraw();
}

/**
 * Notes in the address what the page already shows.
 * @param {Params} changes
 * @param {"push" | "replace"} how
 */
export function record(changes, how = "replace") {
  const { page, params } = place();
  history[`${how}State`](history.state, "", href(page, { ...Object.fromEntries(params), ...changes }));
}

const commandsOfTheMachine = new Set(["up", "down", "logs", "brain", "demo", "help"]);
const commandsOfAScope = new Set(["ingest", "remember", "recall", "timeline", "profile", "map", "threads", "chat", "reminders"]);

/** @param {string} word */
const shellQuoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/**
 * Makes a `hexis` command act on the brain and scope on show. Any other text stays as it is.
 * @param {string} text
 */
export function commandHere(text) {
  const [, name, rest] = text.match(/^hexis ([a-z]+)(.*)$/s) ?? [];
  if (!name || commandsOfTheMachine.has(name)) return text;
  const { brain, scope } = place();
  /** @type {(flag: string, value: string | false) => string} */
  const option = (flag, value) => (value && !rest.includes(flag) ? ` ${flag} ${shellQuoted(value)}` : "");
  return `hexis${option("--brain", brain)} ${name}${rest}${option("--scope", commandsOfAScope.has(name) && scope !== "default" && scope)}`;
}
