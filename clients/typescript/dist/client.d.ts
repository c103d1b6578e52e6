import { Listing } from "./listing.js";
import type * as In from "./requests.js";
import type * as Out from "./resources.js";
import { type CallOptions, type ClientOptions, type WriteOptions } from "./transport.js";
type Reading = In.InScope & CallOptions;
type Writing = In.InScope & WriteOptions;
/** A client of hexisd's HTTP API. It holds no state, so one serves a whole program. */
export declare class Hexis {
    #private;
    constructor(options?: ClientOptions);
    /** Stores a memory of up to 1 MiB. It can be recalled at once. */
    remember(content: string, options: Writing & In.MemoryDetails): Promise<Out.Memory>;
    /** Stores up to 1,000 memories, all or none. Give the scope once, or in each item. */
    rememberAll(items: readonly In.NewMemory[], options?: Partial<Writing>): Promise<Out.Memory[]>;
    /** Finds the memories that best answer a query, best first. */
    recall(query: string, options: In.InScopes & CallOptions & In.RecallOptions): Promise<Out.Recalled>;
    /** Packs the profile and the memories that bear on a query into text for a prompt. */
    hydrate(query: string, options: In.InScopes & CallOptions & In.HydrateOptions): Promise<Out.Hydration>;
    /** What lasts about a scope's user, most important first. */
    profile({ scope, ...options }: Reading & {
        token_budget?: number;
    }): Promise<Out.ProfileEntry[]>;
    /** Gets a memory, by the id of any of its versions. */
    get(id: string, options: Reading): Promise<Out.Memory>;
    /** Changes part of a memory, and keeps the old version in its history. */
    update(id: string, { scope, ...changes }: Writing & In.Changes): Promise<Out.Memory>;
    /** Archives a memory. `restore` undoes it. */
    forget(id: string, options: Writing & {
        with_sources?: boolean;
    }): Promise<Out.Memory>;
    restore(id: string, { scope, ...options }: Writing): Promise<Out.Memory>;
    /** Lists a scope's memories, the last stored first. */
    memories(options: Reading & In.ListOptions): Listing<Out.Memory>;
    /** Lists a memory's versions, oldest first. */
    history(id: string, options: Reading): Listing<Out.Version>;
    /** The turns and passages that a memory was learned from. */
    sources(id: string, options: Reading): Promise<Out.Source[]>;
    /** Lists the scopes that hold memories, by name. */
    scopes(options?: CallOptions): Listing<Out.Scope>;
    /** Adds up to 1,000 messages to a thread, all or none, and returns their numbers. What is said also becomes memories. */
    appendMessages(thread: string, messages: readonly In.NewMessage[], options: Writing): Promise<number[]>;
    /** Lists a thread's messages, oldest first by default. */
    messages(thread: string, options: Reading & {
        order?: "oldest" | "newest";
    }): Listing<Out.Message>;
    /** Erases a thread's last message, and returns it. */
    popMessage(thread: string, options: Writing): Promise<Out.Message | null>;
    /** Gives a thread as chat messages that fit a budget, which is 8,000 tokens by default. */
    context(thread: string, options: Reading & {
        token_budget?: number;
    }): Promise<Out.Context>;
    /** Lists a scope's threads, the last begun first. */
    threads(options: Reading): Listing<Out.Thread>;
    /** Stores a file as `hexis ingest` does. The name's extension suggests the format, and the same name again replaces it. */
    upload(name: string, content: In.FileContent, options: Reading & In.UploadOptions): Promise<Out.Upload>;
    /** Lists a scope's documents, by name. */
    documents(options: Reading): Listing<Out.StoredDocument>;
    /** Deletes a memory for good, with all its versions. */
    erase(id: string, options: Writing & In.ErasureOptions & In.Expecting): Promise<Out.Erasure>;
    /** Deletes a thread for good, with what was learned from it alone. */
    eraseThread(thread: string, options: Writing & In.Expecting): Promise<Out.Erasure>;
    /** Deletes a document for good, with what was learned from it alone. */
    eraseDocument(name: string, options: Writing & In.Expecting): Promise<Out.Erasure>;
    /** Deletes everything in a scope for good. */
    eraseScope(scope: string, options?: WriteOptions & In.Expecting): Promise<Out.Erasure>;
    /** Says what an erasure would take, and changes nothing. `name` is a memory's id, or the name of a thread or a scope. */
    previewErasure(kind: Out.ErasureKind, name: string, options: Reading & In.ErasureOptions): Promise<Out.Erasure>;
}
export {};
