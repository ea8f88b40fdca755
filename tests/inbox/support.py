"""The set-up that the inbox's tests share, and what they do again and again."""

from decimal import Decimal
from functools import cached_property

import httpx
from playwright.sync_api import expect

from harness.names import unique
from harness.offers import http_destination

DESKTOP = {"viewport": {"width": 1280, "height": 720}}
# What is left of a 390 by 844 screen between the browser's own bars.
PHONE = {"viewport": {"width": 390, "height": 664}, "is_mobile": True, "has_touch": True}
SCREENS = {"desktop": DESKTOP, "phone": PHONE}

OFFER = """
permission = "offers.approve"
title = "Offer for order {{ order }}"
reference = "order/{{ order }}"
link = "https://crm.example.com/orders/{{ order }}"
fields.recipient = { type = "email", editable = true }
fields.text = { type = "text", editable = true }
fields.price = { type = "number", unit = "EUR", editable = true }
fields.valid_until = { type = "date" }
fields.order = { type = "string" }
send.via = "mail"
send.to = "{{ recipient }}"
send.subject = "An offer on your order {{ order }}"
send.text = "{{ text }}"
"""


def set_up(receiver):
    """The receiver also stands for a remote site, from which the formatted mail would like to load things."""
    html = (
        f'<link rel="stylesheet" href="{receiver.url}/remote/style.css">'
        '<div style="font: 15px/1.5 sans-serif; padding: 8px"><h2 style="color: rgb(20, 60, 160)">Your quote</h2>'
        "{% for line in text | lines %}{{ line }}<br>{% endfor %}"
        f'<p><a href="{receiver.url}/remote/shop">Visit the shop</a></p></div>'
        f'<img alt="" src="{receiver.url}/remote/pixel.gif"><script>document.body.innerHTML = "ran"</script>'
    )
    return f"""
{http_destination("payments", receiver.url)}
[destinations.mail]
type = "mailbox"
from = "Sales <sales@example.com>"

[actions.send_offer]{OFFER}
[[actions.send_offer.rules]]
name = "large offer"
when = "price > 1000"
then = "require"
permission = "finance.approve"
[[actions.send_offer.rules]]
name = "giveaway"
when = "price < 1"
then = "reject"
reason = "Nothing is given away."

[actions.send_offer_later]{OFFER}undo_window = "10m"
[actions.send_offer_soon]{OFFER}undo_window = "4s"
[actions.send_quote]{OFFER}send.html = '{html}'

[actions.refund]
permission = "offers.approve"
title = "Refund for ticket {{{{ ticket }}}}"
batch = true
fields.customer = {{ type = "email" }}
fields.amount = {{ type = "integer", unit = "EUR", scale = 2, min = 100, editable = true }}
fields.reason = {{ type = "string", one_of = ["damaged", "late", "duplicate"], editable = true }}
fields.ticket = {{ type = "string" }}
fields.urgent = {{ type = "boolean", optional = true, editable = true }}
fields.call_back_at = {{ type = "datetime", optional = true }}
send = {{ via = "payments", path = "/refunds/{{{{ ticket }}}}" }}

[actions.credit]
permission = "offers.approve"
title = "Credit for ticket {{{{ ticket }}}}"
batch = true
undo_window = "10m"
fields.amount = {{ type = "integer", editable = true }}
fields.ticket = {{ type = "string" }}
fields.proof = {{ type = "file", optional = true }}
rules = [{{ name = "small credit", when = "amount < 10", then = "approve" }}]

[actions.anything]
permission = "offers.approve"
"""


def offer(order="1842", **changes):
    return {
        "recipient": "customer@example.com",
        "text": f"Hello,\n\nFor one week you get a 10 % discount on order {order}. Just reply to accept it.\n\nSales",
        "price": Decimal("89.10"),
        "valid_until": "2030-01-08",
        "order": order,
    } | changes


def refund(**changes):
    return {"customer": "customer@example.com", "amount": 1999, "reason": "damaged", "ticket": unique("T-")} | changes


class Team:
    """A scope of its own on a shared gate, so that its reviewer sees no other test's requests."""

    def __init__(self, gate, scope=None, email=None):
        self.gate, self.agent, self.scope = gate, gate.agent, scope or unique("team-")
        self.reviewer = self.add("offers.approve", email=email)

    def add(self, *permissions, **more):
        return self.gate.add_person(*(f"{permission}@{self.scope}" for permission in permissions), **more)

    @cached_property
    def colleague(self):
        return self.add("offers.approve")

    def propose(self, action, content, **more):
        return self.agent.propose(action, content, **{"scope": self.scope} | more)

    def offer(self, order="1842", *, action="send_offer", changes=None, **more):
        return self.propose(action, offer(order, **changes or {}), **more)

    def credit(self, **changes):
        return self.propose("credit", {"amount": 50, "ticket": unique("T-")} | changes)

    def unknown(self, receiver, **changes):
        """A refund whose first attempt got no clear answer. A second would get through."""
        content = refund(**changes)
        receiver.script(content["ticket"], 500, 200)
        return self.agent.until(self.reviewer.approve(self.propose("refund", content)), "unknown")

    def abandoned(self, order):
        """A rejected offer of which the agent could not be told for three days."""
        agent = self.gate.add_agent()
        request = agent.propose("send_offer", offer(order), scope=self.scope, continuation={"thread": "chat"})
        self.reviewer.reject(request)
        [item] = agent.post("/v1/continuations/claim", {"wait": 30})["items"]
        self.gate.database.sql("UPDATE jobs SET first_started_at = 1 WHERE request = ?", request["id"])
        agent.post(f"/v1/continuations/{item['id']}/complete", {"lease_token": item["lease_token"], "result": "retry"})
        return request


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def heading(page):
    return page.get_by_role("heading", level=1)


def press_twice(page, control):
    """A double tap on a slow line: the first copy of the form is carried out, and the browser never sees its answer."""
    statuses = []

    def lose_answer(route):
        # The page may still be fetching its icon or its news.
        if route.request.method != "POST" or statuses:
            route.fallback()
            return
        cookies = "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in page.context.cookies())
        headers = {"Content-Type": "application/x-www-form-urlencoded"} | ({"Cookie": cookies} if cookies else {})
        statuses.append(
            httpx.post(
                route.request.url, content=route.request.post_data, headers=headers, trust_env=False, verify=False
            ).status_code
        )
        route.abort("aborted")

    page.route("**/*", lose_answer)
    with page.expect_event("requestfailed", lambda request: request.method == "POST"):
        control.click(no_wait_after=True)
    page.unroute("**/*", lose_answer)
    assert statuses == [303]
    # The page's script holds a second press back for a while. This ends that at once, so that the server gets the copy.
    page.dispatch_event("body", "input")
    with page.expect_event("load"):
        control.click()


def listed(page):
    """The ids of the requests on a list, in a browser without scripts."""
    assert page.status == 200, page.text
    return [row["id"].removeprefix("row-") for row in page.html.select(".rows [data-row]")]


def expect_rows(page, *titles):
    expect(page.locator(".rows [data-row]")).to_have_text(list(titles))
