"""The graphs that test_langgraph_server.py gives to a LangGraph server. Each payment is a line in a thread's file."""

import operator
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.tools import tool
from langchain_bot import model
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from visto import Client
from visto.langchain import ApprovalMiddleware
from visto.langgraph import ApprovalState, require_approval, resumable

client = Client()


class State(MessagesState, ApprovalState):
    steps: Annotated[list[str], operator.add]


class Context(TypedDict, total=False):
    name: str


def says(text):
    return lambda state: {"messages": [("ai", text)], "steps": [text]}


def pay(state, config, runtime):
    amount = state["approval"].content["amount"]
    with Path(config["configurable"]["thread_id"]).open("a") as file:
        print(amount, file=file)
    if amount == 13:
        raise OSError
    return {"steps": [f"Paid by {(runtime.context or {}).get('name')}."]}


def slow(state, config):
    while not Path(f"{config['configurable']['thread_id']}.go").exists():
        time.sleep(0.05)
    return says("Slow.")(state)


def broken(state):
    raise OSError


def content(state):
    return {"order": "1842", "amount": int(state["messages"][-1].text.split()[1])}


branches = {"approved": "pay", "rejected": "decline", "unknown": "unsure", "changes_requested": "gone"}
nodes = {
    "refund": require_approval(client, "refund", content, branches=branches, tell="Asked."),
    "chat": lambda state: says(f"Chat, {state.get('entry')}.")(state),
    "question": lambda state: says(interrupt("Which?"))(state),
    "slow": slow,
    "broken": broken,
    "pay": pay,
    "confirm": says("Refunded."),
    "decline": says("Declined."),
    "unsure": says("Unsure."),
}
builder = StateGraph(State, Context)
for name, node in nodes.items():
    builder.add_node(name, node)
builder.add_edge("pay", "confirm")
builder.add_conditional_edges(START, lambda s: next(w for w in [*s["messages"][-1].text.split(), "chat"] if w in nodes))
bot = resumable(builder.compile(), client)


@tool
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    return f"Refunded {amount}."


agent = resumable(create_agent(model(), [refund], middleware=[ApprovalMiddleware(client, ["refund"])]), client)
