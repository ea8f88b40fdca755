"""An offer that is checked against an order system."""

from datetime import datetime

from harness.names import unique
from harness.receiver import Answer

KEY = "the-order-systems-key"
FACT = """
via = "orders"
path = "/orders/{{ order }}"
fields.price = { from = "/total/amount", type = "number", unit = "EUR", label = "List price" }
fields.email = { from = "/customer/email", type = "email" }
fields.stock = { from = "/stock", type = "integer", optional = true, recheck = false }
"""
FIELDS = """
permission = "approve"
fields.order = { type = "string" }
fields.price = { type = "number", unit = "EUR", editable = true, compare_with = "facts.order.price" }
"""


def set_up(receiver, settings=""):
    return f"""
[destinations.orders]
type = "http"
url = "{receiver.url}"
headers.Authorization = "Bearer {KEY}"

[actions.offer]
{FIELDS}{settings}
rules = [{{ when = "price < facts.order.price * 0.5", then = "require", permission = "finance" }}]
send = {{ via = "orders", path = "/offers/{{{{ order }}}}", json.to = "{{{{ facts.order.email }}}}" }}
[actions.offer.facts.order]
{FACT}
[actions.claimed]
{FIELDS}batch = true
[actions.claimed.facts.order]
{FACT}
"""


def where_and_when(request):
    """As a card says it."""
    [source] = request["fact_sources"]
    read_at = datetime.fromisoformat(source["read_at"])
    return f"{source['destination']} ({source['origin']}), {read_at:%Y-%m-%d %H:%M} UTC"


class Order:
    def __init__(self, receiver):
        self.receiver, self.id = receiver, unique()
        self.email = f"{unique('customer')}@example.com"
        self.content = {"order": self.id, "price": 80}
        self.set()

    def record(self, price=120, **more):
        return {"total": {"amount": price}, "customer": {"email": self.email, "card": "unnamed-4242"}, **more}

    def set(self, price=120, **more):
        self.answer(Answer(200, self.record(price, **more)))

    def answer(self, *answers):
        self.receiver.script(f"/orders/{self.id}", *answers)

    @property
    def readings(self):
        return self.receiver.received(f"/orders/{self.id}")

    @property
    def offers(self):
        return self.receiver.received(f"/offers/{self.id}")
