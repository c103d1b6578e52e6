// Whether Hexis works. One watch serves the banner and the overview, and tells what failed in an outage when it is over.

import { fetchHealth, isOutage } from "./api.js";
import { every } from "./dom.js";

/** @import { Problem } from "./api.js" */

/**
 * @typedef {{ state: string, error?: string, model?: string, disk_full?: string,
 *   servers_down?: Record<string, string>, faults?: Record<string, string>, stalled?: Record<string, string> }} Part
 * @typedef {{ status: string, version: string, database: Part, broker: Part, embedder?: Part, replica?: Part }} Report
 * @typedef {{ report?: Report, isDown: boolean, problems: Problem[] }} Health
 */

const secondsWhileWell = 10;
const secondsInDoubt = 2;

/** @type {Set<(health: Health) => void>} */
const watchers = new Set();
/** @type {Health | undefined} */
let latest;
let nextCheck = 0;

/**
 * Calls `show` with the health, now if it is known and after each check, until the signal aborts.
 * @param {(health: Health) => void} show
 * @param {AbortSignal} [signal]
 */
export function watchHealth(show, signal) {
  if (signal?.aborted) return;
  watchers.add(show);
  signal?.addEventListener("abort", () => watchers.delete(show));
  if (latest) show(latest);
}

export function startHealthChecks() {
  check().finally(() => every(secondsInDoubt, async () => Date.now() >= nextCheck && check()));
}

export function checkHealthSoon() {
  nextCheck = 0;
}

/**
 * Has `retry` called once Hexis works again, if the error was an outage and the element is still on show. It says
 * whether it was one.
 * @param {HTMLElement} element
 * @param {unknown} error
 * @param {() => unknown} retry
 */
export function retryAfterOutage(element, error, retry) {
  if (!isOutage(error)) return false;
  element.dataset.outage = "";
  element.addEventListener("recovered", retry, { once: true });
  checkHealthSoon();
  return true;
}

/**
 * `every` for a page that keeps itself current. An outage is left for the banner to tell of.
 * @param {number} seconds
 * @param {() => Promise<unknown>} refresh
 * @param {AbortSignal} signal
 */
export function poll(seconds, refresh, signal) {
  every(seconds, () => refresh().catch((error) => (isOutage(error) ? checkHealthSoon() : Promise.reject(error))), signal);
}

async function check() {
  nextCheck = Date.now() + secondsWhileWell * 1000;
  latest = await fetchHealth().then(judge, (error) => down(error));
  for (const show of watchers) show(latest);
  if (latest.isDown) {
    checkHealthSoon();
    return;
  }
  for (const element of document.querySelectorAll("[data-outage]")) {
    element.removeAttribute("data-outage");
    element.dispatchEvent(new Event("recovered"));
  }
}

/**
 * Nothing else is worth saying while nothing can be read.
 * @param {Problem} problem
 * @param {Report} [report]
 * @returns {Health}
 */
function down({ message, hint }, report) {
  return { report, isDown: true, problems: [{ message, hint: `${hint} Until then, what is on show may be out of date.` }] };
}

/**
 * @param {Report} report
 * @returns {Health}
 */
function judge(report) {
  const { database, broker, embedder } = report;
  if (database.state === "down") {
    return down({ message: "Postgres is not answering", hint: "`hexis up` starts it, and `hexis doctor` shows why." }, report);
  }
  const messages = [
    database.error,
    database.disk_full,
    ...Object.keys(database.servers_down ?? {}).map((server) => `the Postgres server ${server} is not answering`),
    ...Object.entries(database.stalled ?? {}).map(([brain, why]) => `the brain ${brain} is stalled: ${why}`),
    broker.error && `RabbitMQ is down, so jobs go through Postgres alone: ${broker.error}`,
    embedder &&
      !database.error &&
      !["ready", "off"].includes(embedder.state) &&
      `search is by keyword until the embedding model is ready (${embedder.error || embedder.state})`,
    ...Object.entries(database.faults ?? {}).map(([brain, fault]) => `the brain ${brain} is not served: ${fault}`),
  ];
  const problems = messages.flatMap((message) => (message ? [{ message, hint: "`hexis doctor` shows the fix." }] : []));
  return { report, isDown: false, problems };
}
