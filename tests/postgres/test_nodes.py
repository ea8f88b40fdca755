"""Several nodes on one database, directly and through PgBouncer."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.gate import SHORT_LEASE
from harness.names import unique
from harness.offers import answered, approved, changed, offer, order_of
from harness.postgres import PgBouncer
from harness.receiver import Answer
from harness.waiting import at_once, eventually, throughout

pytestmark = pytest.mark.only("postgres")


@pytest.fixture(params=["direct", "notifications lost", "session pooler", "transaction pooler"])
def pair(request, new_node, cluster_database, stack):
    url = None
    if request.param.endswith("pooler"):
        mode = request.param.split()[0]
        pooler = stack.enter_context(PgBouncer(cluster_database, mode, pool_size=20 if mode == "session" else 3))
        url = pooler.url + ("?pgbouncer=true" if mode == "transaction" else "")
    if request.param == "notifications lost":
        # The nodes find this function before the built-in one.
        cluster_database.sql(f"""
            CREATE FUNCTION public.pg_notify(text, text) RETURNS void LANGUAGE sql AS '';
            ALTER DATABASE {cluster_database.name} SET search_path = public, pg_catalog""")
    return new_node(url), new_node(url)


def senders(receiver, request):
    return [int(entry.headers["X-Node"]) for entry in receiver.received(order_of(request))]


def assert_a_waiter_wakes(one, other):
    request, reviewer = one.agent.propose("send_offer", offer()), one.reviewer
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(one.agent.at(other).read, request, wait=60)
        throughout(1, lambda: not waiter.done())
        reviewer.reject(request)
        assert waiter.result(20)["outcome"] == "rejected"


def test_a_decision_on_one_node_wakes_waiters_and_workers_on_another(pair, receiver, release):
    one, other = pair
    assert_a_waiter_wakes(one, other)

    busy = answered(one, receiver, Answer(after=release), action="send_one_at_a_time")
    receiver.wait_for(order_of(busy))
    request = one.agent.until(approved(one, action="send_one_at_a_time"), "sent")
    assert sorted(senders(receiver, busy) + senders(receiver, request)) == sorted([one.port, other.port])


def test_races_between_nodes_have_one_winner(pair, receiver):
    agents, reviewers = ([caller.at(node) for node in pair] * 5 for caller in (pair[0].agent, pair[0].reviewer))
    for more in [{}, {"key": unique()}]:
        content = offer()
        requests = at_once(*[lambda a=a, c=content, m=more: a.propose("send_offer", c, **m) for a in agents])
        assert len({request["id"] for request in requests}) == 1
        at_once(*[lambda person=person, request=requests[0]: person.approve(request) for person in reviewers])
        assert len(agents[1].until(requests[0], "sent")["decisions"]) == 1
        assert len(receiver.received(content["order"])) == 1

    ready = approved(pair[0], action="act_alone")
    path, claim = f"/v1/requests/{ready['id']}/claim", {"digest": ready["digest"]}
    answers = at_once(*[lambda a=a: a.call("POST", path, claim | {"claim_id": unique()}) for a in agents])
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 9


def test_work_that_falls_due_on_all_nodes_is_done_once(pair, receiver):
    one, other = pair
    agent, reviewer = one.agent, one.reviewer.at(other)

    def revise_and_approve():
        request = agent.propose("send_soon", offer())
        return reviewer.approve(agent.revise(request, changed(request)))

    for request in at_once(*[revise_and_approve] * 20):
        agent.until(request, "sent")
        assert [entry.json for entry in receiver.received(order_of(request))] == [request["content"]]
    assert len(reviewer.list(state="sent")) == 20


def test_notifications_alone_wake_a_waiter_also_after_their_connection_was_cut(new_node, cluster_database):
    one, other = new_node(), new_node()
    # The sweep finds changes by this column, so now it finds none.
    cluster_database.sql("""
        CREATE FUNCTION hide() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.changed_at = 0; RETURN NEW; END';
        CREATE TRIGGER hide BEFORE INSERT OR UPDATE ON requests FOR EACH ROW EXECUTE FUNCTION hide()""")
    assert_a_waiter_wakes(one, other)
    listeners = "FROM pg_stat_activity WHERE datname = current_database() AND query ~ '^(LISTEN|SELECT pg_notify)'"
    assert cluster_database.sql(f"SELECT pg_terminate_backend(pid, 30000) {listeners}") == [(True,), (True,)]
    eventually(lambda: cluster_database.sql(f"SELECT count(*) {listeners}") == [(2,)])
    assert_a_waiter_wakes(one, other)


def test_a_transaction_pooler_without_the_flag_is_named_as_the_cause(new_node, cluster_database, stack):
    pooler = stack.enter_context(PgBouncer(cluster_database, "transaction", pool_size=1))
    node = new_node(pooler.url, start=False)
    # This leaves its prepared statements on the pooler's one connection.
    node.cli("people", "list")
    assert "pgbouncer=true" in node.cli("people", "list", fails=True).stderr


def test_a_dead_nodes_work_is_taken_over_within_15_seconds(new_node, receiver, release):
    dying = new_node()
    held = Answer(after=release)
    plain, deduplicated = (answered(dying, receiver, held, 200, action=a) for a in ("send_offer", "send_deduplicated"))
    for request in [plain, deduplicated]:
        receiver.wait_for(order_of(request))
    heir, waiting = new_node(), approved(dying, action="send_soon")
    dying.kill()
    died, agent = time.time(), dying.agent.at(heir)

    agent.until(plain, "unknown")
    for request in [deduplicated, waiting]:
        agent.until(request, "sent")
    first, second = receiver.received(order_of(deduplicated))
    assert (first.key, first.body) == (second.key, second.body)
    assert second.at - died < 15
    assert [senders(receiver, request) for request in (plain, deduplicated, waiting)] == [
        [dying.port],
        [dying.port, heir.port],
        [heir.port],
    ]


def test_a_node_that_starts_leaves_a_living_nodes_attempt_alone(new_node, receiver, release):
    one = new_node()
    request = answered(one, receiver, Answer(after=release), action="send_deduplicated")
    receiver.wait_for(order_of(request))
    new_node()
    # Leases last 10 s at most.
    throughout(10.5, lambda: senders(receiver, request) == [one.port])
    release.set()
    assert one.agent.until(request, "sent")["delivery"]["attempts"] == 1


def test_the_late_success_of_a_frozen_node_settles_unknown(new_node, receiver, release):
    frozen = new_node(server=SHORT_LEASE)
    request = answered(frozen, receiver, Answer(201, after=release), action="send_one_at_a_time")
    receiver.wait_for(order_of(request))
    agent = frozen.agent.at(new_node())
    frozen.process.send_signal(signal.SIGSTOP)
    agent.until(request, "unknown")
    release.set()
    frozen.process.send_signal(signal.SIGCONT)
    assert agent.until(request, "sent")["delivery"]["status"] == 201
    assert senders(receiver, request) == [frozen.port]
