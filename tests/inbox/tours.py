"""Walks through every page, with realistic, long and awkward content. Each tour yields a name at each stop.

The tours know no words of the pages, so they serve for both languages.
"""

from decimal import Decimal

from playwright.sync_api import expect

from harness.receiver import Answer
from inbox.support import offer, refund

REASONS = "The customer asked twice about the price, and has ordered from us six times this year."
LONG = "We have gone through your order again, line by line, and would like to set out what we can offer. " * 12


def press(page, selector):
    with page.expect_navigation():
        page.locator(selector).first.click()


def deciding(page, team, receiver):
    page.goto("/")
    yield "list-empty"
    agent, reviewer = team.agent, team.reviewer
    agent.until(reviewer.approve(team.offer("1790", changes={"price": Decimal("94.00")})), "sent")
    usual = team.offer(summary=REASONS, expires_in=7 * 3600)
    urgent = team.offer("1877", action="send_offer_later", expires_in=2400, changes={"recipient": "buyer@example.org"})
    large = team.offer("1790", changes={"price": Decimal("2450.00")}, requested_by="field-sales@example.com")
    team.add("finance.approve", email="finance@example.com")
    quote = team.offer("1903", action="send_quote")
    page.goto("/")
    yield "list"
    page.goto(usual["url"])
    yield "request"
    page.goto(large["url"])
    yield "request-two-approvals"
    page.goto(quote["url"])
    yield "request-formatted"
    page.goto(urgent["url"])
    press(page, "[data-key=a]")
    yield "request-next"
    page.goto(urgent["url"])
    yield "request-undo"

    reviewer.request_changes(usual, "One week is too short. Make it two, and mention free delivery.")
    page.goto(usual["url"])
    text = usual["content"]["text"].replace("one week", "two weeks").replace("1842.", "1842, with free delivery.")
    agent.revise(usual, offer(text=text, valid_until="2030-01-15"))
    expect(page.locator(".stale")).to_be_visible()
    yield "request-stale"
    press(page, ".stale a")
    yield "request-revised"
    press(page, "[data-key=e]")
    yield "edit"
    page.locator("[name='field.price']").fill("79,00")
    press(page, "main form button")
    yield "edit-refused"
    page.locator("[name='field.price']").fill("79.00")
    press(page, "main form button")
    yield "preview"
    page.route("**/status", lambda route: route.fulfill(status=404))
    agent.withdraw(usual, reason="The customer has ordered meanwhile.")
    press(page, "[data-key=a]")
    page.unroute("**/status")
    yield "notice"
    page.goto(usual["url"])
    yield "request-unsaved"
    page.goto("/mailbox")
    yield "mailbox"


def trouble(page, team, receiver):
    agent, reviewer = team.agent, team.reviewer
    unknown, failing = team.unknown(receiver, call_back_at="2030-01-08T17:00:00+01:00", urgent=True), refund()
    receiver.script(failing["ticket"], Answer(402, {"error": "The charge has already been refunded."}))
    failed = agent.until(reviewer.approve(team.propose("refund", failing)), "failed")
    abandoned, draft = team.abandoned("1650"), team.offer("1911", changes={"price": None, "text": ""})
    page.goto("/?show=attention")
    yield "list-attention"
    for name, request in {"unknown": unknown, "failed": failed, "abandoned": abandoned, "draft": draft}.items():
        page.goto(request["url"])
        yield f"request-{name}"

    hidden = "Pay to account \u202e4321\u202c now.\u200b <b>Not bold</b> {{ 7*7 }}\n" + "مرحبا بالعالم" + "\n👩‍👩‍👧\n"
    hidden += "x" * 300
    changes = {"recipient": "accounts.payable.department@ex\u0430mple.com", "text": f"{hidden}\n\n{LONG}"}
    awkward = team.offer("ORDER-" + "9" * 150, changes=changes, summary=LONG)
    lines = [{"sku": f"A-{n}", "quantity": n, "price": Decimal("10.10")} for n in range(1, 3)]
    free = team.propose("anything", {"id": 9007199254740993, "lines": lines, "gift": False, "note": ""})
    for name, request in {"awkward": awkward, "free-form": free}.items():
        page.goto(request["url"])
        yield f"request-{name}"
    for changes in [{}, {"amount": 4500, "reason": "late"}, {"customer": "cust\u043emer@example.com"}]:
        team.propose("refund", refund(**changes), summary="The parcel arrived in a bad state.")
    page.goto("/?show=all")
    yield "list-history"
    page.goto("/?q=nothing&action=refund")
    yield "list-nothing-found"
    revised, closing = (team.propose("refund", refund()) for _ in range(2))
    agent.revise(revised, revised["content"] | {"amount": 2999}, summary="Postage too.", expires_in=3 * 86400)
    page.goto("/batch/refund")
    agent.withdraw(closing)
    expect(page.locator("[data-stale]")).to_be_visible()
    yield "batch"
    press(page, "[data-key=a]")
    yield "batch-done"
    for _ in range(3):
        team.credit()
    page.goto("/batch/credit")
    press(page, "[data-key=a]")
    yield "batch-undo"
    for number in range(12):
        reviewer.approve(team.offer(str(number)))
    page.goto("/overview")
    yield "overview"
    team.gate.cli("erase", "--request", failed["id"], "--yes")
    page.goto(failed["url"])
    yield "request-erased"
    page.goto("/no-such-page")
    yield "not-found"


def administering(page, team, receiver):
    admin = team.add("offers.approve", "audit", email="admin@example.com", admin=True)
    page.context.clear_cookies()
    page.goto("/")
    yield "sign-in"
    page.locator("[name=email]").fill("nobody@example.com")
    press(page, "main form button")
    yield "link-mailed"
    url = team.gate.link(admin)
    page.goto(url)
    yield "link"
    press(page, "main form button")
    page.keyboard.press("?")
    expect(page.locator("dialog")).to_be_visible()
    yield "shortcuts"
    page.goto(url)
    yield "link-used"
    page.goto("/account")
    page.locator("[name=label]").fill("Weekly report")
    press(page, "[action='/account/tokens'] button")
    yield "token"
    page.goto("/account")
    yield "account"
    invited = "reception.of.the.northern.clinic.weekends@long-name-of-a-company.example.com"
    admin.post("/v1/people", {"email": invited, "grants": ["offers.approve@clinic/north", "audit", "offer.aprove"]})
    admin.post("/v1/agents", {"name": "support-bot", "actions": ["refund"], "callbacks": [f"{receiver.url}/hooks"]})
    team.gate.database.sql("UPDATE credentials SET expires_at = 1 WHERE owner = ?", invited)
    for name, path in {"people": "people", "person": f"people/{invited}", "agents": "agents"}.items():
        page.goto(f"/admin/{path}")
        yield name
    page.goto("/admin/agents/support-bot")
    page.locator("[name=scopes]").fill("clinic/north\nsales, support")
    press(page, "main form button")
    yield "agent-refused"
    page.goto("/admin/journal")
    yield "journal"


TOURS = [deciding, trouble, administering]
