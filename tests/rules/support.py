"""What the tests of rules and messages share."""

from harness.api import body_of
from harness.names import unique


def propose(agent, action, content, **more):
    """A new request, even if the content was proposed before."""
    return agent.propose(action, content, key=unique(), **more)


def problems(refusal):
    return {error["field"]: error["problem"] for error in refusal["errors"]}


def refusal_of(agent, action, content, **more):
    """What is wrong with each field of this proposal."""
    return problems(propose(agent, action, content, refused="invalid", **more))


def upload(agent, content, name="quote.pdf", media_type="application/pdf", *, refused=None):
    answer = agent.call("POST", "/v1/files", content, params={"name": name}, headers={"Content-Type": media_type})
    return body_of(answer, refused)


def crm(receiver):
    return f'[destinations.crm]\ntype = "http"\nurl = "{receiver.url}"\n'


def smtp(mailpit):
    return f'[destinations.mail]\ntype = "smtp"\nurl = "{mailpit.url}"\nfrom = "Sales <sales@example.com>"\n'


def email_channel(name, mailpit):
    """It tells each person who may decide."""
    settings = f'url = "{mailpit.url}"\nfrom = "visto@example.com"\ncards_per_minute = 100000'
    return f'[channels.{name}]\ntype = "email"\n{settings}\n'


def words(element):
    return " ".join(element.get_text().split())


def address():
    return f"{unique('customer-')}@example.com"


def sent(gate, receiver, request):
    """Approves the request, and gives the one call that it leads to."""
    gate.reviewer.approve(request)
    return delivered(gate, receiver, request)


def delivered(gate, receiver, request):
    key = gate.agent.until(request, "sent")["delivery"]["idempotency_key"]
    [call] = [call for call in receiver.received() if call.key == key]
    return call


def mailed(gate, mailpit, request):
    """Approves the request, and gives the one mail that it leads to."""
    gate.reviewer.approve(request)
    [mail] = mailpit.received(gate.agent.until(request, "sent")["message"]["to"][0])
    return mail


def part(mail, kind):
    return mail.get_body([kind]).get_content().replace("\r\n", "\n")
