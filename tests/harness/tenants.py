"""A file that serves many clinics, and the calls that manage them."""

from harness.api import body_of
from harness.names import unique

HIDDEN = "********"
ALLOW = '[tenants]\nallow_hosts = ["127.0.0.1"]\n'
CLINICS = """
[vars]
threshold = 20

[destinations.booking]
type = "http"
per_tenant = true
headers = { Api-Version = "2" }

[actions.cancel]
permission = "approve"
fields = { fee = { type = "number" }, note = { type = "string" } }
send = { via = "booking", path = "/cancel" }
rules = [{ name = "small fee", when = "fee < vars.threshold", then = "approve" }]
"""


def put(admin, scope, settings, *, refused=None):
    return body_of(admin.call("PUT", f"/v1/tenants/{scope}", settings), refused)


def delete(admin, scope):
    assert admin.call("DELETE", f"/v1/tenants/{scope}").status_code == 204


def cancellation(fee=50):
    return {"fee": fee, "note": unique()}


class Clinic:
    """A tenant with a path of its own at the receiver, and a key of its own."""

    def __init__(self, admin, receiver, scope=None, **settings):
        self.admin, self.receiver, self.path = admin, receiver, f"/{unique()}/"
        self.scope, self.key = scope or f"clinic/{unique()}", f"Bearer {unique('key-')}"
        self.save(**settings)

    @property
    def booking(self):
        return {"url": self.receiver.url + self.path, "headers": {"Authorization": self.key}}

    def save(self, **settings):
        return put(self.admin, self.scope, {"destinations": {"booking": self.booking}} | settings)

    def read(self):
        return self.admin.get(f"/v1/tenants/{self.scope}")

    def keys_seen(self):
        return [entry.headers["Authorization"] for entry in self.receiver.received(self.path)]
