// Only compiled, beside the api.ts that openapi-typescript makes of a running hexisd's /openapi.json.

import type * as Client from "hexis-memory";
import type { paths } from "./api.js";

type Content<Payload> = Payload extends { content: { "application/json": infer Json } } ? Json : never;
type Body<Operation extends { requestBody?: unknown }> = Content<Operation["requestBody"]>;
type Answer<Operation extends { responses: { 200: unknown } }> = Content<Operation["responses"][200]>;
type Item<List> = NonNullable<List> extends (infer Element)[] ? Element : never;

type Create = Body<paths["/api/v1/memories"]["post"]>;
type Update = Body<paths["/api/v1/memories/{id}"]["patch"]>;
type Recall = Body<paths["/api/v1/recall"]["post"]>;
type Hydrate = Body<paths["/api/v1/hydrate"]["post"]>;
type Append = Body<paths["/api/v1/threads/{id}/messages"]["post"]>;

const metadata = { cost: 120, tags: ["work"], by: { name: "Ada" }, gone: null };
const where = { cost: { $gt: 100 }, $or: [{ "by.name": "Ada" }, { tags: { $contains: "work" } }] };

export const accepted = [
  { scope: "ada", content: "Tea", metadata } satisfies Create,
  { scope: "ada", items: [{ content: "Tea", metadata }] } satisfies Create,
  { metadata } satisfies Update,
  { scope: "ada", query: "tea", where, filter: metadata } satisfies Recall,
  { scope: "ada", query: "tea", where } satisfies Hydrate,
  { scope: "ada", messages: [{ role: "user", content: "Hello", metadata }] } satisfies Append,
  { content: "Tea", metadata } satisfies Body<paths["/api/v1/tools/store"]["post"]>,
  { query: "tea", metadata_filter: metadata } satisfies Body<paths["/api/v1/tools/retrieve"]["post"]>,
  where satisfies Client.Where,
];

export const refused = [
  // @ts-expect-error: metadata is an object
  { content: "Tea", metadata: "food" } satisfies Create,
  // @ts-expect-error: so is where
  { query: "tea", where: 3 } satisfies Recall,
  // @ts-expect-error: there is no such operator
  { $above: 100 } satisfies Client.Comparison,
];

// The client's types are written by hand, for their comments. A field that only one side has is an error here.
type Unshared<A, B> = Exclude<keyof A, keyof B> | Exclude<keyof B, keyof A>;
type None<Keys extends never> = Keys;
type Named = "query" | "scope" | "scopes";
type Hydration = Answer<paths["/api/v1/hydrate"]["post"]>;
type Erasure = Answer<paths["/api/v1/erasure"]["post"]>;

export type Agreement = [
  None<Unshared<Client.NewMemory, Extract<Create, { content: string }>>>,
  None<Unshared<Client.Changes, Update>>,
  None<Unshared<Client.RecallOptions, Omit<Recall, Named>>>,
  None<Unshared<Client.HydrateOptions, Omit<Hydrate, Named>>>,
  None<Unshared<Client.Memory, Answer<paths["/api/v1/memories/{id}"]["get"]>>>,
  None<Unshared<Client.Hydration, Hydration>>,
  None<Unshared<Client.Hit, Item<Hydration["memories"]>>>,
  None<Unshared<Client.Why, Item<Hydration["memories"]>["why"]>>,
  None<Unshared<Client.ProfileEntry, Item<Hydration["profile"]>>>,
  None<Unshared<Client.Version, Item<Answer<paths["/api/v1/memories/{id}/history"]["get"]>["versions"]>>>,
  None<Unshared<Client.Source, Item<Answer<paths["/api/v1/memories/{id}/sources"]["get"]>["sources"]>>>,
  None<Unshared<Client.Scope, Item<Answer<paths["/api/v1/scopes"]["get"]>["scopes"]>>>,
  None<Unshared<Client.Thread, Item<Answer<paths["/api/v1/threads"]["get"]>["threads"]>>>,
  None<Unshared<Client.Message, Item<Answer<paths["/api/v1/threads/{id}/messages"]["get"]>["messages"]>>>,
  None<Unshared<Client.Context, Answer<paths["/api/v1/threads/{id}/context"]["get"]>>>,
  None<Unshared<Client.StoredDocument, Item<Answer<paths["/api/v1/documents"]["get"]>["documents"]>>>,
  None<Unshared<Client.Erasure, Erasure>>,
  None<Unshared<Client.Erasure["counts"], Erasure["counts"]>>,
  None<Unshared<Client.ErasureItem, Item<Erasure["goes"]>>>,
];
