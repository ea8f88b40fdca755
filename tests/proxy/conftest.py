import pytest

pytest.register_assert_rewrite("proxy.support")

from proxy.support import Sdk, set_up  # noqa: E402


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(set_up(receiver))


@pytest.fixture
def sdk(gate):
    return Sdk(gate)
