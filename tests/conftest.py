"""Fixtures for the whole suite. A test that uses a gate runs on SQLite, unless a marker says otherwise."""

import gc
import os
from contextlib import ExitStack

import pytest

gc.set_threshold(50_000)
pytest.register_assert_rewrite("harness", "hooks.support", "passkeys.support", "proxy.support")

from harness.database import PostgresDatabase, SqliteDatabase  # noqa: E402
from harness.gate import BINARY, Gate  # noqa: E402
from harness.mailpit import Mailpit  # noqa: E402
from harness.receiver import Receiver  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run each test on both databases, unless it is marked `only`")


def pytest_configure(config):
    if config.getoption("collectonly"):
        return
    if not os.environ.get("VISTO_TEST_POSTGRES"):
        raise pytest.UsageError("set VISTO_TEST_POSTGRES to the URL of a PostgreSQL superuser")
    if not BINARY.is_file():
        raise pytest.UsageError(f"there is no gate at {BINARY}: run `cargo build`, or set VISTO_BIN")


def pytest_collection_finish():
    # Each full collection of garbage would otherwise walk all the libraries and tests again.
    gc.freeze()


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames:
        metafunc.parametrize("database", databases_of(metafunc.definition))


def databases_of(test):
    both = ["sqlite", "postgres"]
    # A test's own marker comes before its module's.
    for marker in test.iter_markers():
        if marker.name in ("only", "both_databases"):
            return marker.args or both
    return both if test.config.getoption("full") else ["sqlite"]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed:
        report.sections += [(f"log of {gate.url}", gate.log[-4000:]) for gate in Gate.open if gate.log]
    return report


def open_gate(stack, folder, database, config, *, start=True, **options):
    if database == "sqlite":
        database = SqliteDatabase(folder / "data/visto.db")
    elif database == "postgres":
        database = stack.enter_context(PostgresDatabase(os.environ["VISTO_TEST_POSTGRES"]))
    gate = stack.enter_context(Gate(folder, database, config, **options))
    return gate.start() if start else gate


@pytest.fixture
def stack():
    """Closes what a test enters into it, last first."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_gate(stack, database, tmp_path_factory):
    """`new_gate(config, start=True, server="", env={})`: a gate and an empty database for this test alone."""

    def new_gate(config, *, database=database, **options):
        return open_gate(stack, tmp_path_factory.mktemp("gate"), database, config, **options)

    return new_gate


@pytest.fixture(scope="module")
def module_gates():
    with ExitStack() as stack:
        yield stack, {}


@pytest.fixture
def shared_gate(module_gates, database, tmp_path_factory):
    """Like `new_gate`, but a module's tests that ask with the same arguments share one. They must leave it running."""
    stack, gates = module_gates

    def shared_gate(config, **options):
        key = (database, config, repr(options))
        if key not in gates:
            gates[key] = open_gate(stack, tmp_path_factory.mktemp("gate"), database, config, **options)
        return gates[key]

    return shared_gate


@pytest.fixture(scope="session")
def receiver():
    """Shared between tests, so each uses paths of its own."""
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def mailpit(tmp_path_factory):
    """Shared between tests, so each uses recipients of its own."""
    with Mailpit(tmp_path_factory.mktemp("mailpit")) as mailpit:
        yield mailpit
