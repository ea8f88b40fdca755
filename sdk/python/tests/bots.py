"""A small LangGraph bot for the resumer's tests. Its approved branch has two steps."""

import uuid

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from support import REFUND
from visto.langgraph import ApprovalState, Resumer, require_approval

BRANCHES = {"approved": "pay", "rejected": "decline", "unknown": "unsure"}


class State(MessagesState, ApprovalState):
    last: str


def says(text):
    return lambda state: {"messages": [AIMessage(text)], "last": text}


class Bot:
    """A message that names a node goes there, "refund N" asks for approval, and anything else gets small talk."""

    def __init__(self, client, locks, saver=None, state=State, ask=None, **nodes):
        self.client, self.locks, self.saver = client, locks, saver or InMemorySaver()
        self.thread, self.paid, self.said = uuid.uuid4().hex, [], []
        self.config = {"configurable": {"thread_id": self.thread}}
        settings = {"action": "refund", "content": self.content, "branches": BRANCHES, "tell": "Asked.", **(ask or {})}
        nodes = {
            "refund": require_approval(client, **settings),
            "chat": lambda state: says(f"Chat, {state.get('entry')}, {state.get('enter_at')}.")(state),
            "pay": self.pay,
            "confirm": says("Refunded."),
            "decline": says("Declined."),
            "unsure": says("Unsure."),
            **nodes,
        }
        builder = StateGraph(state)
        for name, node in nodes.items():
            if node:
                builder.add_node(name, node, input_schema=state)
        if nodes["pay"]:
            builder.add_edge("pay", "confirm")
        builder.add_conditional_edges(
            START, lambda state: next(w for w in [*state["messages"][-1].text.split(), "chat"] if w in nodes)
        )
        self.graph = builder.compile(self.saver)

    def content(self, state):
        return {**REFUND, "amount": int(state["messages"][-1].text.split()[1])}

    def pay(self, state):
        self.paid.append(
            (state["entry"], state["enter_at"], state["approval"].state, state["approval"].content["amount"])
        )

    def say(self, thread, text, message_id):
        assert thread == self.thread
        self.said.append(text)

    def resumer(self, **options):
        return Resumer(self.graph, self.client, self.locks, **{"say": self.say, **options})

    def turn(self, given):
        with self.locks.hold(self.thread):
            return self.graph.invoke({"messages": [("user", given)]} if isinstance(given, str) else given, self.config)

    def ask(self, amount=20):
        self.turn(f"refund {amount}")
        return self.client.list(thread=self.thread).items[0]

    def texts(self):
        return [message.text for message in self.graph.get_state(self.config).values["messages"]]
