"""HTTP with retries. Writes to a request are safe to repeat, so they are retried in the same way as reads."""

import asyncio
import copy
import math
import os
import random
import time
from collections.abc import AsyncGenerator, Mapping
from typing import Any
from urllib.parse import quote

import httpx

from . import _json
from ._errors import BY_CODE, RateLimited, Unavailable, VistoError
from ._types import FieldError, load

_LONGEST_PAUSE = 30.0


class Transport:
    """Blocks or suspends, according to the kind of HTTP client that it is given."""

    _in_threads = False

    def __init__(
        self, url: str | None, token: str | None, timeout: float, retries: int, http: httpx.Client | httpx.AsyncClient
    ) -> None:
        url = url or os.environ.get("VISTO_URL") or "http://127.0.0.1:7420"
        token = os.environ.get("VISTO_TOKEN") if token is None else token
        if not url.startswith(("http://", "https://")):
            raise ValueError("The gate's URL must start with http:// or https://.")
        if not token:
            raise ValueError("Give `token`, or set VISTO_TOKEN, to an agent's key or a person's token.")
        if not all("!" <= character <= "~" for character in token):
            raise ValueError("The token has a space, a line break or another character that no token has.")
        self._url, self._token, self._timeout, self._retries, self._http = (
            url.rstrip("/"),
            token,
            timeout,
            retries,
            http,
        )

    def without_retries(self) -> "Transport":
        """For a call that the gate does not recognise as a repeat."""
        return Transport(self._url, self._token, self._timeout, 0, self._http)

    def suspending(self) -> "Transport":
        """For use in an event loop: a blocking HTTP client then does its work in threads."""
        twin = copy.copy(self)
        twin._in_threads = True
        return twin

    async def get(self, path: str, *, wait: float = 0, query: Mapping[str, Any] | None = None) -> Any:
        return _parse(await self.send("GET", path, query=query, wait=wait))

    async def post(self, path: str, body: Mapping[str, Any], *, wait: float = 0) -> Any:
        data = _json.dumps(_given(body)).encode()
        return _parse(await self.send("POST", path, data=data, media_type="application/json", wait=wait))

    async def put(self, path: str, body: Mapping[str, Any]) -> Any:
        data = _json.dumps(_given(body)).encode()
        return _parse(await self.send("PUT", path, data=data, media_type="application/json"))

    async def upload(self, path: str, query: Mapping[str, Any], data: bytes, media_type: str) -> Any:
        return _parse(await self.send("POST", path, query=query, data=data, media_type=media_type))

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        data: bytes | None = None,
        media_type: str | None = None,
        wait: float = 0,
    ) -> httpx.Response:
        """`wait` is how long the gate was asked to hold its answer."""
        headers = _given({"Authorization": f"Bearer {self._token}", "Content-Type": media_type})
        request = self._http.build_request(
            method,
            self._url + path,
            params=_given(query or {}),
            content=data,
            headers=headers,
            timeout=self._timeout + wait,
        )
        attempt = 0
        while True:
            try:
                return await self._attempt(request)
            except (Unavailable, RateLimited) as error:
                if attempt >= self._retries or (error.retry_after or 0) > _LONGEST_PAUSE:
                    raise
                await self.sleep(max(error.retry_after or 0, back_off(attempt)))
                attempt += 1

    async def lines(self, path: str, *, silence: float) -> AsyncGenerator[str, None]:
        """The lines of an event stream, with no retry. `silence` is how long the gate may leave between two."""
        headers, timeout = {"Authorization": f"Bearer {self._token}"}, self._timeout + silence
        try:
            if isinstance(self._http, httpx.AsyncClient):
                opening = self._http.stream(
                    "GET", self._url + path, headers=headers, timeout=timeout, follow_redirects=False
                )
                async with opening as response:
                    if not _is_stream(response):
                        await response.aread()
                        raise _no_stream(response)
                    async for line in response.aiter_lines():
                        yield line
            else:
                with self._http.stream(
                    "GET", self._url + path, headers=headers, timeout=timeout, follow_redirects=False
                ) as response:
                    if not _is_stream(response):
                        response.read()
                        raise _no_stream(response)
                    for line in response.iter_lines():
                        yield line
        except httpx.RequestError as error:
            raise Unavailable(f"The gate's stream was cut: {error!r}") from error

    async def sleep(self, seconds: float) -> None:
        if self._in_threads or isinstance(self._http, httpx.AsyncClient):
            await asyncio.sleep(seconds)
        else:
            time.sleep(seconds)  # noqa: ASYNC251 - the blocking client has no event loop

    async def _attempt(self, request: httpx.Request) -> httpx.Response:
        try:
            if isinstance(self._http, httpx.AsyncClient):
                response = await self._http.send(request, follow_redirects=False)
            elif self._in_threads:
                response = await asyncio.to_thread(self._http.send, request, follow_redirects=False)
            else:
                response = self._http.send(request, follow_redirects=False)
        except httpx.RequestError as error:
            raise Unavailable(f"No answer from the gate at {request.url.netloc.decode()}: {error!r}") from error
        # A change that waits for a second administrator is accepted, and is not done.
        if not response.is_success or response.headers.get("Content-Type") == "application/problem+json":
            raise _problem(response)
        return response


def back_off(attempt: int) -> float:
    """Seconds to pause after that many earlier retries: about 0.25, 0.5, 1 and so on, up to 5."""
    return min(0.25 * 2.0 ** min(attempt, 10), 5) * random.uniform(0.5, 1)


def segment(name: str) -> str:
    """An id as one segment of a path, whatever it holds."""
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not an id.")
    return quote(name, safe="")


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _parse(response: httpx.Response) -> Any:
    try:
        return _json.loads(response.content)
    except ValueError as error:
        raise VistoError("The answer is not JSON. Check the gate's URL.", status=response.status_code) from error


def _is_stream(response: httpx.Response) -> bool:
    return response.is_success and response.headers.get("Content-Type", "").startswith("text/event-stream")


def _no_stream(response: httpx.Response) -> VistoError:
    if response.is_success:
        return VistoError("The answer is not an event stream. Check the gate's URL.", status=response.status_code)
    return _problem(response)


def _problem(response: httpx.Response) -> VistoError:
    status = response.status_code
    try:
        retry_after = float(response.headers.get("Retry-After", "nan"))
    except ValueError:
        retry_after = math.nan
    facts: dict[str, Any] = {"status": status, "retry_after": retry_after if 0 <= retry_after < math.inf else None}
    try:
        body = _json.loads(response.content)
        flaws = [load(FieldError, flaw) for flaw in body.get("errors") or ()]
        known = {"state": body.get("state"), "request": body.get("request"), "errors": flaws}
        error = BY_CODE.get(body["code"], VistoError)(body["detail"], **known, **facts)
    except (ValueError, KeyError, TypeError, AttributeError):
        # Not the gate's own answer: a proxy's, or another server's.
        kind = RateLimited if status == 429 else Unavailable if status in (408, 502, 503, 504) else VistoError
        return kind(f"HTTP {status}, and not from the gate. Check its URL and any proxy in between.", **facts)
    error.code = body["code"]
    return error
