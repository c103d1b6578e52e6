// The client against a running hexisd. tests/typescript_test.go starts it, and sets HEXIS_HTTP_URL and HEXIS_BRAIN.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Hexis, HexisError } from "hexis-memory";

const hexis = new Hexis();
const contents = (items: { content: string }[]) => items.map((item) => item.content);

test("a memory is stored, changed, forgotten, restored and erased", async () => {
  const scope = "life/of ada?#%é";
  const occurred_at = new Date("2024-03-01T10:00:00Z");
  const first = await hexis.remember("She drinks tea", { scope, occurred_at, external_id: "a&b", metadata: { cups: 2, old: 1 } });
  assert.deepEqual([first.scope, first.version, new Date(first.occurred_at)], [scope, 1, occurred_at]);

  const second = await hexis.update(first.id, { scope, content: "She drinks coffee", metadata: { old: null }, if_version: 1 });
  assert.deepEqual([second.version, second.first_id, second.metadata], [2, first.id, { cups: 2 }]);
  await assert.rejects(hexis.update(first.id, { scope, importance: 1, if_version: 1 }), {
    code: "version_conflict",
    status: 412,
  });
  assert.equal((await hexis.get(first.id, { scope })).id, second.id);
  assert.deepEqual(contents(await hexis.history(first.id, { scope }).toArray()), ["She drinks tea", "She drinks coffee"]);
  assert.deepEqual(contents(await hexis.memories({ scope, external_id: "a&b" }).toArray()), ["She drinks coffee"]);
  await assert.rejects(hexis.get(first.id, { scope: "another" }), { code: "not_found", status: 404 });

  assert.equal((await hexis.forget(first.id, { scope })).status, "archived");
  assert.deepEqual((await hexis.recall("coffee", { scope })).memories, []);
  assert.equal((await hexis.restore(first.id, { scope })).status, "active");

  const preview = await hexis.previewErasure("memory", first.id, { scope });
  assert.deepEqual([preview.is_done, preview.counts.memories], [false, 1]);
  assert.equal((await hexis.erase(first.id, { scope, expect: preview.digest })).is_done, true);
  await assert.rejects(hexis.get(first.id, { scope }), { code: "not_found" });
});

test("recall can be deep", async () => {
  const scope = "deep";
  await hexis.remember("Her sister lives in Porto", { scope });
  await hexis.remember("Her sister keeps bees", { scope });
  const { memories } = await hexis.recall("Where does her sister live?", { scope, deep: true });
  assert.deepEqual(contents(memories), ["Her sister lives in Porto", "Her sister keeps bees"]);
  assert.ok((memories[1]?.why.deep ?? 1) < 1);
});

test("searches take conditions, and read only the scopes that they name", async () => {
  const scope = "buyer";
  await hexis.rememberAll([
    { scope, content: "She bought a pen", occurred_at: "2024-01", metadata: { cost: 3, note: "🎉".slice(0, 1) } },
    { scope, content: "She bought a laptop", occurred_at: "2025-01", metadata: { cost: 900 } },
    { scope: "seller", content: "He bought a van", metadata: { cost: 9000 } },
  ]);
  const where = { cost: { $gt: 100 } };
  assert.deepEqual(contents((await hexis.recall("bought", { scope, where })).memories), ["She bought a laptop"]);
  assert.equal((await hexis.recall("bought", { scopes: [scope, "seller"], where })).memories.length, 2);
  assert.deepEqual(contents(await hexis.memories({ scope, where }).toArray()), ["She bought a laptop"]);
  const [pen, ...rest] = await hexis.memories({ scope, until: new Date("2024-06-01"), type: undefined }).toArray();
  assert.deepEqual([pen?.metadata, rest], [{ cost: 3, note: "\ufffd" }, []]);
  const { text } = await hexis.hydrate("what did she buy? a laptop?", { scope, where, profile: false });
  assert.match(text, /laptop/);
  assert.doesNotMatch(text, /pen|van/);

  await hexis.eraseScope("seller");
  const scopes = (await hexis.scopes().toArray()).map((listed) => listed.scope);
  assert.deepEqual([scopes.includes(scope), scopes.includes("seller")], [true, false]);
});

test("a fact names its sources, and a lasting one enters the profile", { timeout: 120_000 }, async ({ signal }) => {
  const scope = "team/ada";
  const said = await hexis.remember("The train was late", { scope, type: "episodic", speaker: "user" });
  const fact = await hexis.remember("Trains run late", { scope, options: { derived_from: [said.id] } });
  assert.deepEqual(contents(await hexis.sources(fact.id, { scope })), [said.content]);
  const allergy = await hexis.remember("I am allergic to peanuts", { scope, speaker: "user" });
  while (!contents(await hexis.profile({ scope })).includes(allergy.content)) await setTimeout(100, null, { signal });
});

test("a listing fetches pages only as they are needed", async () => {
  let requests = 0;
  const counting = new Hexis({
    fetch(url, request) {
      requests++;
      return fetch(url, request);
    },
  });
  const notes = Array.from({ length: 205 }, (_, i) => `Note ${i}`);
  await hexis.rememberAll(
    notes.map((content) => ({ content })),
    { scope: "pages" },
  );
  const listing = counting.memories({ scope: "pages", order: "oldest" });
  for await (const memory of listing) if (memory.content === "Note 3") break;
  assert.equal(requests, 1);
  assert.deepEqual(contents(await listing.toArray()), notes);
  assert.deepEqual(contents(await listing.toArray(201)), notes.slice(0, 201));
  const { next_cursor: cursor } = await listing.page({ limit: 204 });
  const last = await listing.page({ cursor });
  assert.deepEqual([contents(last.items), last.next_cursor], [["Note 204"], null]);
});

test("a thread is kept, read, shortened and erased", async () => {
  const [thread, scope] = ["chats/1 ?", "talker"];
  const parts = { role: "user", content: [{ type: "text", text: "My cat is Miso" }] };
  const messages = [parts, { role: "assistant", content: "Hello, Miso" }, { role: "user", content: "Oops", metadata: { n: 1 } }];
  assert.deepEqual(await hexis.appendMessages(thread, messages, { scope }), [1, 2, 3]);
  const [newest, , oldest] = await hexis.messages(thread, { scope, order: "newest" }).toArray();
  assert.deepEqual([newest?.metadata, oldest?.item], [{ n: 1 }, parts]);
  assert.equal((await hexis.popMessage(thread, { scope }))?.content, "Oops");
  assert.deepEqual(contents((await hexis.context(thread, { scope })).messages), ["My cat is Miso", "Hello, Miso"]);
  assert.equal((await hexis.threads({ scope }).toArray())[0]?.id, thread);
  assert.equal((await hexis.eraseThread(thread, { scope })).counts.threads, 1);
  assert.deepEqual(await hexis.threads({ scope }).toArray(), []);
  assert.equal(await hexis.popMessage(thread, { scope }), null);
});

test("an error carries the server's hint", async () => {
  await assert.rejects(hexis.remember(" ", { scope: "ada" }), (error) => {
    assert.ok(error instanceof HexisError);
    assert.deepEqual([error.code, error.status], ["invalid", 400]);
    assert.ok(error.hint.length > 0 && error.message.endsWith(error.hint));
    return true;
  });
  await assert.rejects(new Hexis({ brain: "absent" }).recall("tea", { scope: "ada" }), { code: "not_found" });
});

test("an unset variable never widens a request", async () => {
  const unset = undefined as unknown as string;
  const unsent = new Hexis({ fetch: () => assert.fail("it was sent"), retries: 0 });
  const scope = "ada";
  for (const call of [
    () => unsent.memories({ scope: unset }).toArray(),
    () => unsent.appendMessages("t", [], { scope: "" }),
    () => unsent.context("t", { scope: unset }),
    () => unsent.eraseScope(unset),
    () => unsent.eraseThread("..", { scope }),
    () => unsent.get(unset, { scope }),
    () => unsent.recall("tea", { scope, where: { $or: [{ project: unset }] } }),
    () => unsent.memories({ scope, since: new Date("soon") }).toArray(),
    () => unsent.update("id", { scope, metadata: { cost: Number.NaN } }),
  ]) {
    await assert.rejects(async () => call(), { code: "invalid" }, String(call));
  }
});

test("a file is uploaded, replaced and erased", async () => {
  const [scope, name] = ["files", "rotas/café?.csv"];
  assert.deepEqual((await hexis.upload(name, "day;cook\nMon;Zoë\n", { scope })).documents, [name]);
  assert.deepEqual(contents(await hexis.memories({ scope }).toArray()), ["day: Mon; cook: Zoë"]);
  const latin = Buffer.from("day,cook\nMon,Zoë\n", "latin1");
  assert.equal((await hexis.upload(name, latin, { scope, encoding: "latin1" })).status, "unchanged");
  assert.equal((await hexis.upload(name, new Blob(["day,cook\nMon,Bo\n"]), { scope })).chunks_superseded, 1);
  await assert.rejects(hexis.upload("a.docx", "Not Word's", { scope }), { code: "unreadable", status: 422 });
  await assert.rejects(hexis.upload("a.txt", {} as Blob, { scope }), /not a file's/);

  assert.equal((await hexis.documents({ scope }).toArray())[0]?.format, "csv");
  assert.equal((await hexis.eraseDocument(name, { scope })).counts.documents, 1);
});
