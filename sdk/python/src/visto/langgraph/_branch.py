"""Claims, runs and saves one continuation's branch, with a record by which a later attempt knows that it has run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from .._errors import NoBranch, WrongState
from .._guard import Claim
from .._transport import Transport
from .._types import Continuation
from ._state import MIDDLEWARE_NODE, RECORDS, ApprovalState
from ._thread import Graph, Thread

# The gate offers a thread's continuations one at a time, so only the latest few can come again.
RECORDS_KEPT = 20


class Record(TypedDict):
    """A branch that has run. `claim_id` is set if it performed the revision with that `digest`."""

    continuation: str
    digest: str
    claim_id: str | None
    messages: list[str]
    said: bool


@dataclass(frozen=True)
class Branches:
    graph: Graph
    gate: Transport
    claim_lease: int
    messages_key: str

    def __post_init__(self) -> None:
        if not all(key in self.graph.channels for key in ApprovalState.__annotations__):
            raise ValueError("Add visto.langgraph.ApprovalState to the bases of the graph's state.")

    async def enter(
        self, thread: Thread, continuation: Continuation, config: RunnableConfig, context: Any
    ) -> tuple[Record | None, Claim | None]:
        """Gives the record, unless there was nothing to run, and the claim that is still to be reported as `sent`."""
        request, node = continuation.request, continuation.enter_at
        if node is None or node.startswith("__") or node not in self.graph.nodes:
            raise NoBranch(f"The graph has no node {node!r} for the outcome `{continuation.outcome}`.")
        if node == MIDDLEWARE_NODE and thread.is_interrupted:
            raise RuntimeError("The agent waits at an interrupt, and its model can be told nothing until that ends.")
        config = {**config, "metadata": {**config.get("metadata", {}), "entry": "approval", "enter_at": node}}

        claim = None
        # With a `message` the gate has sent it already. The middleware takes its own claim, around the tool alone.
        if continuation.outcome == "approved" and request.message is None and node != MIDDLEWARE_NODE:
            claim = Claim(self.gate, request, self.claim_lease)
            try:
                request = await claim.take()
            except WrongState as refusal:
                if refusal.state == "sent":
                    return None, None  # Done by other code, or settled by a person after a crash.
                raise
        try:
            update = {"entry": "approval", "enter_at": node, "approval": request}
            branch = await thread.run(node, update, config, context)
            record: Record = {
                "continuation": continuation.id,
                "digest": request.digest,
                "claim_id": claim.id if claim and not branch.paused else None,
                "messages": _said(thread.values.get(self.messages_key, ()), branch.values.get(self.messages_key, ())),
                "said": False,
            }
            await thread.save(branch, recorded(thread.values, record))
        except Exception as error:
            if claim:
                await claim.report_failure(error)
            raise
        if claim and branch.paused:
            await claim.report("unknown", "The approved branch stopped at an interrupt.")
            return record, None
        return record, claim


def find(values: Mapping[str, Any], continuation: Continuation) -> Record | None:
    """This continuation's record, or one that shows its revision was performed, whatever the gate has heard."""
    records: list[Record] = values.get(RECORDS, [])
    for record in records:
        performed = record["claim_id"] is not None and record["digest"] == continuation.request.digest
        if performed or record["continuation"] == continuation.id:
            return record
    return None


def recorded(values: Mapping[str, Any], record: Record) -> dict[str, Any]:
    others = [other for other in values.get(RECORDS, []) if other["continuation"] != record["continuation"]]
    return {RECORDS: [*others, record][-RECORDS_KEPT:]}


def _said(before: Sequence[Any], after: Sequence[Any]) -> list[str]:
    """The text of the AI messages that a branch added. A reducer that gives no ids can only have appended."""
    known = {message.id for message in convert_to_messages(before)}
    numbered = enumerate(convert_to_messages(after))
    added = [
        message for index, message in numbered if (message.id not in known if message.id else index >= len(before))
    ]
    return [str(message.text) for message in added if isinstance(message, AIMessage) and message.text]
