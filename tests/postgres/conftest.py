import os
import threading

import pytest

from harness.database import PostgresDatabase
from harness.offers import action, by_http, http_destination


@pytest.fixture
def cluster_database(stack):
    return stack.enter_context(PostgresDatabase(os.environ["VISTO_TEST_POSTGRES"]))


@pytest.fixture
def new_node(new_gate, cluster_database, receiver, tmp_path):
    """`new_node(url=None, start=True)`: one more node on the test's database. Its sends carry its port in `X-Node`."""
    key_file = tmp_path / "secret.key"

    def new_node(url=None, *, start=True, database=cluster_database, **options):
        node = new_gate("", database=database, start=False, **options)
        node.database_url, node.key_file = url or database.url, key_file
        mark = f'headers = {{ X-Node = "{node.port}" }}\n'
        node.configure(
            by_http(receiver.url, mark)
            + http_destination("deduplicating", receiver.url, mark + 'dedupes_for = "24h"')
            + http_destination("narrow", receiver.url, mark + 'concurrency = 1\ntimeout = "2m"')
            + action("send_deduplicated", "deduplicating")
            + action("send_one_at_a_time", "narrow")
            + action("send_soon", "crm", 'undo_window = "3s"')
            + action("act_alone")
        )
        return node.start() if start else node

    return new_node


@pytest.fixture
def release(stack):
    """An event that holds an answer of the receiver's back."""
    release = threading.Event()
    stack.callback(release.set)
    return release
