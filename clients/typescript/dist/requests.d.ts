import type { MemoryType } from "./resources.js";
/** Fields that may be left out, or be undefined. */
type Optional<T> = {
    [Key in keyof T]?: T[Key] | undefined;
};
/** An instant; or text, in which a date or a month is read in the scope's time zone. */
export type Time = Date | string;
/** Anything that JSON can hold. */
export type Metadata = object;
export interface InScope {
    /** Whose memories these are, such as a user's id. */
    scope: string;
}
export type InScopes = (InScope & {
    scopes?: never;
}) | {
    scopes: readonly string[];
    scope?: never;
};
type Value = string | number | boolean | null | readonly Value[] | {
    [key: string]: Value;
    [operator: `$${string}`]: never;
};
export interface Comparison {
    $eq?: Value;
    $ne?: Value;
    $gt?: number | string;
    $gte?: number | string;
    $lt?: number | string;
    $lte?: number | string;
    $in?: readonly Value[];
    $nin?: readonly Value[];
    $exists?: boolean;
    /** An array has the element, or a string the substring. */
    $contains?: Value;
    $not?: Comparison;
}
/** Conditions on metadata, such as `{ cost: { $gt: 100 } }`. A bare value means equal, and "a.b" reaches inside a. */
export interface Where {
    $and?: readonly Where[];
    $or?: readonly Where[];
    $not?: Where;
    [key: string]: Value | Comparison | Where | readonly Where[] | undefined;
}
export type MemoryDetails = Optional<{
    /** `semantic` by default. */
    type: MemoryType;
    /** From 0 to 1; 0.5 by default. */
    importance: number;
    occurred_at: Time;
    speaker: string;
    thread: string;
    /** In a slot, the latest by `occurred_at` supersedes the rest. */
    slot: string;
    /** Your own id for it. If the scope has it already, that memory comes back unchanged. */
    external_id: string;
    source: unknown;
    metadata: Metadata;
    options: Optional<{
        confidence: number;
        trust_level: number;
        supersedes: string;
        derived_from: readonly string[];
        concepts: readonly string[];
        /** An interval such as "1 hour", which makes it working memory. */
        expires_in: string;
        /** Working memory that becomes long-term when it expires. */
        promote: boolean;
    }>;
}>;
export type NewMemory = MemoryDetails & Optional<InScope> & {
    content: string;
};
export type Changes = Optional<{
    content: string;
    importance: number;
    confidence: number;
    occurred_at: Time;
    /** Top-level keys to set. A null removes one, and the others stay. */
    metadata: Metadata;
    /** Kept in the history. */
    reason: string;
    /** The version that you read. If the memory has another by now, the call fails with `version_conflict`. */
    if_version: number;
}>;
type Conditions = Optional<{
    where: Where;
    /** Only what occurred then or later. */
    since: Time;
    /** Only what occurred before then. */
    until: Time;
}>;
export type ListOptions = Conditions & Optional<{
    type: MemoryType;
    status: "active" | "superseded" | "archived" | "all";
    external_id: string;
    slot: string;
    thread: string;
    /** Of storing; `newest` by default. */
    order: "newest" | "oldest";
}>;
type SearchOptions = Conditions & Optional<{
    /** What the metadata must contain. */
    filter: Metadata;
    /** What was true then. A date means the end of that day. */
    as_of: Time;
    min_score: number;
    /** Ids to leave out. */
    exclude: readonly string[];
    token_budget: number;
    /** Reorder the best with a cross-encoder: slower, and a little better. */
    deep: boolean;
    keyword_only: boolean;
    query_vector: readonly number[];
    query_space: number;
}>;
export type RecallOptions = SearchOptions & Optional<{
    /** From 1 to 1,000; 10 by default. */
    limit: number;
    types: readonly MemoryType[];
    min_importance: number;
    thread: string;
    /** Search working memory instead. */
    working: boolean;
}>;
export type HydrateOptions = SearchOptions & Optional<{
    /** False leaves the profile out. */
    profile: boolean;
    /** True adds who Hexis's own agent is. */
    identity: boolean;
    /** Label each entry of the text with the first eight digits of its id. */
    ids: boolean;
}>;
/** A message in the shape of OpenAI's chat or Responses API, Anthropic's, or the Vercel AI SDK's. */
export type NewMessage = object | Optional<{
    role: "system" | "developer" | "user" | "assistant" | "tool";
    content: string | readonly object[] | null;
    /** The speaker. */
    name: string;
    metadata: Metadata;
    occurred_at: Time;
    /** The thread stores only one message with this key. */
    idempotency_key: string;
    /** Have the background model draw facts from a user's message. */
    learn: boolean;
}>;
export type ErasureOptions = Optional<{
    /** For a memory, also the turns and passages that it was learned from. */
    with_sources: boolean;
    /** Of each list in the report; 50 by default. */
    limit: number;
}>;
export type Expecting = Optional<{
    /** A preview's digest. Nothing is erased if anything else would now go. */
    expect: string;
}>;
/** A string is the file's text, and not its path. */
export type FileContent = Blob | ArrayBuffer | ArrayBufferView | string;
export interface UploadOptions {
    /** Such as `csv`, if the name and the content do not tell. */
    format?: string;
    /** Such as `shift_jis`, for text that is neither Unicode nor Windows-1252. */
    encoding?: string;
    /** For a chat whose dates could be read in more than one way. */
    date_order?: "dmy" | "mdy" | "ymd";
    /** Stores tokens, passwords in URLs and private keys without redacting them. */
    keep_secrets?: boolean;
}
export {};
