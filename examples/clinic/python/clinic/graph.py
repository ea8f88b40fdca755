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

AGREED = "Our staff have agreed, and I am cancelling appointment {} now."
ALREADY = "Appointment {} is already cancelled."
UNSURE = "I am not sure that appointment {} was cancelled. Staff will check."


class State(MessagesState, ApprovalState):
    patient: str
    wish: dict[str, Any] | None
    # How often each appointment's request has expired.
    expiries: dict[str, int]


def build(
    model: BaseChatModel, visto: Client, records: Records, checkpointer: BaseCheckpointSaver
) -> CompiledStateGraph:
    def chat(state: State) -> dict[str, Any]:
        reply = model.invoke(state["messages"])
        if not reply.tool_calls:
            return {"messages": [reply], "wish": None}
        call = reply.tool_calls[0]
        if records.is_cancelled(appointment := call["args"]["appointment"]):
            return {"messages": [AIMessage(ALREADY.format(appointment))], "wish": None}
        # The call is answered at once, so the history stays valid however long staff take.
        return {"messages": [reply, ToolMessage("Passed to staff.", tool_call_id=call["id"])], "wish": call["args"]}

    ask_staff = require_approval(
        visto,
        "cancel_appointment",
        lambda state: {**state["wish"], "patient": state["patient"]},
        branches={"approved": "cancel", "rejected": "declined", "expired": "no_answer", "unknown": "unsure"},
        permission="appointments.cancel",
        scope="clinic/north/chat/{thread}",
        key=key,
        expires_in=4 * 3600,
        tell=tell,
    )

    def cancel(state: State) -> dict[str, Any]:
        # What staff approved, not what the conversation has come to say since.
        approval = state["approval"]
        records.cancel(approval.content["appointment"], approval.delivery.idempotency_key)
        return say(state, "Appointment {} is cancelled.", approval.comment)

    def stays(state: State, template: str, comment: str | None = None) -> dict[str, Any]:
        # The calendar has the last word: the patient may have cancelled in another conversation.
        is_cancelled = records.is_cancelled(state["approval"].content["appointment"])
        return say(state, ALREADY) if is_cancelled else say(state, template, comment)

    def declined(state: State) -> dict[str, Any]:
        return stays(state, "Appointment {} stays booked.", state["approval"].comment)

    def no_answer(state: State) -> dict[str, Any]:
        appointment, expiries = state["approval"].content["appointment"], state.get("expiries", {})
        said = stays(state, "Nobody answered in time, so appointment {} stays booked.")
        return {**said, "expiries": {**expiries, appointment: expiries.get(appointment, 0) + 1}}

    def unsure(state: State) -> dict[str, Any]:
        return say(state, UNSURE)

    graph = StateGraph(State).add_node("ask_staff", ask_staff)
    for node in (chat, cancel, declined, no_answer, unsure):
        graph.add_node(node)
    graph.add_edge(START, "chat")
    graph.add_conditional_edges("chat", lambda state: "ask_staff" if state["wish"] else END)
    return graph.compile(checkpointer)


def key(state: State) -> str:
    """One request for each appointment, so new words revise it. After an expiry the patient can ask afresh."""
    appointment = (state["wish"] or {})["appointment"]
    return f"{appointment}/{state.get('expiries', {}).get(appointment, 0)}"


def tell(request: Request) -> str:
    template = {
        "pending": "I have asked our staff, and will write when they answer.",
        "approved": AGREED,
        "sending": AGREED,
        "sent": ALREADY,
        "unknown": UNSURE,
        "expired": "Nobody answered in time about appointment {}. Ask me again in a moment.",
    }.get(request.state, "Our staff could not cancel appointment {}. Please call us.")
    return template.format(request.content["appointment"])


def say(state: State, template: str, comment: str | None = None) -> dict[str, Any]:
    text = template.format(state["approval"].content["appointment"])
    return {"messages": [AIMessage(f"{text} {comment}" if comment else text)]}
