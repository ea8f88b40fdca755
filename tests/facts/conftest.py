import pytest

from facts.support import Order, set_up


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver))


@pytest.fixture
def order(receiver):
    return Order(receiver)
