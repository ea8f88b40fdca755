"""The set-up that most tests of cards share."""

from dataclasses import dataclass
from functools import cached_property

from cards.chat import Chat
from harness.api import body_of
from harness.gate import Gate
from harness.offers import MAIL, POST, action, http_destination, offer
from harness.waiting import eventually

NOTIFY = 'notify = ["team"]\n'
# Tests post far more cards than a team would.
UNLIMITED = "cards_per_minute = 100000"
COPIES = 'cc = "cc@example.com"\nbcc = "blind@example.com"\nreply_to = "help@example.com"'
HEADERS = 'headers = { Shop-Account = "{{ order }}" }\ncontent_type = "application/merge-patch+json"'
DECISIONS = ["approve", "reject", "request_changes"]


def offers(receiver, settings=NOTIFY):
    return http_destination("crm", receiver.url) + action("send_offer", "crm", settings)


def usual_set_up(chat, receiver):
    return (
        chat.channel("team", f'scopes = ["*"]\n{UNLIMITED}')
        + offers(receiver, NOTIFY + 'link = "https://crm.example.com/orders/{{ order }}"')
        + action("send_later", "crm", NOTIFY + 'undo_window = "1h"')
        + action("send_by_two", "crm", NOTIFY + "approvals = 2")
        + action("send_with_passkey", "crm", NOTIFY + "passkey = true\nstanding = {}")
        + action("send_for_another", "crm", NOTIFY + "allow_self_approval = false")
        + action("send_quietly", "crm")
        + action("send_again", "crm", NOTIFY + 'standing = { same = ["recipient"] }')
        + action(
            "send_in_steps",
            "crm",
            NOTIFY + 'rules = [{ when = "true", then = "require", permission = "finance", step = 2 }]',
        )
        + action("act_alone", None, NOTIFY)
        + action("send_by_rule", "crm", NOTIFY + 'rules = [{ when = "price < 10", then = "approve" }]')
        + '[destinations.box]\ntype = "mailbox"\n'
        + action("mail_offer", "box", NOTIFY, MAIL)
        + action("mail_copies", "box", NOTIFY, f"{MAIL}\n{COPIES}")
        + action("send_with_headers", "crm", NOTIFY, f"{POST}\n{HEADERS}")
        + f'[actions.anything]\npermission = "approve"\ntitle = "About {{{{ subject }}}}"\n{NOTIFY}'
        + 'send = { via = "crm", path = "/any/{{ order }}" }\n'
        + f'[actions.send_file]\npermission = "approve"\n{NOTIFY}fields = {{ quote = {{ type = "file" }} }}\n'
    )


@dataclass
class Office:
    """A gate, and the chat that its channel `team` posts to."""

    gate: Gate
    chat: Chat

    @cached_property
    def reviewer(self):
        return self.person("approve")

    @property
    def agent(self):
        return self.gate.agent

    def person(self, *grants):
        return self.chat.person(self.gate, *grants)

    def ask(self, action="send_offer", content=None, **more):
        """Proposes, and gives the request with its card."""
        request = self.agent.propose(action, content or offer(), **more)
        return request, self.chat.card(request)

    def press(self, card, button, person=None):
        self.chat.press(self.gate, person or self.reviewer, card, button)

    def refusal(self, card, button, person=None):
        return self.chat.refusal(self.gate, person or self.reviewer, card, button)

    def settle(self):
        settle(self.gate)


def settle(gate):
    """Waits until the channels have nothing left to do, so that what has not been posted never will be."""
    eventually(lambda: gate.database.sql("SELECT id FROM jobs WHERE lane LIKE 'cards:%%'") == [], timeout=90)


def warnings(browser):
    """What the inbox says of the channels under "needs attention"."""
    return " ".join(warning.text for warning in browser.open("/?show=attention").html.select("[data-channel]"))


def upload(agent, content, name="quote.pdf"):
    call = agent.call("POST", "/v1/files", content, params={"name": name}, headers={"Content-Type": "application/pdf"})
    return body_of(call)["id"]
