"""What the methods return. A field that a later Hexis adds is kept too, as an attribute without a type."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Notice(Result):
    """Why an answer is degraded."""

    message: str
    hint: str = ""


class Memory(Result):
    """`id` is the current version's and `first_id` never changes. The id of any version names the memory."""

    id: str
    first_id: str
    version: int
    type: str
    status: str
    scope: str
    content: str
    importance: float
    confidence: float
    metadata: dict[str, Any]
    occurred_at: datetime
    created_at: datetime
    updated_at: datetime
    speaker: str | None = None
    thread: str | None = None
    slot: str | None = None
    external_id: str | None = None
    source: Any = None
    valid_until: datetime | None = None
    expires_at: datetime | None = None


class Why(Result):
    """Each signal's share of a score, the query's terms that matched, and later memories that may outdate this one."""

    shares: dict[str, float]
    terms: list[str]
    similarity: float | None = None
    deep: float = 1  # what the cross-encoder multiplied the score by
    replaced_by: list[str] = []


class Hit(Memory):
    """A recalled memory. Its score is from 0 to 1, and can be compared between queries."""

    score: float
    why: Why


class Hits(list[Hit]):
    """Recalled memories, best first. With `warnings`, the search was degraded."""

    def __init__(self, hits: Iterable[Hit] = (), warnings: Iterable[Notice] = ()) -> None:
        super().__init__(hits)
        self.warnings = list(warnings)


class Version(Result):
    id: str
    version: int
    content: str
    importance: float
    metadata: dict[str, Any]
    created_at: datetime
    reason: str | None = None


class Entry(Result):
    id: str
    content: str


class Source(Entry):
    occurred_at: datetime
    speaker: str | None = None
    thread: str | None = None


class ProfileEntry(Entry):
    kind: str
    occurred_at: datetime
    is_pinned: bool
    speaker: str | None = None
    replaced_by: list[str] = []


class Hydration(Result):
    """`text` holds all of the rest, ready for a prompt."""

    text: str
    tokens: int
    identity: list[Entry]
    profile: list[ProfileEntry]
    goals: list[Entry]
    working_memory: list[Entry]
    memories: list[Hit]
    left_out: dict[str, int]
    warnings: list[Notice] = []


class Scope(Result):
    scope: str
    memories: int
    archived: int
    last_written_at: datetime


class Thread(Result):
    id: str
    scope: str
    messages: int
    created_at: datetime
    updated_at: datetime


class Message(Result):
    """`content` is its text. `item` is the message as it was sent, if that held more than the other fields."""

    seq: int
    role: str
    content: str
    status: str
    created_at: datetime
    metadata: dict[str, Any]
    hidden: bool = False  # a model should not be shown it, as when it is forgotten
    speaker: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    memory_id: str | None = None
    item: dict[str, Any] | None = None


class Context(Result):
    """A thread that fits a budget. `messages` are as chat APIs take them."""

    messages: list[dict[str, Any]]
    memory_ids: list[str]
    budget: int
    tokens: int
    last_seq: int
    summaries: int


class Upload(Result):
    """`status` is "stored" or "unchanged". `notes` say what was guessed or left out."""

    path: str
    status: str
    documents: list[str]
    notes: list[str] = []
    chunks_added: int
    chunks_kept: int
    chunks_superseded: int


class Document(Result):
    """A stored file, or one conversation of an export. One that is not complete was interrupted."""

    scope: str
    name: str
    label: str
    origin: str
    format: str
    chunks: int
    is_complete: bool
    ingested_at: datetime


class ErasureItem(Result):
    kind: str
    why: str
    id: str | None = None
    thread: str | None = None
    status: str | None = None
    text: str | None = None


class Erasure(Result):
    """What an erasure takes, and what resembles that but stays. In a preview, `is_done` is False."""

    kind: str
    scope: str
    is_done: bool
    digest: str
    counts: dict[str, int]
    goes: list[ErasureItem]
    goes_left_out: int
    stays: list[ErasureItem]
    stays_left_out: int
