"""The database goes away, or only its answer does."""

from urllib.parse import urlsplit

import pytest

from harness.api import body_of
from harness.database import PostgresDatabase
from harness.gate import SHORT_LEASE
from harness.names import unique
from harness.offers import answered, approved, changed, offer, order_of, types_of
from harness.postgres import Postgres, through
from harness.proxy import Proxy
from harness.receiver import Answer
from harness.waiting import at_once, eventually, sleep_past, throughout

pytestmark = pytest.mark.only("postgres")

# ReadyForQuery, which the server sends once it has committed.
COMMITTED = b"Z\0\0\0\x05I"


@pytest.fixture
def proxy(cluster_database, stack):
    return stack.enter_context(Proxy(urlsplit(cluster_database.url).port or 5432))


@pytest.fixture
def node(new_node, cluster_database, proxy):
    node = new_node(through(cluster_database.url, proxy.port, "sslmode=disable"))
    assert node.agent.token != node.reviewer.token
    return node


def assert_unavailable(node, request):
    proposal = {"action": "send_offer", "content": offer()}
    decision = {"verdict": "approve", "digest": request["digest"]}
    for answer in at_once(
        lambda: node.agent.call("POST", "/v1/requests", proposal),
        lambda: node.agent.call("GET", "/v1/requests"),
        lambda: node.reviewer.call("POST", f"/v1/requests/{request['id']}/decisions", decision),
        lambda: node.stranger.call("GET", "/readyz"),
    ):
        body_of(answer, "unavailable")
        assert int(answer.headers["Retry-After"]) >= 1
    assert node.stranger.call("GET", "/healthz").status_code == 200


@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_while_the_database_is_away_calls_get_503_and_nothing_is_sent(node, proxy, receiver, fault):
    pending, due = node.agent.propose("send_offer", offer()), approved(node, action="send_soon")
    getattr(proxy, fault)()
    assert_unavailable(node, pending)
    sleep_past(due["undo_until"], extra=1)
    assert receiver.received(order_of(due)) == []

    proxy.restore()

    node.agent.until(eventually(lambda: node.reviewer.approve(pending)), "sent")
    node.agent.until(due, "sent")
    assert node.is_ready
    assert (len(node.agent.list()), len(receiver.received(order_of(due)))) == (2, 1)


def test_a_success_during_an_outage_longer_than_its_lease_is_recorded_afterwards(node, proxy, receiver, release):
    node.server = SHORT_LEASE
    node.stop().configure().start()
    request = answered(node, receiver, Answer(201, after=release), action="send_deduplicated")
    receiver.wait_for(order_of(request))
    proxy.refuse()
    release.set()
    throughout(5.5, lambda: not node.is_ready)
    proxy.restore()
    assert node.agent.until(request, "sent")["delivery"]["status"] == 201
    assert len(receiver.received(order_of(request))) == 1


@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_sigterm_ends_a_node_whose_database_is_away(node, proxy, fault):
    getattr(proxy, fault)()
    assert not node.is_ready
    assert not node.stop().is_running


def test_a_crash_of_postgresql_loses_nothing_acknowledged_whatever_its_default(new_node, stack, receiver):
    server = stack.enter_context(Postgres(synchronous_commit="off", wal_writer_delay="10s"))
    node = new_node(database=stack.enter_context(PostgresDatabase(server.url)))
    due = approved(node, action="send_soon")
    pending = [node.agent.propose("send_offer", offer()) for _ in range(5)]
    server.crash()
    assert_unavailable(node, pending[0])
    server.start()
    node.agent.until(due, "sent")
    assert eventually(lambda: node.agent.list(state="pending")) == pending[::-1]
    assert len(receiver.received(order_of(due))) == 1


@pytest.fixture
def unanswered(proxy):
    """Makes a call whose commit goes through and is never answered. The mark that it is given singles that out."""

    def unanswered(call):
        mark = unique("mark-")
        proxy.lose_answer(to=mark.encode(), until=COMMITTED)
        call(mark, refused="unavailable")
        assert proxy.has_struck.is_set()
        return call(mark)

    return unanswered


def test_a_proposal_revision_or_claim_whose_commit_went_unanswered_is_safe_to_repeat(node, unanswered):
    agent, content = node.agent, offer()
    first = unanswered(lambda mark, **more: agent.propose("act_alone", content, summary=mark, **more))
    second = unanswered(lambda mark, **more: agent.revise(first, changed(first, text=mark), **more))
    unanswered(lambda mark, **more: node.reviewer.approve(second, comment=mark, **more))
    claimed = unanswered(lambda mark, **more: agent.claim(second, mark, **more))
    assert (claimed["state"], claimed["revision"], claimed["delivery"]["attempts"]) == ("sending", 2, 1)
    assert (len(agent.list()), types_of(agent.events(first))) == (1, ["proposed", "revised", "approved", "claimed"])


def test_an_approval_whose_commit_went_unanswered_is_sent_once(node, receiver, unanswered):
    request = node.agent.propose("send_offer", offer())
    unanswered(lambda mark, **more: node.reviewer.approve(request, comment=mark, **more))
    sent = node.agent.read(request, wait=30)
    assert (sent["state"], len(sent["decisions"]), len(receiver.received(order_of(request)))) == ("sent", 1, 1)


@pytest.mark.parametrize("event", [b"attempt_started", b"the receiver's answer"])
def test_a_workers_own_commit_that_went_unanswered_still_sends_once(node, proxy, receiver, event):
    proxy.lose_answer(to=event, until=COMMITTED)
    request = answered(node, receiver, Answer(body="the receiver's answer"), action="send_soon")
    assert node.agent.read(request, wait=30)["state"] == "sent"
    assert (proxy.has_struck.is_set(), len(receiver.received(order_of(request)))) == (True, 1)
    assert types_of(node.agent.events(request)).count("sent") == 1
