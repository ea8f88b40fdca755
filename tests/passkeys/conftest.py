import pytest

from harness.passkeys import ON_LOCALHOST, Holder, by_name
from passkeys.support import set_up


@pytest.fixture
def gate(shared_gate, receiver):
    return by_name(shared_gate(set_up(receiver), server=ON_LOCALHOST))


@pytest.fixture
def ana(gate):
    return Holder(gate, gate.add_person("approve"))
