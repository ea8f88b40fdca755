"""Tenants, people and agents, through a management key."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

import visto
from clinic.gate import Gate
from visto import Client


@pytest.fixture
def product(gate, http):
    return Client(gate.url, json.loads(gate.command("keys", "add", "product", "--json"))["key"], http=http)


def test_a_tenant_is_signed_up_used_and_taken_away(gate, http, product, reviewer):
    scope, crm = "shop/añil #1", {"type": "http", "url": "https://crm.example.com", "headers": {"X-Key": "secret"}}
    step = {"permission": "review", "fields": {"fee": {"type": "number", "max": Decimal("10.10")}}}
    put = product.put_tenant(scope, label="Añil", destinations={"crm": crm}, actions={"step": step})
    assert product.tenant(scope) == put
    assert (put.destinations["crm"]["headers"], put.actions) == ({"X-Key": "********"}, {"step": step})
    product.put_tenant("shop/other")
    page = product.tenants(limit=1)
    assert page.items == [visto.TenantSummary(scope, "Añil")]
    assert [one.scope for one in product.tenants(cursor=page.next_cursor).items] == ["shop/other"]
    with pytest.raises(ValueError, match="not an id"):
        product.tenant("shop/../other")

    name = product.add_agent("shop-bot", actions=["step"], scopes=[scope]).name
    assert product.change_agent(name, actions=[]) in product.agents()
    bot = Client(gate.url, product.rotate_agent(name).key, http=http)
    request = bot.propose("step", {"fee": 1}, scope=scope, title="A fee")
    assert (request.title, request.title_by_agent) == ("A fee", True)
    assert bot.revise(request, request.content, title="One fee").title == "One fee"
    with pytest.raises(visto.Forbidden):
        product.get(request)

    invited = product.invite("owner@example.com", admin_of=[scope])
    assert invited == visto.Invitation("owner@example.com", None, True, [])
    assert product.change_person(invited.email, grant=[f"review@{scope}"]).admin_of == [scope]
    for administrators_only in (product.confirm_passkey, product.remove_passkey):
        with pytest.raises(visto.Forbidden):
            administrators_only(invited.email, "3f9a1c0e7b2d4856")
    product.delete_tenant(scope)
    assert reviewer.get(request).state == "withdrawn"
    product.remove_agent(name)
    product.remove_person(invited.email)
    assert invited.email not in [person.email for person in product.people()]


def test_a_change_that_waits_for_a_second_administrator_is_not_taken_for_done(tmp_path, http, shop):
    config = tmp_path / "two.toml"
    usual = Path(__file__).with_name("visto.toml").read_text()
    config.write_text(usual.replace("[server]", "[server]\nadmin_approvals = 2"))
    with Gate(config, tmp_path, SHOP_URL=shop.url) as gate:
        product = Client(gate.url, json.loads(gate.command("keys", "add", "product", "--json"))["key"], http=http)
        with pytest.raises(visto.AwaitingApproval) as waiting:
            product.put_tenant("shop/new")
        assert (waiting.value.status, waiting.value.request[:4]) == (202, "req_")
