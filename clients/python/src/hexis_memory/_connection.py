"""Sending requests, by blocking or by awaiting."""

import asyncio
import ipaddress
import os
import time
import uuid
from collections.abc import Mapping
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

import httpx2

from hexis_memory._request import Request
from hexis_memory._retry import Outcome, pause_after
from hexis_memory.errors import UnreachableError

T = TypeVar("T")
HTTP = TypeVar("HTTP", httpx2.Client, httpx2.AsyncClient)

_UPLOAD_TIMEOUT = 3600.0  # the answer comes only when the whole file is stored


class Connection(Generic[HTTP]):
    _http_type: type[HTTP]

    def __init__(
        self,
        url: str | None = None,
        *,
        brain: str | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = 60,
        retries: int = 3,
        http_client: HTTP | None = None,
    ) -> None:
        """`url` and `brain` default to HEXIS_HTTP_URL and HEXIS_BRAIN, and then to those of `hexis up`.

        `timeout` is in seconds, for each try. An `http_client` that you give stays yours to close.
        """
        if retries < 0:
            raise ValueError(f"retries is {retries}. Give 0 or more.")
        self._url = _address(url)
        self._headers = httpx2.Headers({"Content-Type": "application/json"})
        if brain := brain or os.environ.get("HEXIS_BRAIN"):
            self._headers["Hexis-Brain"] = brain
        self._headers.update(headers)
        self._timeout, self._retries, self._owns_http = timeout, retries, http_client is None
        # HTTP_PROXY would take memories that are meant for this machine off it.
        self._http: HTTP = http_client or self._http_type(trust_env=not _is_loopback(self._url.host))

    def _build(self, request: Request[Any]) -> httpx2.Request:
        """Every try sends this one request, so the server carries out a write once."""
        headers, timeout = self._headers.copy(), self._timeout
        if request.file is not None:
            headers["Content-Type"] = "application/octet-stream"
            timeout = timeout and max(timeout, _UPLOAD_TIMEOUT)
        elif request.is_write:
            headers["Idempotency-Key"] = quote(request.idempotency_key or str(uuid.uuid4()))
        return self._http.build_request(
            request.method,
            str(self._url).rstrip("/") + request.target(),
            params=request.parameters(),
            content=request.content(),
            headers=headers,
            timeout=timeout,
        )

    def _pause(self, outcome: Outcome, attempt: int) -> float | None:
        return pause_after(outcome, attempt) if attempt < self._retries else None

    def _finish(self, request: Request[T], outcome: Outcome) -> T:
        if isinstance(outcome, httpx2.Response):
            return request.read(outcome)
        message = f"Hexis did not answer at {self._url.copy_with(userinfo=b'')}: {outcome!r}"
        if isinstance(outcome, httpx2.TimeoutException):
            hint = "Give the client a longer timeout, or run `hexis doctor` to see what is slow."
            raise UnreachableError(message, hint, "timeout") from outcome
        hint = "Start it with `hexis up`, or give the client the URL that `hexis status` shows."
        raise UnreachableError(message, hint, "unreachable") from outcome


class Blocking(Connection[httpx2.Client]):
    _http_type = httpx2.Client

    def _send(self, request: Request[T]) -> T:
        built, attempt = self._build(request), 0
        while True:
            outcome: Outcome
            try:
                outcome = self._http.send(built)
            except httpx2.RequestError as fault:
                outcome = fault
            if (pause := self._pause(outcome, attempt)) is None:
                return self._finish(request, outcome)
            time.sleep(pause)
            attempt += 1

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Awaiting(Connection[httpx2.AsyncClient]):
    _http_type = httpx2.AsyncClient

    async def _send(self, request: Request[T]) -> T:
        built, attempt = self._build(request), 0
        while True:
            outcome: Outcome
            try:
                outcome = await self._http.send(built)
            except httpx2.RequestError as fault:
                outcome = fault
            if (pause := self._pause(outcome, attempt)) is None:
                return self._finish(request, outcome)
            await asyncio.sleep(pause)
            attempt += 1

    async def close(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _address(url: str | None) -> httpx2.URL:
    if url is None:
        url = os.environ.get("HEXIS_HTTP_URL") or f"http://127.0.0.1:{os.environ.get('HEXIS_HTTP_PORT') or 43817}"
    address = httpx2.URL(url)
    if address.scheme not in ("http", "https") or not address.host or address.query or address.fragment:
        raise ValueError("the URL of Hexis is not a plain HTTP one. Give one such as http://127.0.0.1:43817.")
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
