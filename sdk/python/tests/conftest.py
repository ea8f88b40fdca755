import json
import os
import uuid
from pathlib import Path

import httpx
import pytest

from clinic.gate import Gate
from support import http_server, postgres_server
from visto import AsyncClient, Client
from visto.locks import FileLocks

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1")
os.environ.update(PYDANTIC_AI_NO_VERSION_CHECK="1", LANGGRAPH_NO_VERSION_CHECK="1", LANGGRAPH_CLI_NO_ANALYTICS="1")
pytest.register_assert_rewrite("clinic.scenarios")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shop():
    with http_server(lambda call: (200, b'{"ok":true}')) as server:
        yield server


@pytest.fixture(scope="session")
def gate(tmp_path_factory, shop):
    with Gate(Path(__file__).with_name("visto.toml"), tmp_path_factory.mktemp("gate"), SHOP_URL=shop.url) as gate:
        yield gate


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def http():
    """Shared, because making an HTTP client costs more than most tests."""
    with httpx.Client() as client:
        yield client


@pytest.fixture(scope="session")
def reviewer(gate, http):
    gate.command("people", "add", "reviewer@example.com", "--grant", "review", "--grant", "refunds.approve")
    token = json.loads(gate.command("people", "token", "reviewer@example.com", "--json"))["token"]
    return Client(gate.url, token, http=http)


@pytest.fixture
def key(gate):
    """Each test has an agent of its own, and so its own requests and continuations."""
    return gate.add_agent(f"agent-{uuid.uuid4().hex[:12]}")["key"]


@pytest.fixture
def agent(gate, key, http):
    return Client(gate.url, key, http=http)


@pytest.fixture
async def async_agent(gate, key):
    async with AsyncClient(gate.url, key) as client:
        yield client


@pytest.fixture
def locks(tmp_path):
    return FileLocks(tmp_path / "locks")
