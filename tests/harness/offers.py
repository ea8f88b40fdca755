"""The offer that most tests propose, and the set-up that sends it. Its order number names its path at the receiver."""

from decimal import Decimal

from harness.names import unique

FIELDS = """
recipient = { type = "email", editable = true }
text = { type = "text", editable = true }
price = { type = "number", unit = "EUR" }
valid_until = { type = "date" }
order = { type = "string" }
note = { type = "text", optional = true }
"""
POST = 'path = "/offers/{{ order }}"'
MAIL = 'to = "{{ recipient }}"\nsubject = "Your order {{ order }}"\ntext = "{{ text }}"'


def offer(**changes):
    order = unique("order-")
    return {
        "recipient": f"{order}@example.com",
        "text": "For one week you get a 10 % discount.",
        "price": Decimal("89.10"),
        "valid_until": "2030-01-08",
        "order": order,
    } | changes


def order_of(request):
    return request["content"]["order"]


def changed(request, **changes):
    return request["content"] | (changes or {"text": "For one month you get a 10 % discount."})


def action(name, via=None, settings="", send=POST):
    return f"""
[actions.{name}]
permission = "approve"
title = "Offer for order {{{{ order }}}}"
reference = "order/{{{{ order }}}}"
{settings}
[actions.{name}.fields]{FIELDS}
""" + (f'[actions.{name}.send]\nvia = "{via}"\n{send}\n' if via else "")


def http_destination(name, url, settings=""):
    return f'\n[destinations.{name}]\ntype = "http"\nurl = "{url}"\n{settings}\n'


def by_http(url, settings=""):
    """A set-up with the one action `send_offer`."""
    return http_destination("crm", url, settings) + action("send_offer", "crm")


def by_mail(url, settings="", send=MAIL):
    destination = f'[destinations.mail]\ntype = "smtp"\nurl = "{url}"\nfrom = "Sales <sales@example.com>"\n{settings}\n'
    return destination + action("send_offer", "mail", send=send)


def usual_set_up(receiver):
    return (
        by_http(receiver.url)
        + http_destination("deduplicating", receiver.url, 'dedupes_for = "24h"')
        + action("send_deduplicated", "deduplicating")
        + action("send_in_an_hour", "crm", 'undo_window = "1h"')
        + action("act_alone")
        + '[actions.send_anything]\npermission = "approve"\nsend = { via = "crm", path = "/any/{{ order }}" }\n'
    )


def approved(gate, content=None, action="send_offer", **more):
    """Proposes an offer and approves it."""
    reviewer = gate.reviewer
    return reviewer.approve(gate.agent.propose(action, content or offer(), **more))


def answered(gate, receiver, *answers, action="send_offer", **more):
    """Proposes an offer and approves it, with the receiver's answers to it scripted."""
    content = offer()
    receiver.script(content["order"], *answers)
    return approved(gate, content, action, **more)


def assert_never_sent(gate, receiver, *requests):
    """Sends another offer the same way first, so that whatever was on its way has had its turn."""
    gate.agent.until(approved(gate), "sent")
    for request in requests:
        assert receiver.received(order_of(request)) == []


def types_of(events):
    return [event["type"] for event in events]


def fields_of(problem):
    return {error["field"] for error in problem["errors"]}
