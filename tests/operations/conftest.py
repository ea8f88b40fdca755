import pytest

from operations.support import set_up


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver))


@pytest.fixture
def agent(gate):
    return gate.agent


@pytest.fixture
def reviewer(gate):
    return gate.reviewer
