// What Hexis answers with. Fields have the HTTP API's names, and times are RFC 3339 text.

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

export type MemoryType = "semantic" | "episodic" | "procedural" | "strategic" | "worldview" | "goal";

export interface Memory {
  /** The current version's id. The id of any earlier version works too. */
  id: string;
  /** The first version's id, which never changes. */
  first_id: string;
  version: number;
  type: MemoryType;
  status: "active" | "superseded" | "archived" | "erased";
  scope: string;
  content: string;
  importance: number;
  confidence: number;
  occurred_at: string;
  created_at: string;
  updated_at: string;
  metadata: Record<string, Json>;
  speaker?: string;
  thread?: string;
  slot?: string;
  external_id?: string;
  source?: Json;
  /** When a later fact superseded it. */
  valid_until?: string;
  /** Set while it is working memory. */
  expires_at?: string;
}

/** A recalled memory. */
export interface Hit extends Memory {
  /** From 0 to 1, and comparable between queries. Under 0.25 is a weak match. */
  score: number;
  why: Why;
}

export interface Why {
  /** Each signal's part of the score. */
  shares: Record<string, number>;
  strength: number;
  speaker: number;
  length: number;
  /** The cosine, where both vectors were known. */
  similarity?: number;
  terms: string[] | null;
  scope: string;
  statement?: number;
  replacement?: number;
  novelty?: number;
  asking?: number;
  first_person?: number;
  detail?: number;
  document?: number;
  deep?: number;
  /** Later memories that may make it out of date. */
  replaced_by?: string[];
}

export interface Warning {
  message: string;
  hint: string;
}

export interface Recalled {
  memories: Hit[];
  /** Set if the answer is degraded, as when it was found by keyword alone. */
  warnings?: Warning[];
}

export interface Hydration extends Recalled {
  /** All of the rest, ready for a prompt. */
  text: string;
  tokens: number;
  identity: Entry[];
  profile: ProfileEntry[];
  goals: Entry[];
  working_memory: Entry[];
  /** How many did not fit, by the name of their array. */
  left_out: Record<string, number>;
}

export interface Entry {
  id: string;
  content: string;
}

export interface ProfileEntry extends Entry {
  kind: "constraint" | "instruction" | "preference" | "fact";
  speaker?: string;
  occurred_at: string;
  is_pinned: boolean;
  replaced_by?: string[];
}

/** A turn or a passage that a memory was learned from. */
export interface Source extends Entry {
  speaker?: string;
  occurred_at: string;
  thread?: string;
}

export interface Version extends Entry {
  version: number;
  importance: number;
  metadata: Record<string, Json>;
  created_at: string;
  reason?: string;
}

export interface Scope {
  scope: string;
  memories: number;
  archived: number;
  last_written_at: string;
}

export interface Thread {
  id: string;
  scope: string;
  messages: number;
  created_at: string;
  updated_at: string;
}

/** A message as chat APIs take it. */
export interface ChatMessage {
  role: string;
  content: string;
  tool_calls?: Json[];
  tool_call_id?: string;
}

export interface Message extends ChatMessage {
  seq: number;
  status: "current" | "outdated" | "forgotten" | "erased";
  /** Set if a model should not be shown it. */
  hidden?: boolean;
  created_at: string;
  metadata: Record<string, Json>;
  speaker?: string;
  memory_id?: string;
  /** The message as it was sent, if it held more than these fields. */
  item?: Record<string, Json>;
}

/** A thread as a prompt: summaries of the older messages, and the newest word for word. */
export interface Context {
  messages: ChatMessage[];
  /** Of the messages that are shown whole. Give them to `hydrate` as `exclude`. */
  memory_ids: string[];
  budget: number;
  tokens: number;
  last_seq: number;
  summaries: number;
  summary_tokens: number;
  pinned_tokens: number;
  pins_left_out: number;
}

export interface Upload {
  path: string;
  status: "stored" | "unchanged";
  /** The names of the documents that it holds. A zip or an export may hold many. */
  documents: string[];
  /** What was guessed or left out. */
  notes?: string[];
  chunks_added: number;
  chunks_kept: number;
  chunks_superseded: number;
}

/** A stored file, or one conversation of an export. */
export interface StoredDocument {
  scope: string;
  name: string;
  /** What citations call it. */
  label: string;
  /** The file that it came from. */
  origin: string;
  format: string;
  chunks: number;
  /** False if it was interrupted: upload it again. */
  is_complete: boolean;
  ingested_at: string;
}

export type ErasureKind = "memory" | "reminder" | "thread" | "document" | "scope";

/** What an erasure would take, or took. */
export interface Erasure {
  kind: ErasureKind;
  scope: string;
  /** False in a preview. */
  is_done: boolean;
  /** Give a preview's as `expect`, to erase only if nothing has changed since. */
  digest: string;
  counts: Record<
    "memories" | "versions" | "messages" | "threads" | "documents" | "beats" | "reminders" | "outbox" | "notes",
    number
  >;
  goes: ErasureItem[];
  goes_left_out: number;
  /** Sources, copies and similar texts that are not erased. */
  stays: ErasureItem[];
  stays_left_out: number;
}

export interface ErasureItem {
  kind: string;
  why: string;
  id?: string;
  thread?: string;
  status?: string;
  text?: string;
}
