// Calls to hexisd, for the brain in the address.

import { place, queryString } from "./place.js";

/** @import { Report } from "./health.js" */
/** @import { Params } from "./place.js" */
/** @typedef {{ message: string, hint?: string, code?: string }} Problem */

const unreachable = { code: "unreachable", message: "hexisd is not answering", hint: "Start it with `hexis up`." };
const silent = {
  code: "timeout",
  message: "hexisd is not answering",
  hint: "It may be paused or overloaded: see `hexis doctor`.",
};

// How many seconds to wait. A change gets longest, as giving up does not undo it.
const patience = { health: 6, read: 30, change: 120 };

export class ApiError extends Error {
  /** @param {Problem} problem */
  constructor({ message, hint, code }) {
    super(message);
    this.hint = hint;
    this.code = code;
  }
}

/**
 * Whether a failure came from hexisd or Postgres being away, and not from the request.
 * @param {unknown} error
 */
export const isOutage = (error) => error instanceof ApiError && ["unreachable", "timeout"].includes(error.code ?? "");

/** @type {(path: string, body: Params | null, signal: AbortSignal) => Promise<Response>} */
const send = (path, body, signal) =>
  fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "Hexis-Brain": encodeURIComponent(place().brain) },
    body: body && JSON.stringify(body),
    signal,
  });

/**
 * A reverse proxy's refusal is not in hexisd's shape.
 * @param {number} status
 * @param {string} body
 */
function refusal(status, body) {
  const fallback = {
    ...unreachable,
    message: `the server answered with HTTP ${status}`,
    code: status > 500 ? "unreachable" : "",
  };
  try {
    return new ApiError(JSON.parse(body).error ?? fallback);
  } catch {
    return new ApiError(fallback);
  }
}

/**
 * @param {string} path
 * @param {Params | null} body
 * @param {number} seconds
 * @param {AbortSignal} [signal]
 */
async function exchange(path, body, seconds, signal) {
  const deadline = AbortSignal.timeout(seconds * 1000);
  try {
    const response = await send(path, body, signal ? AbortSignal.any([signal, deadline]) : deadline);
    return { status: response.status, text: await response.text() };
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(deadline.aborted ? silent : unreachable);
  }
}

/** @param {{ status: number, text: string }} response */
function accepted({ status, text }) {
  if (status !== 200) throw refusal(status, text);
  return JSON.parse(text);
}

/**
 * A route that begins with a slash is one of the public API.
 * @template Answer
 * @param {string} route
 * @param {Params} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export async function get(route, params = {}, signal) {
  const path = route.startsWith("/") ? `api/v1${route}` : `api/internal/dashboard/${route}`;
  return accepted(await exchange(path + queryString(params), null, patience.read, signal));
}

/**
 * @template Answer
 * @param {string} route
 * @param {Params} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export async function post(route, body = {}, signal) {
  return accepted(await exchange(`api/internal/dashboard/${route}`, body, patience.change, signal));
}

/**
 * hexisd's report on itself, which it also gives with the status 503.
 * @returns {Promise<Report>}
 */
export async function fetchHealth() {
  const { status, text } = await exchange("health", null, patience.health);
  return accepted({ status: text.startsWith('{"status"') ? 200 : status, text });
}

/**
 * The server-sent events in some text, and the start of the next.
 * @param {string} text
 */
function readEvents(text) {
  const blocks = text.split("\n\n");
  const rest = blocks.pop() ?? "";
  const events = blocks.flatMap((block) => {
    const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
    return name ? [{ name, data: JSON.parse(data) }] : [];
  });
  return { events, rest };
}

/**
 * @typedef {{ name: string, arguments: string, output?: unknown, error?: Problem }} ToolUse
 * @typedef {{ type: "start" } | { type: "text", text?: string } | { type: "tool", tool: ToolUse }
 *   | { type: "warning", warning: Problem }} ChatEvent
 * @typedef {{ message: string, thread: string, scope: string, idempotency_key: string }} ChatRequest
 */

/**
 * Sends a message, and yields the events of its turn.
 * @param {ChatRequest} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<ChatEvent>}
 */
export async function* chat(request, signal) {
  const lost = (/** @type {unknown} */ error) => Promise.reject(signal.aborted ? error : new ApiError(unreachable));
  const response = await send("api/chat", request, signal).catch(lost);
  if (!response.ok || !response.body) throw refusal(response.status, await response.text().catch(lost));
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read().catch(lost); !chunk.done; chunk = await reader.read().catch(lost)) {
    const { events, rest } = readEvents(unfinished + chunk.value);
    unfinished = rest;
    for (const { name, data } of events) {
      if (name === "error") throw new ApiError(data.error);
      if (name === "done") return;
      yield data;
    }
  }
  throw new ApiError({ message: "the answer was cut short", hint: "`hexis logs` shows why." });
}

/**
 * @typedef {{ status: string, notes?: string[], chunks_added: number, chunks_kept: number, chunks_superseded: number }} Ingested
 * @typedef {{ stage: "sending" | "reading" | "storing", done: number, total: number }} Progress
 * @typedef {{ format?: string, encoding?: string, date_order?: string, keep_secrets?: boolean }} Reading
 */

/**
 * Stores a file. It uses XMLHttpRequest because fetch does not tell how much has been sent.
 * @param {{ file: File, brain: string, scope: string, reading: Reading }} what
 * @param {(progress: Progress) => void} report
 * @returns {Promise<Ingested>}
 */
export function upload({ file, brain, scope, reading }, report) {
  const request = new XMLHttpRequest();
  request.open("PUT", `api/v1/documents/${encodeURIComponent(file.name)}${queryString({ scope, ...reading, stream: true })}`);
  request.setRequestHeader("Hexis-Brain", encodeURIComponent(brain));
  request.upload.onprogress = ({ loaded, total }) =>
    report({ stage: loaded < total ? "sending" : "reading", done: loaded, total });
  const lastEvent = () => readEvents(request.responseText).events.at(-1);
  request.onprogress = () => {
    const event = lastEvent();
    if (event?.name === "progress") report({ stage: "storing", ...event.data });
  };
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      const event = lastEvent();
      if (event?.name === "done") resolve(event.data);
      else if (event?.name === "error") reject(new ApiError(event.data.error));
      else if (request.status > 200) reject(refusal(request.status, request.responseText));
      else
        reject(
          new ApiError({ message: "the upload was cut short", hint: "Check that it is a file, and that hexisd is running." }),
        );
    };
    request.send(file);
  });
}
