"""Runs a branch on a copy of a thread, in memory, and then saves all of it with one write.

Entering the thread itself with `Command(goto=...)` would not do. Beside a pending interrupt, the paused node would
run again and the branch would stall after one step. And a crash would leave the approved node queued in the
thread, for the next `invoke(None)` to run with no claim.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel, BinaryOperatorAggregate
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
    empty_checkpoint,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

log = logging.getLogger("visto")

Graph = Pregel[Any, Any, Any, Any]

# The task under which LangGraph keeps the `update` of a `Command`.
_COMMAND_TASK = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Branch:
    """A run that is not saved yet. `paused` says that it ended at an interrupt of its own."""

    values: dict[str, Any]
    changed: set[str]
    paused: bool
    end: CheckpointTuple
    scratch: InMemorySaver


class Thread:
    """One thread of a graph, while its lock is held. `load` comes first."""

    head: CheckpointTuple
    values: dict[str, Any]
    paused: bool

    def __init__(self, graph: Graph, thread: str, *, is_async: bool) -> None:
        if not isinstance(graph.checkpointer, BaseCheckpointSaver):
            raise ValueError("Compile the graph with a checkpointer: a thread must outlive its turn to be resumed.")
        self._graph, self._saver, self._is_async, self._id = graph, graph.checkpointer, is_async, thread
        self._config: RunnableConfig = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}

    async def load(self) -> None:
        head = await self._call(self._saver, "get_tuple", self._config)
        if head is None:
            raise LookupError(f"The checkpointer has no thread {self._id!r}. Is it the one that the bot uses?")
        # Asked for by id, a snapshot leaves out what finished siblings of a paused node have yet to apply.
        snapshot = await self._call(self._graph, "get_state", head.config)
        self.head, self.values = head, dict(snapshot.values)
        self.paused = bool(snapshot.tasks or head.pending_writes)
        # The update of an unfinished `Command` is applied on every load, so it must not be saved as well.
        for task, key, _ in head.pending_writes or ():
            if task == _COMMAND_TASK and isinstance(self._graph.channels.get(key), BinaryOperatorAggregate):
                self.values.pop(key, None)
                if key in head.checkpoint["channel_values"]:
                    self.values[key] = head.checkpoint["channel_values"][key]

    @property
    def is_interrupted(self) -> bool:
        """Whether it waits for an answer. A thread is also `paused` after a turn that failed."""
        return any(key == "__interrupt__" for _, key, _ in self.head.pending_writes or ())

    async def run(self, node: str, update: Mapping[str, Any], config: RunnableConfig, context: Any) -> Branch:
        config = {**config, "configurable": {**config.get("configurable", {}), **self._config["configurable"]}}
        scratch = InMemorySaver(serde=self._saver.serde)
        scratch.get_next_version = self._saver.get_next_version  # type: ignore[method-assign]
        start = self._start_at(node)
        metadata: CheckpointMetadata = {"source": "loop", "step": self.head.metadata.get("step", -1) + 1, "parents": {}}
        scratch.put(config, start, metadata, start["channel_versions"])

        copy = self._graph.copy({"checkpointer": scratch})
        await self._call(copy, "invoke", Command(update=update), config, context=context)
        end = scratch.get_tuple(self._config)
        if end is None:
            raise LookupError("The branch deleted its own thread.")
        snapshot = await self._call(copy, "get_state", end.config)
        changed = {key for key in snapshot.values if self._differs(end, key)}
        return Branch(dict(snapshot.values), changed, bool(snapshot.tasks), end, scratch)

    async def save(self, branch: Branch, extra: Mapping[str, Any]) -> None:
        """Save the branch and `extra` together, or neither."""
        latest = await self._call(self._saver, "get_tuple", self._config)
        if latest is None or latest.checkpoint["id"] != self.head.checkpoint["id"]:
            raise RuntimeError(f"A turn of {self._id!r} ran during a branch. Hold the thread's lock in every turn.")
        values = {**{key: branch.values[key] for key in branch.changed}, **extra}
        if self.paused:
            if branch.paused:
                log.error("Thread %r already waits at an interrupt, so that of the branch is dropped", self._id)
            await self.amend(values)
            return
        if branch.paused:
            await self._save_paused_work(branch)
        await self._put(branch.end, self.head.config, values)

    async def amend(self, values: Mapping[str, Any]) -> None:
        """Rewrite the latest checkpoint under its own id, from which paused tasks and interrupts derive theirs."""
        await self._put(self.head, self.head.parent_config, values)

    def _start_at(self, node: str) -> Checkpoint:
        """The thread's state with `node` as its only task. A `goto` that paused would be hidden from `get_state`."""
        start, fresh = copy_checkpoint(self.head.checkpoint), empty_checkpoint()
        start["id"], start["ts"], start["updated_channels"] = fresh["id"], fresh["ts"], None
        # Without its triggers, the copy has no paused task.
        start["channel_values"] = {**({} if self.paused else start["channel_values"]), **self.values}
        name = self._graph.nodes[node].triggers[0]
        trigger = cast(BaseChannel[Any, Any, Any], self._graph.channels[name]).copy()
        trigger.update([None])
        trigger.finish()
        self._set(start, {name: trigger.checkpoint()})
        return start

    def _set(self, checkpoint: Checkpoint, values: Mapping[str, Any]) -> None:
        version = self._saver.get_next_version(max(checkpoint["channel_versions"].values(), default=None), None)
        checkpoint["channel_values"].update(values)
        checkpoint["channel_versions"].update(dict.fromkeys(values, version))

    async def _put(self, base: CheckpointTuple, parent: RunnableConfig | None, values: Mapping[str, Any]) -> None:
        checkpoint = copy_checkpoint(base.checkpoint)
        self._set(checkpoint, values)
        versions = checkpoint["channel_versions"]
        new_versions = {key: one for key, one in versions.items() if key in values or self._differs(base, key)}
        await self._call(self._saver, "put", parent or self._config, checkpoint, base.metadata, new_versions)
        await self.load()

    async def _save_paused_work(self, branch: Branch) -> None:
        """Subgraphs' checkpoints and the interrupt itself. Nothing refers to them until the branch is saved."""
        nested = [one for one in branch.scratch.list(None) if one.config["configurable"]["checkpoint_ns"]]
        for one in reversed(nested):
            place = {key: one.config["configurable"][key] for key in ("thread_id", "checkpoint_ns")}
            parent = one.parent_config or {"configurable": place}
            await self._call(
                self._saver, "put", parent, one.checkpoint, one.metadata, one.checkpoint["channel_versions"]
            )
        for one in [*nested, branch.end]:
            writes = defaultdict(list)
            for task, key, value in one.pending_writes or ():
                writes[task].append((key, value))
            for task, pairs in writes.items():
                await self._call(self._saver, "put_writes", one.config, pairs, task)

    def _differs(self, other: CheckpointTuple, key: str) -> bool:
        return other.checkpoint["channel_versions"].get(key) != self.head.checkpoint["channel_versions"].get(key)

    async def _call(self, target: object, method: str, *args: Any, **kwargs: Any) -> Any:
        """LangGraph names each async twin with a leading `a`."""
        if self._is_async:
            return await getattr(target, "a" + method)(*args, **kwargs)
        return getattr(target, method)(*args, **kwargs)
