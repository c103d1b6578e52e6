import { checkScope, encodeFile, route } from "./encode.js";
import { Listing } from "./listing.js";
import type * as In from "./requests.js";
import type * as Out from "./resources.js";
import { type CallOptions, type ClientOptions, Transport, type WriteOptions } from "./transport.js";

type Reading = In.InScope & CallOptions;
type Writing = In.InScope & WriteOptions;

/** A client of hexisd's HTTP API. It holds no state, so one serves a whole program. */
export class Hexis {
  readonly #http: Transport;

  constructor(options: ClientOptions = {}) {
    this.#http = new Transport(options);
  }

  /** Stores a memory of up to 1 MiB. It can be recalled at once. */
  async remember(content: string, options: Writing & In.MemoryDetails): Promise<Out.Memory> {
    return this.#http.write("POST memories", { ...scoped(options), content });
  }

  /** Stores up to 1,000 memories, all or none. Give the scope once, or in each item. */
  async rememberAll(items: readonly In.NewMemory[], options: Partial<Writing> = {}): Promise<Out.Memory[]> {
    return (await this.#http.write<{ memories: Out.Memory[] }>("POST memories", { ...options, items })).memories;
  }

  /** Finds the memories that best answer a query, best first. */
  async recall(query: string, options: In.InScopes & CallOptions & In.RecallOptions): Promise<Out.Recalled> {
    return this.#http.read("POST recall", { ...options, query });
  }

  /** Packs the profile and the memories that bear on a query into text for a prompt. */
  async hydrate(query: string, options: In.InScopes & CallOptions & In.HydrateOptions): Promise<Out.Hydration> {
    return this.#http.read("POST hydrate", { ...options, query });
  }

  /** What lasts about a scope's user, most important first. */
  async profile({ scope, ...options }: Reading & { token_budget?: number }): Promise<Out.ProfileEntry[]> {
    const target = route`GET scopes/${checkScope(scope)}/profile`;
    return (await this.#http.read<{ profile: Out.ProfileEntry[] }>(target, options)).profile;
  }

  /** Gets a memory, by the id of any of its versions. */
  async get(id: string, options: Reading): Promise<Out.Memory> {
    return this.#http.read(route`GET memories/${id}`, scoped(options));
  }

  /** Changes part of a memory, and keeps the old version in its history. */
  async update(id: string, { scope, ...changes }: Writing & In.Changes): Promise<Out.Memory> {
    return this.#http.write(route`PATCH memories/${id}?scope=${checkScope(scope)}`, changes);
  }

  /** Archives a memory. `restore` undoes it. */
  async forget(id: string, options: Writing & { with_sources?: boolean }): Promise<Out.Memory> {
    return this.#http.write(route`DELETE memories/${id}`, scoped(options));
  }

  async restore(id: string, { scope, ...options }: Writing): Promise<Out.Memory> {
    return this.#http.write(route`POST memories/${id}/restore?scope=${checkScope(scope)}`, options);
  }

  /** Lists a scope's memories, the last stored first. */
  memories(options: Reading & In.ListOptions): Listing<Out.Memory> {
    return this.#list("GET memories", "memories", scoped(options));
  }

  /** Lists a memory's versions, oldest first. */
  history(id: string, options: Reading): Listing<Out.Version> {
    return this.#list(route`GET memories/${id}/history`, "versions", scoped(options));
  }

  /** The turns and passages that a memory was learned from. */
  async sources(id: string, options: Reading): Promise<Out.Source[]> {
    return (await this.#http.read<{ sources: Out.Source[] }>(route`GET memories/${id}/sources`, scoped(options))).sources;
  }

  /** Lists the scopes that hold memories, by name. */
  scopes(options: CallOptions = {}): Listing<Out.Scope> {
    return this.#list("GET scopes", "scopes", options);
  }

  /** Adds up to 1,000 messages to a thread, all or none, and returns their numbers. What is said also becomes memories. */
  async appendMessages(thread: string, messages: readonly In.NewMessage[], options: Writing): Promise<number[]> {
    const target = route`POST threads/${thread}/messages`;
    return (await this.#http.write<{ seqs: number[] }>(target, { ...scoped(options), messages })).seqs;
  }

  /** Lists a thread's messages, oldest first by default. */
  messages(thread: string, options: Reading & { order?: "oldest" | "newest" }): Listing<Out.Message> {
    return this.#list(route`GET threads/${thread}/messages`, "messages", scoped(options));
  }

  /** Erases a thread's last message, and returns it. */
  async popMessage(thread: string, options: Writing): Promise<Out.Message | null> {
    const target = route`DELETE threads/${thread}/messages/last`;
    return (await this.#http.write<{ message: Out.Message | null }>(target, scoped(options))).message;
  }

  /** Gives a thread as chat messages that fit a budget, which is 8,000 tokens by default. */
  async context(thread: string, options: Reading & { token_budget?: number }): Promise<Out.Context> {
    return this.#http.read(route`GET threads/${thread}/context`, scoped(options));
  }

  /** Lists a scope's threads, the last begun first. */
  threads(options: Reading): Listing<Out.Thread> {
    return this.#list("GET threads", "threads", scoped(options));
  }

  /** Stores a file as `hexis ingest` does. The name's extension suggests the format, and the same name again replaces it. */
  async upload(name: string, content: In.FileContent, options: Reading & In.UploadOptions): Promise<Out.Upload> {
    return this.#http.upload(route`PUT documents/${name}`, encodeFile(content), scoped(options));
  }

  /** Lists a scope's documents, by name. */
  documents(options: Reading): Listing<Out.StoredDocument> {
    return this.#list("GET documents", "documents", scoped(options));
  }

  /** Deletes a memory for good, with all its versions. */
  async erase(id: string, options: Writing & In.ErasureOptions & In.Expecting): Promise<Out.Erasure> {
    return this.#http.write("POST erasure", { ...scoped(options), kind: "memory", name: id });
  }

  /** Deletes a thread for good, with what was learned from it alone. */
  async eraseThread(thread: string, options: Writing & In.Expecting): Promise<Out.Erasure> {
    return this.#http.write(route`DELETE threads/${thread}`, scoped(options));
  }

  /** Deletes a document for good, with what was learned from it alone. */
  async eraseDocument(name: string, options: Writing & In.Expecting): Promise<Out.Erasure> {
    return this.#http.write("POST erasure", { ...scoped(options), kind: "document", name });
  }

  /** Deletes everything in a scope for good. */
  async eraseScope(scope: string, options: WriteOptions & In.Expecting = {}): Promise<Out.Erasure> {
    return this.#http.write("POST erasure", { ...scoped({ ...options, scope }), kind: "scope" });
  }

  /** Says what an erasure would take, and changes nothing. `name` is a memory's id, or the name of a thread or a scope. */
  async previewErasure(kind: Out.ErasureKind, name: string, options: Reading & In.ErasureOptions): Promise<Out.Erasure> {
    return this.#http.read("GET erasure", { ...scoped(options), kind, name });
  }

  #list<T>(target: string, key: string, options: object): Listing<T> {
    return new Listing(async (page) => {
      const answer = await this.#http.read<Record<string, unknown>>(target, { ...options, ...page });
      return { items: answer[key] as T[], next_cursor: answer.next_cursor as string | null };
    });
  }
}

function scoped(options: Reading): CallOptions & Record<string, unknown> {
  return { ...options, scope: checkScope(options?.scope) };
}
