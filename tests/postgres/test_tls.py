"""`sslmode` and `sslrootcert` mean what they mean to libpq."""

import shutil

import pytest

from harness.certificates import Authority
from harness.database import PostgresDatabase
from harness.names import unique
from harness.offers import approved
from harness.postgres import Postgres

pytestmark = pytest.mark.only("postgres")

# The host, the URL's query, and whether it connects with TLS, without, or not at all for this cause.
# The certificate names `localhost` alone.
WITH_TLS = [
    ("127.0.0.1", "", True),
    ("127.0.0.1", "sslmode=disable", False),
    ("127.0.0.1", "sslmode=prefer", True),
    ("127.0.0.1", "sslmode=require", True),
    ("127.0.0.1", "sslmode=require&sslrootcert=right.pem", True),
    ("127.0.0.1", "sslmode=require&sslrootcert=wrong.pem", "certificate"),
    ("127.0.0.1", "sslmode=verify-ca&sslrootcert=right.pem", True),
    ("127.0.0.1", "sslmode=verify-ca&sslrootcert=wrong.pem", "certificate"),
    ("localhost", "sslmode=verify-ca", "certificate"),
    ("localhost", "sslmode=verify-full&sslrootcert=right.pem", True),
    ("127.0.0.1", "sslmode=verify-full&sslrootcert=right.pem", "certificate"),
    ("localhost", "sslmode=verify-full&sslrootcert=wrong.pem", "certificate"),
    ("localhost", "sslmode=verify-full&sslrootcert=absent.pem", "absent.pem"),
    ("localhost", "sslmode=verify-full", "certificate"),
    ("localhost", "sslrootcert=system", "certificate"),
]
ONLY_TLS = [("127.0.0.1", "sslmode=allow", True), ("127.0.0.1", "sslmode=disable", "pg_hba.conf")]
WITHOUT_TLS = [
    ("127.0.0.1", "sslmode=allow", False),
    ("127.0.0.1", "sslmode=prefer", False),
    ("127.0.0.1", "sslmode=require", "TLS"),
    ("127.0.0.1", "sslmode=verify-ca&sslrootcert=right.pem", "TLS"),
    ("localhost", "sslmode=verify-full&sslrootcert=right.pem", "TLS"),
]


def test_each_sslmode_encrypts_and_checks_what_it_says(new_node, stack, tmp_path):
    authorities = {"right.pem": Authority(tmp_path), "wrong.pem": Authority(tmp_path)}
    server = stack.enter_context(Postgres(authorities["right.pem"].issue("localhost")))
    database = stack.enter_context(PostgresDatabase(server.url))
    node = new_node(database=database, start=False)
    for name, authority in authorities.items():
        shutil.copy(authority.file, node.folder / name)

    def check(cases):
        for host, query, expected in cases:
            name = unique()
            node.database_url = f"{database.url.replace('127.0.0.1', host)}?application_name={name}&{query}"
            if isinstance(expected, str):
                assert expected in node.configure().cli("serve", fails=True).stderr, (host, query)
                continue
            node.configure().start().agent.until(approved(node), "sent")
            used = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = ?"
            assert database.sql(used, name) == [(expected,)], (host, query)
            node.stop()

    def restart(connections, *settings):
        server.crash()
        server.write("data/pg_hba.conf", f"{connections} all all 127.0.0.1/32 trust\n")
        server.command += settings
        server.start()

    check(WITH_TLS)
    restart("hostssl")
    check(ONLY_TLS)
    restart("host", "--ssl=off")
    check(WITHOUT_TLS)
