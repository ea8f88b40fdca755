import pytest

from harness.offers import usual_set_up


@pytest.fixture
def gate(shared_gate, receiver):
    gate = shared_gate(usual_set_up(receiver))
    # Made now, so that no test's deadline runs meanwhile.
    assert gate.agent.token != gate.reviewer.token
    return gate


@pytest.fixture
def agent(gate):
    return gate.agent


@pytest.fixture
def reviewer(gate):
    return gate.reviewer
