"""The manager is asked first, and finance afterwards."""

import pytest

from cards.support import settle
from harness.names import unique
from rules.support import crm, delivered, email_channel, propose, words

RULE = 'when = "amount > 100", then = "require", permission = "finance"'


@pytest.fixture
def gate(shared_gate, receiver, mailpit):
    return shared_gate(f"""{crm(receiver)}{email_channel("team", mailpit)}{email_channel("books", mailpit)}
[actions.pay]
permission = "approve"
notify = ["team"]
fields = {{ amount = {{ type = "integer", editable = true }} }}
send = {{ via = "crm" }}
rules = [{{ {RULE}, step = 2, notify = ["books"] }}]
""")


@pytest.fixture
def chain(gate):
    scope = unique("team-")
    manager, finance = gate.add_person(f"approve@{scope}"), gate.add_person(f"finance@{scope}")
    return propose(gate.agent, "pay", {"amount": 500}, scope=scope), manager, finance


def test_finance_is_asked_when_the_manager_has_approved(gate, chain, mailpit, receiver):
    request, manager, finance = chain
    assert (request["step"], request["steps"]) == (
        1,
        [
            {"step": 1, "permissions": ["approve"], "needed": 1, "given": 0},
            {"step": 2, "permissions": ["finance"], "needed": 1, "given": 0},
        ],
    )
    assert finance.approve(request, refused="wrong_state")["state"] == "pending"
    settle(gate)
    assert (len(mailpit.received(manager.email)), mailpit.received(finance.email)) == (1, [])

    assert manager.approve(request)["step"] == 2
    [mail] = mailpit.wait_for(finance.email)
    assert "1. approve ✓ → 2. finance (now)" in mail.get_content()
    shown = gate.cli("requests", "show", request["id"], env={"VISTO_URL": gate.url, "VISTO_TOKEN": finance.token})
    assert "Step 2 │ 0 of 1 (finance), and it is their turn" in shown.stdout
    assert finance.approve(request)["step"] is None
    delivered(gate, receiver, request)
    approvals = [event for event in gate.agent.events(request) if event["type"].startswith("approv")]
    assert [(event["actor"], event["step"]) for event in approvals] == [(manager.email, 1), (finance.email, 2)]
    settle(gate)
    assert len(mailpit.received(manager.email)) == 1


def test_the_inbox_shows_the_chain_and_lists_a_request_in_its_turn(gate, chain):
    request, manager, finance = chain
    browser = gate.sign_in(finance)
    assert request["url"] not in browser.open("/").links()
    page = browser.open(request["url"])
    assert f"Step 1 Waiting for {manager.email} Step 2 Then you" in words(page.html.select_one(".chain"))
    assert page.forms("Approve") == []
    refused = page.form("Reject").submit(verdict="approve")
    assert (refused.status, words(refused.html.h1)) == (409, "It is not your turn")

    manager.approve(request)
    assert request["url"] in browser.open("/").links()
    page = browser.open(request["url"])
    assert words(page.html.select_one(".chain [aria-current]")) == "Step 2"
    preview = (
        browser.open(page.html.select_one("a[data-key=e]")["href"]).form("Preview").submit(**{"field.amount": "400"})
    )
    preview.form("Approve").submit()
    edited = gate.agent.read(request)
    assert (edited["revision"], edited["step"], edited["approvals"]["given"]) == (2, 1, 0)


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (f"{RULE}, step = 0", "must be from 1 to 10"),
        (f'{RULE}, notify = ["nowhere"]', "which is not a channel"),
        (f"{RULE}, notify = []", "at least one channel"),
        ('when = "true", then = "approve", step = 2', 'only with then = "require"'),
    ],
)
def test_a_bad_step_stops_the_start(new_gate, rule, problem):
    gate = new_gate(f'[actions.pay]\npermission = "approve"\nrules = [{{ {rule} }}]', start=False)
    assert problem in gate.cli("check", fails=True).stderr
