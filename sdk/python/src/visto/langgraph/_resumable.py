"""The part of resuming that runs inside a LangGraph server: one node that claims, and runs a whole branch.

A server retries a run that it lost, from its last checkpoint. As the claim and the branch are a single step, no
checkpoint ever has an approved node queued, and every new try must ask the gate again.
"""

import asyncio
import contextvars
import copy
import logging
from collections.abc import Mapping
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel, UntrackedValue
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Overwrite

from .. import _operations as operations
from .._client import AsyncClient, Client
from .._desk import is_in
from .._errors import NotFound, StaleDigest
from .._transport import Transport
from .._types import Continuation
from ._branch import Branches, find
from ._state import RESUME
from ._thread import Thread

log = logging.getLogger("visto")

G = TypeVar("G", bound=CompiledStateGraph[Any, Any, Any, Any])
# A branch's values have been through these channels' reducers once already.
_REDUCING = (BinaryOperatorAggregate, DeltaChannel, TranscriptChannel)


def resumable(graph: G, client: Client | AsyncClient, *, claim_lease: int = 120, messages_key: str = "messages") -> G:
    """A copy of a compiled graph that a `ServerResumer` can enter. Give this one to the LangGraph server.

    `claim_lease` is how many seconds the approved branch may take.
    """
    branches = Branches(graph, client._gate.suspending(), claim_lease, messages_key)

    async def resume(state: Any, config: RunnableConfig) -> dict[str, Any]:
        values = dict(state if isinstance(state, Mapping) else vars(state))
        # In this run's context, LangGraph would take the branch for a subgraph and save each of its steps.
        return await asyncio.create_task(_run(branches, values, config, get_runtime()), context=contextvars.Context())

    builder = copy.copy(graph.builder)
    builder.nodes, builder.compiled = dict(builder.nodes), False
    wider = builder.add_node(RESUME, resume, input_schema=builder.state_schema).compile()
    nodes, channels = {**graph.nodes, RESUME: wider.nodes[RESUME]}, {**wider.channels, **graph.channels}
    return graph.copy({"builder": builder, "nodes": nodes, "channels": channels})


async def _run(
    branches: Branches, state: dict[str, Any], config: RunnableConfig, runtime: Runtime[Any]
) -> dict[str, Any]:
    graph, name = branches.graph, str(config["configurable"]["thread_id"])
    # A run that only picks up a failed one carries no outcome, and must do nothing.
    if (named := config.get("metadata", {}).get(RESUME)) is None:
        return {}
    continuation = await _continuation(branches.gate, name, named)
    if find(state, continuation):
        return {}

    saved = {key for key in state if key in graph.channels and not isinstance(graph.channels[key], UntrackedValue)}
    saver = _holding(name, {key: state[key] for key in saved})
    thread = Thread(graph.copy({"checkpointer": saver, "store": runtime.store}), name, is_async=True)
    await thread.load()
    before = dict(thread.head.checkpoint["channel_versions"])
    # The `ServerResumer` reports the claim, once the server has saved this step.
    await branches.enter(thread, continuation, _own_part(config), runtime.context)
    if thread.paused:
        log.error("A branch of thread %r stopped at an interrupt, which a server cannot keep", name)

    after = thread.head.checkpoint["channel_versions"]
    return {
        key: Overwrite(value) if isinstance(graph.channels[key], _REDUCING) else value
        for key, value in thread.values.items()
        if after.get(key) != before.get(key)
    }


async def _continuation(gate: Transport, thread: str, named: Mapping[str, str]) -> Continuation:
    """The run only names the outcome. What was decided, and for which thread, is the gate's to say."""
    request = await operations.get(gate, named["request"])
    if not await is_in(gate, request, thread):
        raise NotFound("This thread has no such request.")
    if request.outcome is None or (request.outcome, request.digest) != (named["outcome"], named["digest"]):
        raise StaleDigest("A newer outcome or revision has overtaken this one.", state=request.state)
    return Continuation(named["id"], "approval", request.outcome, named["enter_at"], thread, None, 1, request, None)


def _holding(thread: str, values: dict[str, Any]) -> InMemorySaver:
    saver, checkpoint = InMemorySaver(), empty_checkpoint()
    checkpoint["channel_values"] = values
    checkpoint["channel_versions"] = dict.fromkeys(values, saver.get_next_version(None, None))
    place: RunnableConfig = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
    saver.put(place, checkpoint, {"source": "loop", "step": 0, "parents": {}}, checkpoint["channel_versions"])
    return saver


def _own_part(config: RunnableConfig) -> RunnableConfig:
    """The application's settings, without what ties the config to the server's run and checkpoints."""
    settings = config["configurable"].items()
    return {"configurable": {key: value for key, value in settings if not key.startswith(("__", "checkpoint_"))}}
