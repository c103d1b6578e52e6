"""The two clients, and the methods that they share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Unpack

from pydantic import BaseModel

from hexis_memory._connection import Awaiting, Blocking
from hexis_memory._files import File, content_of, name_of
from hexis_memory._methods import call, listing
from hexis_memory._paging import PagedRequest, R
from hexis_memory._request import Request, given
from hexis_memory.options import Changes, Details, HydrateOptions, ListOptions, NewMemory, Order, RecallOptions
from hexis_memory.results import (
    Context,
    Document,
    Erasure,
    Hit,
    Hits,
    Hydration,
    Memory,
    Message,
    Notice,
    ProfileEntry,
    Scope,
    Source,
    Thread,
    Upload,
    Version,
)


class Memories:
    @call
    def remember(
        self, content: str, *, scope: str, idempotency_key: str | None = None, **details: Unpack[Details]
    ) -> Request[Memory]:
        """Stores a memory. A known `external_id`, or a fact repeated word for word, gives the one that is there."""
        body = _in(scope, content=content, **details)
        return Request("POST", ["memories"], Memory.model_validate, body=body, idempotency_key=idempotency_key)

    @call
    def remember_all(
        self, items: Iterable[str | NewMemory], *, scope: str | None = None, idempotency_key: str | None = None
    ) -> Request[list[Memory]]:
        """Stores up to 1,000 memories, all or none. Without `scope`, each item names its own."""
        listed = [{"content": item} if isinstance(item, str) else given(item) for item in _several("items", items)]
        body = {"scope": scope, "items": listed}
        return Request("POST", ["memories"], _list(Memory, "memories"), body=body, idempotency_key=idempotency_key)

    @call
    def get(self, id: str, *, scope: str) -> Request[Memory]:
        """Returns a memory as it is now, given the id of any of its versions."""
        return Request("GET", ["memories", id], Memory.model_validate, _in(scope))

    @call
    def update(
        self, id: str, *, scope: str, idempotency_key: str | None = None, **changes: Unpack[Changes]
    ) -> Request[Memory]:
        """Changes what is given. `metadata` sets its top-level keys, and None removes one.

        With `if_version`, it raises `VersionConflictError` if the memory has another version by now.
        """
        return Request("PATCH", ["memories", id], Memory.model_validate, _in(scope), changes, idempotency_key)

    @call
    def forget(self, id: str, *, scope: str, with_sources: bool = False) -> Request[Memory]:
        """Archives a memory, so that recall passes over it. `with_sources` takes what it was learned from too."""
        return Request("DELETE", ["memories", id], Memory.model_validate, _in(scope, with_sources=with_sources))

    @call
    def restore(self, id: str, *, scope: str) -> Request[Memory]:
        """Undoes `forget`."""
        return Request("POST", ["memories", id, "restore"], Memory.model_validate, _in(scope))

    @listing
    def memories(self, *, scope: str, **options: Unpack[ListOptions]) -> PagedRequest[Memory]:
        """Lists a scope's memories, the last stored first."""
        return PagedRequest(["memories"], "memories", Memory, _in(scope, **options))

    @listing
    def history(self, id: str, *, scope: str) -> PagedRequest[Version]:
        """Lists a memory's versions, oldest first."""
        return PagedRequest(["memories", id, "history"], "versions", Version, _in(scope))

    @call
    def sources(self, id: str, *, scope: str) -> Request[list[Source]]:
        """Returns the turns and passages that a memory was learned from."""
        return Request("GET", ["memories", id, "sources"], _list(Source, "sources"), _in(scope))

    @listing
    def scopes(self) -> PagedRequest[Scope]:
        """Lists the scopes that hold memories, by name."""
        return PagedRequest(["scopes"], "scopes", Scope, {})


class Searches:
    @call
    def recall(self, query: str, *, scope: str | Sequence[str], **options: Unpack[RecallOptions]) -> Request[Hits]:
        """Finds the memories that best answer a query, in one scope or several. It gives 10, or `limit`."""
        return Request("POST", ["recall"], _hits, body=_search(query, scope, options), is_search=True)

    @call
    def hydrate(
        self, query: str, *, scope: str | Sequence[str], **options: Unpack[HydrateOptions]
    ) -> Request[Hydration]:
        """Packs the profile and what bears on a query into `text` for a prompt, of 2,000 tokens or `token_budget`."""
        body = _search(query, scope, options)
        return Request("POST", ["hydrate"], Hydration.model_validate, body=body, is_search=True)

    @call
    def profile(self, *, scope: str, token_budget: int | None = None) -> Request[list[ProfileEntry]]:
        """Returns what lasts about a scope's user, most important first."""
        path = ["scopes", _named(scope), "profile"]
        return Request("GET", path, _list(ProfileEntry, "profile"), {"token_budget": token_budget})


class Threads:
    @call
    def append_messages(
        self,
        thread: str,
        messages: Iterable[Mapping[str, Any] | BaseModel],
        *,
        scope: str,
        idempotency_key: str | None = None,
    ) -> Request[list[int]]:
        """Appends up to 1,000 messages, all or none, and returns their numbers. A new thread begins by itself."""
        path, body = ["threads", thread, "messages"], _in(scope, messages=list(_several("messages", messages)))
        return Request("POST", path, lambda answer: answer["seqs"], body=body, idempotency_key=idempotency_key)

    @listing
    def messages(self, thread: str, *, scope: str, order: Order = "oldest") -> PagedRequest[Message]:
        """Lists a thread's messages."""
        return PagedRequest(["threads", thread, "messages"], "messages", Message, _in(scope, order=order))

    @call
    def pop_message(self, thread: str, *, scope: str) -> Request[Message | None]:
        """Takes back a thread's last message and returns it, or None if there is none."""
        return Request("DELETE", ["threads", thread, "messages", "last"], _popped, _in(scope))

    @call
    def context(self, thread: str, *, scope: str, token_budget: int | None = None) -> Request[Context]:
        """Returns a thread as chat messages that fit 8,000 tokens or `token_budget`, the older ones as summaries."""
        query = _in(scope, token_budget=token_budget)
        return Request("GET", ["threads", thread, "context"], Context.model_validate, query)

    @listing
    def threads(self, *, scope: str) -> PagedRequest[Thread]:
        """Lists a scope's threads."""
        return PagedRequest(["threads"], "threads", Thread, _in(scope))


class Documents:
    @call
    def upload(
        self,
        file: File,
        *,
        scope: str,
        name: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        date_order: Literal["dmy", "mdy", "ymd"] | None = None,
        keep_secrets: bool = False,
    ) -> Request[Upload]:
        """Stores a file as `hexis ingest` does: a path, an open file, or bytes with a `name`.

        The name is by default the file's, without its folder. The same name again replaces that document.
        """
        query = _in(scope, format=format, encoding=encoding, date_order=date_order)
        if keep_secrets:
            query["keep_secrets"] = "true"
        return Request("PUT", ["documents", name or name_of(file)], Upload.model_validate, query, file=content_of(file))

    @listing
    def documents(self, *, scope: str) -> PagedRequest[Document]:
        """Lists a scope's documents, by name."""
        return PagedRequest(["documents"], "documents", Document, _in(scope))


class Erasures:
    @call
    def erase(self, id: str, *, scope: str, with_sources: bool = False, expect: str | None = None) -> Request[Erasure]:
        """Deletes a memory for good, with its versions and all that came from it.

        With a preview's digest as `expect`, it erases nothing if anything else would now go.
        """
        return _erase(_in(scope, kind="memory", name=id, with_sources=with_sources, expect=expect))

    @call
    def erase_thread(self, thread: str, *, scope: str, expect: str | None = None) -> Request[Erasure]:
        """Deletes a thread for good, with what was learned from it alone."""
        return Request("DELETE", ["threads", thread], Erasure.model_validate, _in(scope, expect=expect))

    @call
    def erase_document(self, name: str, *, scope: str, expect: str | None = None) -> Request[Erasure]:
        """Deletes a document for good, with what was learned from it alone."""
        return _erase(_in(scope, kind="document", name=name, expect=expect))

    @call
    def erase_scope(self, scope: str, *, expect: str | None = None) -> Request[Erasure]:
        """Deletes everything in a scope for good."""
        return _erase(_in(scope, kind="scope", expect=expect))

    @call
    def preview_erasure(
        self,
        kind: Literal["memory", "thread", "document", "scope"],
        name: str | None = None,
        *,
        scope: str,
        with_sources: bool = False,
    ) -> Request[Erasure]:
        """Says what an erasure would take, and changes nothing. `name` is a memory's id, or what the rest go by."""
        query = _in(scope, kind=kind, name=name, with_sources=with_sources or None)
        return Request("GET", ["erasure"], Erasure.model_validate, query)


class Hexis(Memories, Searches, Threads, Documents, Erasures, Blocking):
    """A client of Hexis. One serves every user, and threads may share it."""


class AsyncHexis(Memories, Searches, Threads, Documents, Erasures, Awaiting):
    """`Hexis` for asyncio. Use it within one event loop."""


def _named(scope: object) -> str:
    """Some routes read a missing scope as the owner's, so an unset variable must not reach them."""
    if not isinstance(scope, str) or not scope.strip():
        raise ValueError(f"the scope is {scope!r}. Give the user's id as a string, or 'default' for the owner.")
    return scope


def _in(scope: str, /, **fields: object) -> dict[str, object]:
    return {**fields, "scope": _named(scope)}


def _search(query: str, scope: str | Sequence[str], options: Mapping[str, object]) -> dict[str, object]:
    if isinstance(scope, str) or not isinstance(scope, Iterable):
        return _in(scope, query=query, **options)
    return {**options, "query": query, "scopes": [_named(name) for name in scope]}


def _several(name: str, values: Iterable[Any]) -> Iterable[Any]:
    """A string or a dict can be iterated too, and each of its letters or keys would be stored."""
    if isinstance(values, str | Mapping | BaseModel):
        raise TypeError(f"{name} is a single {type(values).__name__}. Put it in a list.")
    return values


def _list(item: type[R], plural: str) -> Callable[[Mapping[str, Any]], list[R]]:
    return lambda answer: [item.model_validate(entry) for entry in answer[plural]]


def _hits(answer: Mapping[str, Any]) -> Hits:
    return Hits(_list(Hit, "memories")(answer), map(Notice.model_validate, answer.get("warnings", ())))


def _popped(answer: Mapping[str, Any]) -> Message | None:
    return None if answer["message"] is None else Message.model_validate(answer["message"])


def _erase(body: Mapping[str, object]) -> Request[Erasure]:
    return Request("POST", ["erasure"], Erasure.model_validate, body=body)
