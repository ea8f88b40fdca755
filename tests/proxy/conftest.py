import pytest

from proxy.support import Sdk, set_up


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver))


@pytest.fixture
def sdk(gate):
    return Sdk(gate)
