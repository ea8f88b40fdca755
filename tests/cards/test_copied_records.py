"""A keyed record that is copied over another's row is not believed, and `audit verify` names the row."""

import pytest

from cards.support import UNLIMITED, Office, offers, upload
from flows.support import pull
from harness.hosted import Hosted
from harness.mcp import Client, Upstream
from harness.offers import offer
from operations.support import faults

pytestmark = pytest.mark.both_databases


@pytest.fixture
def service():
    return "telegram"


def test_no_table_takes_another_rows_record(new_gate, chat, receiver, stack, tmp_path):
    files = '[actions.send_file]\npermission = "approve"\nfields.quote = { type = "file" }\n'
    tools = stack.enter_context(Upstream(tmp_path, "command")).exposed()
    gate = new_gate(chat.channel("team", UNLIMITED) + offers(receiver) + files + tools)
    office, sql, agent = Office(gate, chat), gate.database.sql, gate.agent
    admin, boss, nobody, other = gate.add_person(admin=True), office.person("approve"), office.person(), office.person()
    narrow, owner, holder = gate.add_agent("--scope", "elsewhere"), gate.add_agent(), gate.add_person()
    request, card = office.ask(key="first")
    expected = set()

    def copy(table, key, source, target, column="record"):
        sql(
            f"UPDATE {table} SET {column} = (SELECT {column} FROM {table} WHERE {key} = ?) WHERE {key} = ?",
            source,
            target,
        )

    def one(query, *parameters):
        return sql(query, *parameters)[0][0]

    copy("people", "email", boss.email, nobody.email)
    copy("accounts", "email", boss.email, other.email)
    expected |= {f"person {nobody.email}", f"account {other.email}"}
    for impostor in (nobody, other):
        office.refusal(card, "approve", impostor)
    nobody.approve(request, refused="corrupt")
    listed = [person["email"] for person in admin.get("/v1/people")["items"]]
    assert sorted(listed) == sorted([admin.email, boss.email, other.email, holder.email])

    hosted, browser = Hosted(gate), gate.sign_in(admin)
    browser.client.follow_redirects = False
    tokens = [hosted.connect(browser, acts_as) for acts_as in (agent, owner, narrow)]
    assert all(map(hosted.works, tokens))
    clients = {client["agent"]: client["id"] for client in admin.get("/v1/clients")["items"]}
    for target, column in [(owner, "record"), (narrow, "agent")]:
        copy("clients", "id", clients[agent.name], clients[target.name], column)
        expected.add(f"client {clients[target.name]}")
    assert [hosted.works(held) for held in tokens] == [True, False, False]

    Client(agent).until_offered("read")
    for caller in (agent, owner):
        Client(caller).call("read")
    later, sooner = (call["id"] for call in admin.get("/v1/calls")["items"])
    copy("calls", "id", sooner, later)
    admin.get("/v1/calls", refused="corrupt")
    expected.add(f"call {later}")

    copy("agents", "name", agent.name, narrow.name)
    expected.add("agent " + one("SELECT id FROM agents WHERE name = ?", narrow.name))
    narrow.propose("send_offer", offer(), refused="corrupt")
    assert sorted(one["name"] for one in admin.get("/v1/agents")["items"]) == sorted([agent.name, owner.name])

    selector = "SELECT selector FROM credentials WHERE owner = ? AND kind = 'token'"
    copy("credentials", "selector", one(selector, admin.email), one(selector, holder.email))
    expected.add("credential " + one(selector, holder.email))
    holder.get("/v1/tokens", refused="unauthenticated")

    mine, also_mine, theirs = upload(agent, b"%PDF 1"), upload(agent, b"%PDF 2"), upload(owner, b"%PDF 3")
    copy("files", "id", mine, also_mine)
    copy("files", "id", mine, theirs, "agent")
    for file in (also_mine, theirs):
        agent.propose("send_file", {"quote": file}, refused="corrupt")
        expected.add(f"file {file}")

    asked = boss.request_changes(owner.propose("send_offer", offer(), continuation={}))
    earlier = one("SELECT payload FROM jobs WHERE request = ? AND lane LIKE 'pull%%'", asked["id"])
    owner.withdraw(asked)
    sql("UPDATE jobs SET payload = ? WHERE request = ? AND lane LIKE 'pull%%'", earlier, asked["id"])
    assert pull(owner) == []
    expected.add("continuation " + one("SELECT id FROM jobs WHERE request = ? AND lane LIKE 'pull%%'", asked["id"]))

    copy("requests", "id", asked["id"], request["id"], "agent")
    owner.propose("send_offer", request["content"], key="first", refused="corrupt")
    expected.add(request["id"])

    newest, older = (entry["id"] for entry in admin.get("/v1/journal")["items"][:2])
    copy("journal", "id", older, newest)
    admin.get("/v1/journal", refused="corrupt")
    expected.add(f"journal entry {newest}")

    assert expected <= faults(gate).keys()
    assert agent.state(request) == "pending"
    gate.cli("people", "remove", nobody.email)
    gate.cli("agents", "remove", narrow.name)
