"""The node that proposes and ends its branch."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar, get_args

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from .. import _operations as operations
from .._blocking import finish
from .._client import AsyncClient, Client
from .._errors import Conflict, KeyConflict
from .._transport import Transport
from .._types import Content, Outcome, Request

T = TypeVar("T")
Setting: TypeAlias = T | Callable[[Any], T] | None


def require_approval(
    client: Client | AsyncClient,
    action: str,
    content: Callable[[Any], Content],
    *,
    branches: Mapping[Outcome, str],
    permission: Setting[str] = None,
    scope: Setting[str] = None,
    expires_in: Setting[int] = None,
    key: Setting[str] = None,
    title: Setting[str] = None,
    summary: Setting[str] = None,
    requested_by: Setting[str] = None,
    tell: str | Callable[[Request], str | None] | None = None,
    callback_url: str | None = None,
    messages_key: str = "messages",
) -> Runnable[Any, dict[str, Any]]:
    """A node that proposes `content(state)` and returns at once. Give it no outgoing edge.

    `branches` names the node at which each outcome re-enters the thread. Each setting is a value or a function
    of the state; `{thread}` in a `scope` or `key` given as a string becomes the thread's id. With `key`, other
    content revises that key's request. `tell` is what the bot says now: a string is said only while the request
    is under way, and a function also hears of a draft, or of a repeat that was decided earlier.
    """
    if not branches or not set(branches) <= set(get_args(Outcome)):
        raise ValueError(f"`branches` must map some of {', '.join(get_args(Outcome))} to nodes.")

    async def propose(state: Any, config: RunnableConfig) -> dict[str, Any]:
        thread = config.get("configurable", {}).get("thread_id")
        if thread is None:
            raise ValueError("require_approval needs a `thread_id` in the run's config, to come back to.")

        def read(setting: Any) -> Any:
            return setting(state) if callable(setting) else setting

        def read_name(setting: Any) -> Any:
            return setting.replace("{thread}", str(thread)) if isinstance(setting, str) else read(setting)

        proposal = {
            "key": read_name(key),
            "scope": read_name(scope),
            "permission": read(permission),
            "title": read(title),
            "summary": read(summary),
            "requested_by": read(requested_by),
            "expires_in": read(expires_in),
            "continuation": {"thread": str(thread), "branches": branches, "url": callback_url},
        }
        request = await _propose_or_revise(client._gate, action, content(state), proposal)
        under_way = request.state in ("pending", "approved", "sending")
        text = tell(request) if callable(tell) else tell if under_way else None
        return {messages_key: [AIMessage(text)]} if text else {}

    def propose_blocking(state: Any, config: RunnableConfig) -> dict[str, Any]:
        return finish(propose(state, config))

    return RunnableLambda(propose if isinstance(client, AsyncClient) else propose_blocking, name="require_approval")


async def _propose_or_revise(gate: Transport, action: str, content: Content, proposal: dict[str, Any]) -> Request:
    try:
        return await operations.propose(gate, action, content, **proposal)
    except KeyConflict:
        thread, key, scope = proposal["continuation"]["thread"], proposal["key"], proposal["scope"]
        if key is None:
            raise
        page = await operations.list_requests(gate, action=action, key=key, scope=scope, thread=thread)
        # A key names one request per scope, and the filter also finds the scopes below.
        named = [request for request in page.items if scope in (None, request.scope)]
        if len(named) != 1:
            raise
    try:
        return await operations.revise(
            gate,
            named[0],
            content,
            title=proposal["title"],
            summary=proposal["summary"],
            expires_in=proposal["expires_in"],
        )
    except Conflict:
        return await operations.get(gate, named[0])
