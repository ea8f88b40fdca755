"""The bot's graph. No edge leads to the last four nodes: only an outcome enters them."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from visto import Client, Request
from visto.langgraph import ApprovalState, require_approval

from .records import Records


class State(MessagesState, ApprovalState):
    patient: str
    wish: dict[str, Any] | None


def build(
    model: BaseChatModel, visto: Client, records: Records, checkpointer: BaseCheckpointSaver
) -> CompiledStateGraph:
    def chat(state: State) -> dict[str, Any]:
        reply = model.invoke(state["messages"])
        if not reply.tool_calls:
            return {"messages": [reply], "wish": None}
        call = reply.tool_calls[0]
        # The call is answered at once, so the history stays valid however long staff take.
        return {"messages": [reply, ToolMessage("Passed to staff.", tool_call_id=call["id"])], "wish": call["args"]}

    ask_staff = require_approval(
        visto,
        "cancel_appointment",
        lambda state: {**state["wish"], "patient": state["patient"]},
        branches={"approved": "cancel", "rejected": "declined", "expired": "no_answer", "unknown": "unsure"},
        permission="appointments.cancel",
        scope="clinic/north/chat/{thread}",
        expires_in=4 * 3600,
        tell=tell,
    )

    def cancel(state: State) -> dict[str, Any]:
        # What staff approved, not what the conversation has come to say since.
        approval = state["approval"]
        records.cancel(approval.content["appointment"], approval.delivery.idempotency_key)
        return say(state, "Appointment {} is cancelled.")

    def declined(state: State) -> dict[str, Any]:
        return say(state, "Appointment {} stays booked.", state["approval"].comment)

    def no_answer(state: State) -> dict[str, Any]:
        return say(state, "Nobody answered in time, so appointment {} stays booked.")

    def unsure(state: State) -> dict[str, Any]:
        return say(state, "I am not sure that appointment {} was cancelled. Staff will check.")

    graph = StateGraph(State).add_node("ask_staff", ask_staff)
    for node in (chat, cancel, declined, no_answer, unsure):
        graph.add_node(node)
    graph.add_edge(START, "chat")
    graph.add_conditional_edges("chat", lambda state: "ask_staff" if state["wish"] else END)
    return graph.compile(checkpointer)


def tell(request: Request) -> str:
    if request.state == "pending":
        return "I have asked our staff, and will write when they answer."
    return "You asked for that a moment ago, and it has been dealt with."


def say(state: State, template: str, comment: str | None = None) -> dict[str, Any]:
    text = template.format(state["approval"].content["appointment"])
    return {"messages": [AIMessage(f"{text} {comment}" if comment else text)]}
