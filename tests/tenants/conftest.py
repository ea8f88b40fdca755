from functools import cache

import pytest

from harness.tenants import ALLOW, CLINICS, Clinic


@pytest.fixture
def gate(shared_gate, receiver):
    return shared_gate(
        ALLOW
        + CLINICS
        + f"""
[destinations.payments]
type = "http"
url = "{receiver.url}/payments"

[destinations.mail]
type = "smtp"
per_tenant = true

[actions.write]
permission = "approve"
send = {{ via = "mail", to = "{{{{ to }}}}", subject = "Hello", text = "Hello" }}

[actions.by_content]
permission = "approve"
scope = "clinic/{{{{ clinic }}}}"
send = {{ via = "booking" }}

[actions.refund]
permission = "approve"
send = {{ via = "payments" }}
rules = [{{ when = "amount < 20", then = "approve", budget = {{ sum = "amount", max = 15, per = "1h" }} }}]

[actions.gift]
permission = "approve"
rules = [{{ when = "amount < 20", then = "approve", budget = {{ max = 1, per = "1h", across_tenants = true }} }}]
"""
    )


@cache
def admin_of(gate):
    return gate.add_person(admin=True)


@pytest.fixture
def admin(gate):
    return admin_of(gate)


@pytest.fixture
def new_clinic(admin, receiver):
    return lambda scope=None, **settings: Clinic(admin, receiver, scope, **settings)
