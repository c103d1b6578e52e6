import { encodeBody, encodeQuery } from "./encode.js";
import { HexisError, invalid } from "./error.js";
const passingStatuses = [429, 502, 503, 504];
const firstPauseMs = 250;
const longestPauseMs = 8000;
const longestRetryAfterSeconds = 60;
/** The answer comes only when the whole file is stored. */
const uploadTimeoutMs = 3_600_000;
export class Transport {
    #url;
    #headers;
    #retries;
    #timeout;
    #fetch;
    constructor(options) {
        const env = globalThis.process?.env ?? {};
        this.#url = checkUrl(options.url ?? (env.HEXIS_HTTP_URL || `http://127.0.0.1:${env.HEXIS_HTTP_PORT || 43817}`));
        this.#headers = new Headers(options.headers);
        const brain = options.brain ?? this.#headers.get("Hexis-Brain") ?? env.HEXIS_BRAIN;
        if (brain)
            this.#headers.set("Hexis-Brain", brain);
        this.#retries = checkWhole("retries", options.retries ?? 3, 0);
        this.#timeout = checkWhole("timeout", options.timeout ?? 60_000, 1);
        this.#fetch = options.fetch;
    }
    /** A route is a method and a path under /api/v1/. The fields go in the body of a POST or a PATCH, and otherwise in the query. */
    read(route, { signal, ...fields }) {
        return this.#send(route, fields, new Headers(this.#headers), signal);
    }
    /** Every attempt has the same key, so the server carries out only one. */
    write(route, { signal, idempotency_key, ...fields }) {
        const headers = new Headers(this.#headers);
        headers.set("Idempotency-Key", encodeURIComponent(idempotency_key || crypto.randomUUID()));
        return this.#send(route, fields, headers, signal);
    }
    /** The file is the body, and the fields go in the query. */
    upload(route, file, { signal, ...fields }) {
        const headers = new Headers(this.#headers);
        headers.set("Content-Type", "application/octet-stream");
        return this.#send(route, fields, headers, signal, file);
    }
    async #send(route, fields, headers, signal, file) {
        const [method, path] = route.split(" ");
        let url = `${this.#url}/api/v1/${path}`;
        // Following a redirect would turn a POST into a GET, and carry the headers elsewhere.
        const request = { method, headers, redirect: "manual", ...(file && { body: file }) };
        const timeout = file ? Math.max(this.#timeout, uploadTimeoutMs) : this.#timeout;
        if (method === "POST" || method === "PATCH") {
            headers.set("Content-Type", "application/json");
            request.body = encodeBody(fields);
        }
        else {
            url += encodeQuery(fields);
        }
        for (let attempt = 0;; attempt++) {
            try {
                return await this.#attempt(url, request, timeout, signal);
            }
            catch (error) {
                if (attempt >= this.#retries || !mayPass(error))
                    throw error;
                const backoff = Math.min(firstPauseMs * 2 ** attempt, longestPauseMs);
                await sleep((error.retryAfter ?? 0) * 1000 + backoff * (0.5 + Math.random() / 2), signal);
            }
        }
    }
    async #attempt(url, request, timeout, signal) {
        signal?.throwIfAborted();
        const ending = new AbortController();
        const end = () => ending.abort();
        const timer = setTimeout(end, timeout);
        signal?.addEventListener("abort", end);
        let response;
        let text;
        try {
            response = await (this.#fetch ?? fetch)(url, { ...request, signal: ending.signal });
            text = await response.text();
        }
        catch (cause) {
            signal?.throwIfAborted();
            throw new HexisError(ending.signal.aborted ? timedOut(this.#url, timeout) : unreachable(this.#url, cause), { cause });
        }
        finally {
            clearTimeout(timer);
            signal?.removeEventListener("abort", end);
        }
        return readAnswer(response, text);
    }
}
function checkUrl(text) {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
        throw invalid("the url is not a plain HTTP address", "Give one such as http://127.0.0.1:43817. A password goes in headers.");
    }
    return url.origin + url.pathname.replace(/\/+$/, "");
}
function checkWhole(name, value, least) {
    const most = 2 ** 31 - 1; // a longer timer fires at once
    if (Number.isInteger(value) && value >= least && value <= most)
        return value;
    throw invalid(`${name} is ${value}`, `Give a whole number from ${least} to ${most}.`);
}
function timedOut(url, timeout) {
    const hint = "Allow longer with the option timeout; `hexis doctor` shows what is slow.";
    return { code: "timeout", message: `Hexis at ${url} did not answer within ${timeout} ms`, hint };
}
function unreachable(url, error) {
    const why = (error instanceof Error && error.cause) || error; // Node's own message is only "fetch failed"
    const hint = "Start it with `hexis up`, or give its address as the option url.";
    return { code: "unreachable", message: `Hexis cannot be reached at ${url} (${why})`, hint };
}
function readAnswer(response, text) {
    const { ok, status, headers } = response;
    const answer = parseJson(text);
    if (ok && answer && typeof answer === "object")
        return answer;
    const failure = answer?.error?.hint === undefined ? foreignAnswer(status, text) : answer.error;
    throw new HexisError(failure, { status, retryAfter: secondsToWait(headers.get("Retry-After")) });
}
function foreignAnswer(status, text) {
    const message = `the answer, with status ${status}, is not from Hexis: ${JSON.stringify(text.slice(0, 200))}`;
    return { code: "bad_answer", message, hint: "Check the url, and any proxy in front of Hexis." };
}
/** Undefined if the text is not JSON. */
export function parseJson(text) {
    try {
        return JSON.parse(text);
    }
    catch {
        return undefined;
    }
}
/** Retry-After holds seconds or a date. */
function secondsToWait(header) {
    if (!header)
        return undefined;
    const seconds = Number.isNaN(Number(header)) ? (Date.parse(header) - Date.now()) / 1000 : Number(header);
    return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}
function mayPass(error) {
    if (!(error instanceof HexisError) || (error.retryAfter ?? 0) > longestRetryAfterSeconds)
        return false;
    return error.status === undefined || passingStatuses.includes(error.status);
}
/** Ends early if the signal is aborted. */
function sleep(ms, signal) {
    return new Promise((resolve) => {
        const wake = () => {
            clearTimeout(timer);
            signal?.removeEventListener("abort", wake);
            resolve();
        };
        const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
        signal?.addEventListener("abort", wake);
    });
}
