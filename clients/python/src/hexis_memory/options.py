"""The keyword arguments that the methods take. Their names are the HTTP API's."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, Required, TypeAlias, TypedDict

MemoryType: TypeAlias = Literal["episodic", "semantic", "procedural", "strategic", "worldview", "goal"]
Order: TypeAlias = Literal["newest", "oldest"]

Time: TypeAlias = date | str
"""A datetime, a date, or text such as "2025-03". Without an offset, it is in the scope's time zone."""

Where: TypeAlias = Mapping[str, Any]
"""Conditions on metadata, such as {"cost": {"$gt": 100}}."""


class StorageOptions(TypedDict, total=False):
    confidence: float
    trust_level: float
    supersedes: str
    derived_from: Sequence[str]
    concepts: Sequence[str]
    expires_in: timedelta | str
    promote: bool


class Details(TypedDict, total=False):
    type: MemoryType
    importance: float
    occurred_at: Time
    speaker: str
    thread: str
    slot: str
    external_id: str
    source: Any
    metadata: Mapping[str, Any]
    options: StorageOptions


class NewMemory(Details, total=False):
    content: Required[str]
    scope: str


class Changes(TypedDict, total=False):
    content: str
    importance: float
    confidence: float
    occurred_at: Time
    metadata: Mapping[str, Any]
    reason: str
    if_version: int


class Conditions(TypedDict, total=False):
    where: Where
    since: Time
    until: Time


class ListOptions(Conditions, total=False):
    type: MemoryType
    status: Literal["active", "superseded", "archived", "all"]
    external_id: str
    slot: str
    thread: str
    order: Order


class SearchOptions(Conditions, total=False):
    filter: Mapping[str, Any]
    as_of: Time
    token_budget: int
    min_score: float
    exclude: Sequence[str]
    deep: bool
    keyword_only: bool
    query_vector: Sequence[float]
    query_space: int


class RecallOptions(SearchOptions, total=False):
    limit: int
    types: Sequence[MemoryType]
    min_importance: float
    thread: str
    working: bool


class HydrateOptions(SearchOptions, total=False):
    profile: bool
    identity: bool
    ids: bool
