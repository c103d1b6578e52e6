import { checkScope, encodeFile, route } from "./encode.js";
import { Listing } from "./listing.js";
import { Transport } from "./transport.js";
/** A client of hexisd's HTTP API. It holds no state, so one serves a whole program. */
export class Hexis {
    #http;
    constructor(options = {}) {
        this.#http = new Transport(options);
    }
    /** Stores a memory of up to 1 MiB. It can be recalled at once. */
    async remember(content, options) {
        return this.#http.write("POST memories", { ...scoped(options), content });
    }
    /** Stores up to 1,000 memories, all or none. Give the scope once, or in each item. */
    async rememberAll(items, options = {}) {
        return (await this.#http.write("POST memories", { ...options, items })).memories;
    }
    /** Finds the memories that best answer a query, best first. */
    async recall(query, options) {
        return this.#http.read("POST recall", { ...options, query });
    }
    /** Packs the profile and the memories that bear on a query into text for a prompt. */
    async hydrate(query, options) {
        return this.#http.read("POST hydrate", { ...options, query });
    }
    /** What lasts about a scope's user, most important first. */
    async profile({ scope, ...options }) {
        const target = route `GET scopes/${checkScope(scope)}/profile`;
        return (await this.#http.read(target, options)).profile;
    }
    /** Gets a memory, by the id of any of its versions. */
    async get(id, options) {
        return this.#http.read(route `GET memories/${id}`, scoped(options));
    }
    /** Changes part of a memory, and keeps the old version in its history. */
    async update(id, { scope, ...changes }) {
        return this.#http.write(route `PATCH memories/${id}?scope=${checkScope(scope)}`, changes);
    }
    /** Archives a memory. `restore` undoes it. */
    async forget(id, options) {
        return this.#http.write(route `DELETE memories/${id}`, scoped(options));
    }
    async restore(id, { scope, ...options }) {
        return this.#http.write(route `POST memories/${id}/restore?scope=${checkScope(scope)}`, options);
    }
    /** Lists a scope's memories, the last stored first. */
    memories(options) {
        return this.#list("GET memories", "memories", scoped(options));
    }
    /** Lists a memory's versions, oldest first. */
    history(id, options) {
        return this.#list(route `GET memories/${id}/history`, "versions", scoped(options));
    }
    /** The turns and passages that a memory was learned from. */
    async sources(id, options) {
        return (await this.#http.read(route `GET memories/${id}/sources`, scoped(options))).sources;
    }
    /** Lists the scopes that hold memories, by name. */
    scopes(options = {}) {
        return this.#list("GET scopes", "scopes", options);
    }
    /** Adds up to 1,000 messages to a thread, all or none, and returns their numbers. What is said also becomes memories. */
    async appendMessages(thread, messages, options) {
        const target = route `POST threads/${thread}/messages`;
        return (await this.#http.write(target, { ...scoped(options), messages })).seqs;
    }
    /** Lists a thread's messages, oldest first by default. */
    messages(thread, options) {
        return this.#list(route `GET threads/${thread}/messages`, "messages", scoped(options));
    }
    /** Erases a thread's last message, and returns it. */
    async popMessage(thread, options) {
        const target = route `DELETE threads/${thread}/messages/last`;
        return (await this.#http.write(target, scoped(options))).message;
    }
    /** Gives a thread as chat messages that fit a budget, which is 8,000 tokens by default. */
    async context(thread, options) {
        return this.#http.read(route `GET threads/${thread}/context`, scoped(options));
    }
    /** Lists a scope's threads, the last begun first. */
    threads(options) {
        return this.#list("GET threads", "threads", scoped(options));
    }
    /** Stores a file as `hexis ingest` does. The name's extension suggests the format, and the same name again replaces it. */
    async upload(name, content, options) {
        return this.#http.upload(route `PUT documents/${name}`, encodeFile(content), scoped(options));
    }
    /** Lists a scope's documents, by name. */
    documents(options) {
        return this.#list("GET documents", "documents", scoped(options));
    }
    /** Deletes a memory for good, with all its versions. */
    async erase(id, options) {
        return this.#http.write("POST erasure", { ...scoped(options), kind: "memory", name: id });
    }
    /** Deletes a thread for good, with what was learned from it alone. */
    async eraseThread(thread, options) {
        return this.#http.write(route `DELETE threads/${thread}`, scoped(options));
    }
    /** Deletes a document for good, with what was learned from it alone. */
    async eraseDocument(name, options) {
        return this.#http.write("POST erasure", { ...scoped(options), kind: "document", name });
    }
    /** Deletes everything in a scope for good. */
    async eraseScope(scope, options = {}) {
        return this.#http.write("POST erasure", { ...scoped({ ...options, scope }), kind: "scope" });
    }
    /** Says what an erasure would take, and changes nothing. `name` is a memory's id, or the name of a thread or a scope. */
    async previewErasure(kind, name, options) {
        return this.#http.read("GET erasure", { ...scoped(options), kind, name });
    }
    #list(target, key, options) {
        return new Listing(async (page) => {
            const answer = await this.#http.read(target, { ...options, ...page });
            return { items: answer[key], next_cursor: answer.next_cursor };
        });
    }
}
function scoped(options) {
    return { ...options, scope: checkScope(options?.scope) };
}
