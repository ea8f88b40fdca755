import pytest

from harness.mcp import Upstream


@pytest.fixture
def actions(receiver):
    return f"""
[destinations.crm]
type = "http"
url = "{receiver.url}"

[actions.refund]
permission = "approve"
description = "Refund an order"
fields.order = {{ type = "string" }}
fields.amount = {{ type = "number", editable = true }}
send = {{ via = "crm", path = "/{{{{ order }}}}" }}
rules = [
  {{ when = "amount < 5", then = "approve" }},
  {{ when = "amount > 1000 and amount < 2000", then = "reject", reason = "Too much for a refund." }},
]

[actions.brief]
permission = "approve"
expires_in = "1s"

[actions.note]
permission = "approve"

[actions.once]
permission = "approve"
key = "only"

[actions.not_alone]
permission = "approve"
allow_self_approval = false
"""


@pytest.fixture
def new_upstream(stack, tmp_path_factory):
    return lambda way: stack.enter_context(Upstream(tmp_path_factory.mktemp("upstream"), way))
