import inspect
import pickle
from datetime import UTC, date, datetime, timedelta
from typing import Any, assert_type

from support import HexisTest, contents, wait_for

from hexis_memory import AsyncHexis, Hexis, HexisError, HexisWarning, Memory, NotFoundError, VersionConflictError


class Memories(HexisTest):
    def test_a_memory_keeps_what_it_was_given(self) -> None:
        when, metadata = datetime(2024, 5, 1, 9, 30, 0, 123456, UTC), {"cost": 1.5, "tags": ["é", "😀"], "none": None}
        stored = self.hexis.remember(
            "She bought a kettle",
            scope=self.ada,
            type="episodic",
            importance=0.75,
            occurred_at=when,
            speaker="Bo",
            external_id="order 1&2",
            source={"app": "shop"},
            metadata=metadata,
        )
        assert_type(stored, Memory)
        self.assertEqual((stored.type, stored.importance, stored.occurred_at), ("episodic", 0.75, when))
        self.assertEqual((stored.speaker, stored.source, stored.metadata), ("Bo", {"app": "shop"}, metadata))
        self.assertEqual(self.hexis.get(stored.id, scope=self.ada), stored)
        self.assertEqual(list(self.hexis.memories(scope=self.ada, external_id="order 1&2")), [stored])
        self.assertEqual(stored.model_extra, {}, "the server has a field that the client has no type for")

    def test_deep_recall(self) -> None:
        for content in ("Her sister lives in Porto", "Her sister keeps bees"):
            self.hexis.remember(content, scope=self.ada)
        best, other = self.hexis.recall("Where does her sister live?", scope=self.ada, deep=True)
        self.assertEqual(best.content, "Her sister lives in Porto")
        self.assertLess(other.why.deep, 1)

    def test_half_an_emoji_is_replaced(self) -> None:
        stored = self.hexis.remember("cut \ud83d", scope=self.ada, metadata={"title": "cut \ud83d"})
        self.assertEqual((stored.content, stored.metadata), ("cut \ufffd", {"title": "cut \ufffd"}))

    def test_times_in_each_form(self) -> None:
        for when in (datetime(2024, 5, 1, 0, 0, 0, 5), date(2024, 5, 1), "2024-05"):
            stored = self.hexis.remember(f"It rained: {when!r}", scope=self.ada, occurred_at=when)
            self.assertLess(abs(stored.occurred_at - datetime(2024, 5, 1, tzinfo=UTC)), timedelta(hours=15))
        in_spring = self.hexis.memories(scope=self.ada, since=date(2024, 4, 1), until=datetime(2024, 6, 1, tzinfo=UTC))
        self.assertEqual(len(in_spring.to_list()), 3)
        brief = self.hexis.remember("The kettle is on", scope=self.ada, options={"expires_in": timedelta(minutes=90)})
        self.assertEqual(brief.expires_at, brief.created_at + timedelta(minutes=90))

    def test_updates_and_history(self) -> None:
        first = self.hexis.remember("She lives in Olso", scope=self.ada, metadata={"a": 1, "b": 2})
        second = self.hexis.update(
            first.id, scope=self.ada, content="She lives in Oslo", metadata={"a": None}, reason="typo", if_version=1
        )
        self.assertEqual((second.first_id, second.version, second.metadata), (first.id, 2, {"b": 2}))
        with self.assertRaises(VersionConflictError):
            self.hexis.update(first.id, scope=self.ada, importance=1, if_version=1)
        history = [(version.content, version.reason) for version in self.hexis.history(first.id, scope=self.ada)]
        self.assertEqual(history, [("She lives in Olso", None), ("She lives in Oslo", "typo")])

    def test_forgetting_and_erasing(self) -> None:
        turn = self.hexis.remember("I moved to Bergen", scope=self.ada, type="episodic")
        fact = self.hexis.remember("She lives in Bergen", scope=self.ada, options={"derived_from": [turn.id]})
        self.assertEqual([source.id for source in self.hexis.sources(fact.id, scope=self.ada)], [turn.id])
        self.assertEqual(self.hexis.forget(fact.id, scope=self.ada).status, "archived")
        self.assertEqual(self.hexis.restore(fact.id, scope=self.ada).status, "active")

        preview = self.hexis.preview_erasure("memory", fact.id, scope=self.ada, with_sources=True)
        self.assertEqual((preview.is_done, {item.id for item in preview.goes}), (False, {turn.id, fact.id}))
        self.assertRaises(HexisError, self.hexis.erase, fact.id, scope=self.ada, expect=preview.digest)
        erasure = self.hexis.erase(fact.id, scope=self.ada, with_sources=True, expect=preview.digest)
        self.assertEqual((erasure.is_done, erasure.counts["memories"]), (True, 2))
        self.assertEqual(list(self.hexis.memories(scope=self.ada, status="all")), [])

    def test_a_batch_is_all_or_none(self) -> None:
        with self.assertRaisesRegex(HexisError, "item 2"):
            self.hexis.remember_all(["one", " "], scope=self.ada)
        self.hexis.remember_all([{"content": "hers", "scope": self.ada}, {"content": "his", "scope": self.bob}])
        self.assertEqual(contents(self.hexis.memories(scope=self.ada)), ["hers"])
        self.assertEqual(contents(self.hexis.memories(scope=self.bob)), ["his"])
        self.assertEqual(self.hexis.remember_all([], scope=self.ada), [])
        with self.assertRaisesRegex(TypeError, "Put it in a list"):
            self.hexis.remember_all("word", scope=self.ada)

    async def test_paging(self) -> None:
        texts = [f"note {i}" for i in range(230)]
        self.hexis.remember_all(texts, scope=self.ada)
        self.addCleanup(self.hexis.erase_scope, self.ada)
        listing = self.hexis.memories(scope=self.ada, order="oldest")
        self.assertEqual(contents(listing), texts)
        for limit in (0, 3, 200, 210, 999):
            self.assertEqual(contents(listing.to_list(limit)), texts[:limit])
        last = listing.page(100, listing.page(220).next_cursor)
        self.assertEqual((contents(last.items), last.next_cursor), (texts[220:], None))
        async with AsyncHexis() as hexis:
            awaited = hexis.memories(scope=self.ada, order="oldest")
            self.assertEqual([memory.content async for memory in awaited], texts)
            self.assertEqual(contents(await awaited.to_list(210)), texts[:210])
            self.assertEqual(contents((await awaited.page(2)).items), texts[:2])


class Searches(HexisTest):
    def test_recall_and_hydrate(self) -> None:
        tea = self.hexis.remember("I always drink green tea", scope=self.ada, speaker="user", metadata={"cost": 3})
        self.hexis.remember("She bought a bicycle", scope=self.ada, metadata={"cost": 400})
        self.hexis.remember("He drinks coffee", scope=self.bob)

        hits = self.hexis.recall("favourite hot beverage", scope=self.ada)
        self.assertEqual((hits[0].id, hits.warnings), (tea.id, []))
        self.assertGreater(hits[0].why.shares["vector"], 0)
        dear = {"cost": {"$gt": 100}}
        self.assertEqual(
            contents(self.hexis.recall("bicycle, tea", scope=self.ada, where=dear)), ["She bought a bicycle"]
        )
        self.assertEqual(contents(self.hexis.memories(scope=self.ada, where=dear)), ["She bought a bicycle"])
        both = self.hexis.recall("drink", scope=[self.ada, self.bob], limit=2)
        self.assertEqual({hit.scope for hit in both}, {self.ada, self.bob})
        self.assertIn("bicycle", self.hexis.hydrate("bicycle", scope=self.ada, token_budget=500).text)

    def test_profile(self) -> None:
        allergy = self.hexis.remember("I am allergic to peanuts", scope=self.ada, speaker="user")
        profile = wait_for(lambda: self.hexis.profile(scope=self.ada))
        self.assertEqual([entry.id for entry in profile], [allergy.id])
        self.assertEqual([entry.id for entry in self.hexis.hydrate("dinner", scope=self.ada).profile], [allergy.id])

    def test_a_degraded_answer_warns_at_the_callers_line(self) -> None:
        self.hexis.remember("She drinks tea", scope=self.ada)
        with self.assertWarnsRegex(HexisWarning, "degraded to keywords.*Embed the query again") as caught:
            hits = self.hexis.recall("tea", scope=self.ada, query_vector=[1.0], query_space=999)
        self.assertEqual((caught.filename, len(hits), len(hits.warnings)), (__file__, 1, 1))


class Scopes(HexisTest):
    def test_any_name_reaches_its_own_scope(self) -> None:
        for scope in (".", "..", "a/../b", "a b?c=d#e", "100%", "%2F", "项目:é", "x/profile"):
            with self.subTest(scope):
                self.hexis.remember("a note", scope=scope)
                self.assertIn(scope, [held.scope for held in self.hexis.scopes()])
                self.assertEqual(self.hexis.profile(scope=scope), [])
                self.assertEqual(self.hexis.erase_scope(scope).counts["memories"], 1)

    def test_an_unset_scope_is_never_the_owners(self) -> None:
        unset: Any
        for unset in (None, "", " ", 7):
            for attempt in (
                lambda scope: self.hexis.memories(scope=scope),
                lambda scope: self.hexis.append_messages("t", [{"role": "user", "content": "Hi"}], scope=scope),
                lambda scope: self.hexis.context("t", scope=scope),
                lambda scope: self.hexis.recall("tea", scope=scope),
                lambda scope: self.hexis.recall("tea", scope=[self.ada, scope]),
                self.hexis.erase_scope,
            ):
                self.assertRaisesRegex(ValueError, "the scope is", attempt, unset)
        self.assertRaisesRegex(HexisError, "scope", self.hexis.remember_all, ["a note"])
        self.assertRaisesRegex(HexisError, "scope", self.hexis.recall, "tea", scope=[])

    def test_errors_carry_the_hint(self) -> None:
        hers = self.hexis.remember("a secret", scope=self.ada)
        with self.assertRaises(NotFoundError) as caught:
            self.hexis.get(hers.id, scope=self.bob)
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.status, error.code), (404, "not_found"))
        self.assertIn("Check the id and the scope", error.hint)
        self.assertEqual(str(error), f"{error.message}. {error.hint}")
        with self.assertRaisesRegex(HexisError, "importanse"):
            self.hexis.remember("a note", scope=self.ada, importanse=1)  # type: ignore[call-arg]
        with Hexis(headers={"Hexis-Scope": self.bob}) as pinned, self.assertRaises(HexisError) as refused:
            pinned.get(hers.id, scope=self.ada)
        self.assertEqual(refused.exception.status, 403)
        with Hexis(brain="no_such_brain") as elsewhere, self.assertRaisesRegex(NotFoundError, "no_such_brain"):
            elsewhere.get(hers.id, scope=self.ada)


class Async(HexisTest):
    async def test_the_same_methods_are_awaited(self) -> None:
        async with AsyncHexis() as hexis:
            stored = assert_type(await hexis.remember("She drinks tea", scope=self.ada), Memory)
            self.assertEqual((await hexis.recall("tea", scope=self.ada))[0].id, stored.id)
            with self.assertRaises(NotFoundError):
                await hexis.get(stored.id, scope=self.bob)

    def test_methods_can_be_inspected(self) -> None:
        self.assertTrue(inspect.iscoroutinefunction(AsyncHexis.recall))
        self.assertFalse(inspect.iscoroutinefunction(Hexis.recall))
        self.assertEqual(list(inspect.signature(self.hexis.get).parameters), ["id", "scope"])
        self.assertIn("Undoes", str(Hexis.restore.__doc__))
