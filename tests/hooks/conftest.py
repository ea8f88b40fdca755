import pytest

from hooks.support import HOSTS, POLICY

OTHER_ACTIONS = """
[actions.slow]
permission = "tools.approve"
undo_window = "1h"

[actions.wider]
permission = "tools.approve"
fields = { tool.type = "string", input.type = "json", cwd.type = "string", ticket.type = "string" }
"""


@pytest.fixture
def gate(shared_gate):
    gate = shared_gate(POLICY + OTHER_ACTIONS)
    if not hasattr(gate, "person"):
        gate.person = gate.add_person("tools.approve")
    return gate


@pytest.fixture
def agent(gate):
    return gate.add_agent()


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param
