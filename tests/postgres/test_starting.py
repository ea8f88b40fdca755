"""What a node does to a PostgreSQL database when it starts, and which ones it refuses."""

from urllib.parse import urlsplit

import psycopg
import pytest

from harness.names import free_port, unique
from harness.offers import approved, offer
from harness.postgres import through
from harness.waiting import at_once

pytestmark = pytest.mark.only("postgres")


def test_everything_lives_in_the_schema_visto_beside_the_applications_own_tables(new_node, cluster_database):
    cluster_database.sql("CREATE TABLE public.requests AS SELECT 'mine' AS owner")
    node = new_node()
    node.agent.until(approved(node), "sent")
    # Objects with lower numbers come with PostgreSQL.
    made = """SELECT relnamespace::regnamespace::text FROM pg_class
              WHERE oid >= 16384 AND oid <> 'public.requests'::regclass
              UNION SELECT pronamespace::regnamespace::text FROM pg_proc WHERE oid >= 16384"""
    assert {schema for (schema,) in cluster_database.sql(made)} - {"pg_toast"} == {"visto"}
    assert cluster_database.sql("SELECT * FROM public.requests") == [("mine",)]


def test_a_role_that_owns_only_the_schema_is_enough(new_node, cluster_database, stack):
    role = unique("visto_")
    cluster_database.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'word'; CREATE SCHEMA visto AUTHORIZATION {role}")
    stack.callback(cluster_database.sql, f"DROP OWNED BY {role} CASCADE; DROP ROLE {role}")
    parts = urlsplit(cluster_database.url)
    node = new_node(parts._replace(netloc=f"{role}:word@{parts.netloc.rpartition('@')[2]}").geturl())
    node.agent.until(approved(node), "sent")


@pytest.mark.parametrize("isolation", ["repeatable read", "serializable"])
def test_a_stricter_default_isolation_changes_nothing(new_node, cluster_database, isolation):
    cluster_database.sql(f"ALTER DATABASE {cluster_database.name} SET default_transaction_isolation = '{isolation}'")
    nodes = [new_node(start=False).launch() for _ in range(2)]
    agent, reviewer = nodes[0].wait_until_ready().agent, nodes[0].reviewer.at(nodes[1].wait_until_ready())
    for request in at_once(*[lambda: reviewer.approve(agent.propose("send_offer", offer()))] * 10):
        assert agent.until(request, "sent")["delivery"]["attempts"] == 1


def test_nodes_that_start_together_migrate_once_and_share_one_key(new_node, cluster_database):
    nodes = [new_node(start=False) for _ in range(5)]
    for node in nodes:
        node.launch()
    for node in nodes:
        node.wait_until_ready()
    assert len(cluster_database.sql("SELECT version FROM schema_version")) == 1
    request = nodes[0].agent.propose("send_offer", offer())
    assert [nodes[0].agent.at(node).read(request)["digest"] for node in nodes] == [request["digest"]] * 5


def test_a_newer_schema_is_refused_and_left_alone(new_node, cluster_database):
    node = new_node().stop()
    cluster_database.sql("UPDATE schema_version SET version = 999")
    for command in [["serve"], ["people", "list"]]:
        said = node.cli(*command, fails=True).stderr
        assert ("999" in said, "newer Visto" in said) == (True, True), said
    assert cluster_database.sql("SELECT version FROM schema_version") == [(999,)]


def test_a_node_of_the_first_release_that_still_runs_can_change_no_request_and_take_no_job(new_node, cluster_database):
    new_node()
    # Version 0.1.0 runs the first with each event of a request, and has the second in each lease.
    for statement in [
        "INSERT INTO events (request, number, hash, body, words) VALUES ('req_1', 1, '', '', NULL)",
        "UPDATE jobs SET first_attempt_at = coalesce(first_attempt_at, visto.now_ms())",
    ]:
        with pytest.raises(psycopg.errors.UndefinedColumn):
            cluster_database.sql(statement)


def test_a_node_with_another_secret_key_or_none_refuses_to_start(new_node, new_gate, cluster_database):
    node, other = new_node(), new_gate("", database=cluster_database, start=False)
    assert "Copy it from another node" in other.cli("serve", fails=True).stderr
    other.key_file.parent.mkdir(exist_ok=True)
    other.key_file.write_text("f" * 64)
    assert "all nodes share one" in other.cli("serve", fails=True).stderr
    other.key_file.write_text(node.key_file.read_text())
    assert node.agent.at(other.start()).list() == []


def test_a_database_that_cannot_be_opened_stops_the_start_with_the_cause(new_node, cluster_database):
    url = cluster_database.url
    for wrong, cause in [
        (url.replace(cluster_database.name, "absent"), "does not exist"),
        (through(url, free_port()), "refused"),
        (through(url, free_port(), "sslmode=always"), "verify-full"),
        (through(url, free_port(), "colour=red"), "colour"),
    ]:
        assert cause in new_node(wrong, start=False).cli("serve", fails=True).stderr
