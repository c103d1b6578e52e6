"""A request as data, and how its answer is read. Nothing here sends or waits, so both clients share it."""

import json
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from hexis_memory.errors import HexisError, HexisWarning, NotFoundError, VersionConflictError

T = TypeVar("T")

_ERRORS = {"not_found": NotFoundError, "version_conflict": VersionConflictError}


@dataclass(frozen=True)
class Request(Generic[T]):
    """Values that are None in `query` and `body` are left out."""

    method: str
    path: Sequence[str]
    parse: Callable[[Any], T]
    query: Mapping[str, Any] = field(default_factory=dict)
    body: Mapping[str, Any] | None = None
    idempotency_key: str | None = None
    is_search: bool = False
    file: bytes | None = None  # in place of `body`

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and not self.is_search

    def target(self) -> str:
        return "/api/v1/" + "/".join(map(_segment, self.path))

    def parameters(self) -> dict[str, str]:
        return {name: _parameter(value) for name, value in given(self.query).items()}

    def content(self) -> str | bytes | None:
        return self.file if self.body is None else _to_json(given(self.body))

    def read(self, response: httpx2.Response) -> T:
        try:
            answer = response.json()
            if response.status_code != httpx2.codes.OK:
                error = answer["error"]
                kind = _ERRORS.get(error["code"], HexisError)
                raise kind(error["message"], error["hint"], error["code"], response.status_code)
            result = self.parse(answer)
        except (ValueError, LookupError, TypeError) as cause:
            raise HexisError(
                f"the answer is not one of Hexis's: HTTP {response.status_code} {response.text[:200]!r}",
                "Check the URL, any proxy on the way, and that hexisd is as new as this client.",
                "unexpected_answer",
                response.status_code,
            ) from cause
        for notice in answer.get("warnings", ()):
            _warn(f"{notice['message']}. {notice.get('hint', '')}".rstrip())
        return result


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _segment(name: str) -> str:
    """Escapes dots too, as a thread called ".." would otherwise lead to another route."""
    if not name:
        raise ValueError(f"an id or a thread's name is {name!r}. Give it some text.")
    return quote(str(name), safe="").replace(".", "%2E")


def _parameter(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return _to_json(value) if isinstance(value, Mapping | bool) else str(value)


def _to_json(value: object) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"), default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):  # such as a message from a model's client library
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


def _warn(text: str) -> None:
    """Blames the caller's line, however deep in this package the request was made."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, HexisWarning, stacklevel=level)
