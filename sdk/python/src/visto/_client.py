"""The two clients. They share every operation and differ only in how they wait."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx

from . import _cover, _guard, _watch
from . import _management as management
from . import _operations as operations
from ._blocking import finish, not_awaitable, resolved
from ._transport import Transport
from ._types import Hint, Request

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    operation: Callable[Concatenate[Transport, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(operation)
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return finish(operation(self._gate, *args, **kwargs))

    return method


def _awaiting(
    operation: Callable[Concatenate[Transport, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @functools.wraps(operation)
    async def method(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await operation(self._gate, *args, **kwargs)

    return method


class Client:
    """Talks to the gate as an agent or as a person. Safe to share between threads.

    `url` and `token` default to `VISTO_URL` and `VISTO_TOKEN`. `timeout` is in seconds, for each attempt.
    `http` is your own HTTP client, for a proxy or a private certificate; you close it.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 5,
        http: httpx.Client | None = None,
    ) -> None:
        self._http, self._owns_http = http or httpx.Client(), http is None
        self._gate = Transport(url, token, timeout, retries, self._http)

    propose = _blocking(operations.propose)
    get = _blocking(operations.get)
    revision = _blocking(operations.revision)
    wait = _blocking(operations.wait)
    list = _blocking(operations.list_requests)
    revise = _blocking(operations.revise)
    withdraw = _blocking(operations.withdraw)
    decide = _blocking(operations.decide)
    resolve = _blocking(operations.resolve)
    replay = _blocking(operations.replay)
    delegations = _blocking(_cover.delegations)
    add_delegation = _blocking(_cover.add_delegation)
    revoke_delegation = _blocking(_cover.revoke_delegation)
    standing_approvals = _blocking(_cover.standing_approvals)
    standing_approval = _blocking(_cover.standing_approval)
    revoke_standing_approval = _blocking(_cover.revoke_standing_approval)
    events = _blocking(operations.events)
    response = _blocking(operations.response)
    receipt = _blocking(operations.receipt)
    receipt_key = _blocking(operations.receipt_key)
    actions = _blocking(operations.actions)
    upload = _blocking(operations.upload)
    download = _blocking(operations.download)
    claim = _blocking(operations.claim)
    report = _blocking(operations.report)
    claim_continuations = _blocking(operations.claim_continuations)
    extend = _blocking(operations.extend)
    complete = _blocking(operations.complete)
    pauses = _blocking(operations.pauses)
    pause = _blocking(operations.pause)
    preview_resume = _blocking(operations.preview_resume)
    resume = _blocking(operations.resume)
    tokens = _blocking(operations.tokens)
    add_token = _blocking(operations.add_token)
    revoke_token = _blocking(operations.revoke_token)
    put_tenant = _blocking(management.put_tenant)
    tenant = _blocking(management.tenant)
    tenants = _blocking(management.tenants)
    delete_tenant = _blocking(management.delete_tenant)
    people = _blocking(management.people)
    invite = _blocking(management.invite)
    change_person = _blocking(management.change_person)
    confirm_passkey = _blocking(management.confirm_passkey)
    remove_passkey = _blocking(management.remove_passkey)
    remove_person = _blocking(management.remove_person)
    agents = _blocking(management.agents)
    add_agent = _blocking(management.add_agent)
    change_agent = _blocking(management.change_agent)
    rotate_agent = _blocking(management.rotate_agent)
    remove_agent = _blocking(management.remove_agent)
    sign_in_link = _blocking(management.sign_in_link)

    def guard(self, request: Request | str, act: Callable[[dict[str, Any], str], T], *, lease: int = 60) -> T:
        """Claim an approved request, run `act(content, idempotency_key)` once, report, and return its value.

        A refused claim raises a `Conflict`, and `act` does not run. If `act` raises, the request becomes
        `unknown`, or `failed` if it raised `NothingDone`. `lease` is how many seconds `act` may take.
        """
        if inspect.iscoroutinefunction(act):
            raise TypeError("`act` is async. Use AsyncClient.guard.")

        async def run(claimed: Request) -> T:
            return not_awaitable(act(claimed.content, claimed.delivery.idempotency_key))

        return finish(_guard.guard(self._gate, request, run, lease))

    def watch(self) -> Generator[Hint, None, None]:
        """Hints about the requests that the caller may see. It reconnects by itself for as long as you read it."""
        hints = _watch.watch(self._gate)
        try:
            while True:
                yield finish(hints.__anext__())
        finally:
            finish(hints.aclose())

    def close(self) -> None:
        if self._owns_http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio: the same arguments, and the same methods to await. Use it in one event loop."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 5,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        self._http, self._owns_http = http or httpx.AsyncClient(), http is None
        self._gate = Transport(url, token, timeout, retries, self._http)

    propose = _awaiting(operations.propose)
    get = _awaiting(operations.get)
    revision = _awaiting(operations.revision)
    wait = _awaiting(operations.wait)
    list = _awaiting(operations.list_requests)
    revise = _awaiting(operations.revise)
    withdraw = _awaiting(operations.withdraw)
    decide = _awaiting(operations.decide)
    resolve = _awaiting(operations.resolve)
    replay = _awaiting(operations.replay)
    delegations = _awaiting(_cover.delegations)
    add_delegation = _awaiting(_cover.add_delegation)
    revoke_delegation = _awaiting(_cover.revoke_delegation)
    standing_approvals = _awaiting(_cover.standing_approvals)
    standing_approval = _awaiting(_cover.standing_approval)
    revoke_standing_approval = _awaiting(_cover.revoke_standing_approval)
    events = _awaiting(operations.events)
    response = _awaiting(operations.response)
    receipt = _awaiting(operations.receipt)
    receipt_key = _awaiting(operations.receipt_key)
    actions = _awaiting(operations.actions)
    upload = _awaiting(operations.upload)
    download = _awaiting(operations.download)
    claim = _awaiting(operations.claim)
    report = _awaiting(operations.report)
    claim_continuations = _awaiting(operations.claim_continuations)
    extend = _awaiting(operations.extend)
    complete = _awaiting(operations.complete)
    pauses = _awaiting(operations.pauses)
    pause = _awaiting(operations.pause)
    preview_resume = _awaiting(operations.preview_resume)
    resume = _awaiting(operations.resume)
    tokens = _awaiting(operations.tokens)
    add_token = _awaiting(operations.add_token)
    revoke_token = _awaiting(operations.revoke_token)
    put_tenant = _awaiting(management.put_tenant)
    tenant = _awaiting(management.tenant)
    tenants = _awaiting(management.tenants)
    delete_tenant = _awaiting(management.delete_tenant)
    people = _awaiting(management.people)
    invite = _awaiting(management.invite)
    change_person = _awaiting(management.change_person)
    confirm_passkey = _awaiting(management.confirm_passkey)
    remove_passkey = _awaiting(management.remove_passkey)
    remove_person = _awaiting(management.remove_person)
    agents = _awaiting(management.agents)
    add_agent = _awaiting(management.add_agent)
    change_agent = _awaiting(management.change_agent)
    rotate_agent = _awaiting(management.rotate_agent)
    remove_agent = _awaiting(management.remove_agent)
    sign_in_link = _awaiting(management.sign_in_link)

    async def guard(
        self, request: Request | str, act: Callable[[dict[str, Any], str], Awaitable[T]], *, lease: int = 60
    ) -> T:
        """As `Client.guard`. If the task is cancelled, the claim lapses and the request becomes `unknown`."""

        async def run(claimed: Request) -> T:
            return await resolved(act(claimed.content, claimed.delivery.idempotency_key))

        return await _guard.guard(self._gate, request, run, lease)

    def watch(self) -> AsyncGenerator[Hint, None]:
        """As `Client.watch`, for `async for`."""
        return _watch.watch(self._gate)

    async def aclose(self) -> None:
        if self._owns_http:
            await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
