"""Mail servers that take a token, and those that refuse a password."""

import asyncio
import re
from base64 import b64encode

import pytest

from harness.certificates import Authority
from harness.database import everything_in
from harness.oauth import Provider, TokenSmtp
from harness.offers import MAIL, action, approved, by_mail, offer
from harness.smtp import ScriptedSmtp
from harness.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Requiring AUTH")


def error_of(gate, request):
    return eventually(lambda: gate.agent.read(request)["delivery"]["error"])


@pytest.mark.parametrize("challenges", [False, True])
def test_a_refused_token_is_renewed_once_and_never_stored(new_gate, stack, receiver, challenges):
    provider = Provider(receiver)
    server = stack.enter_context(TokenSmtp(provider, challenges=challenges))
    gate = new_gate(by_mail(server.url.replace("//", "//ana%40example.com@"), provider.refreshing()))
    gate.agent.until(approved(gate), "sent")
    provider.tokens.clear()
    assert gate.agent.until(approved(gate), "sent")["delivery"]["attempts"] == 1
    assert (server.users, server.refusals, len(provider.grants)) == (["ana@example.com"] * 2, 1, 2)

    provider.takes = lambda _: False
    waiting = approved(gate)
    assert "535" in error_of(gate, waiting)
    del provider.takes
    gate.agent.until(waiting, "sent")
    proofs = [f"user=ana@example.com\x01auth=Bearer {token}\x01\x01" for token in provider.issued]
    secrets = provider.issued + [b64encode(proof.encode()).decode() for proof in proofs]
    assert not [secret for secret in secrets if secret in everything_in(gate.database) + gate.log]
    assert len(server.ledger) == 3


def test_a_token_goes_only_to_a_server_whose_certificate_is_trusted(new_gate, stack, receiver, tmp_path):
    provider = Provider(receiver)
    server = stack.enter_context(TokenSmtp(provider, tls_context=Authority(tmp_path).server_context()))
    gate = new_gate(by_mail(server.url, provider.table()))
    assert "certificate" in error_of(gate, approved(gate))
    assert (server.users, server.refusals) == ([], 0)

    gate.kill()
    for url, complaint in [
        ("smtp://mail.example.com?tls=off", "only under TLS"),
        ("smtps://u:p@127.0.0.1", "Keep one"),
    ]:
        assert complaint in gate.configure(by_mail(url, provider.table())).cli("check", fails=True).stderr


def test_microsofts_refusal_of_a_password_is_surely_not_sent(new_gate, stack, receiver):
    at_sign_in, later = stack.enter_context(TokenSmtp(Provider(receiver))), stack.enter_context(ScriptedSmtp())
    other = f'[destinations.later]\ntype = "smtp"\nurl = "{later.url}"\nfrom = "a@example.com"\n'
    gate = new_gate(
        by_mail(at_sign_in.url.replace("//", "//u:password@")) + other + action("later", "later", send=MAIL)
    )
    request = approved(gate)
    assert "5.7.30" in error_of(gate, request)
    assert gate.agent.state(request) in ("approved", "sending")
    content = offer()
    later.script(content["recipient"], rcpt=["550 5.7.30 Basic authentication is not supported"])
    assert gate.agent.until(approved(gate, content, "later"), "sent")["delivery"]["attempts"] == 2


class Counting(ScriptedSmtp):
    open = most = 0

    async def handle_MAIL(self, server, session, envelope, address, options):
        self.open += 1
        self.most, envelope.mail_from = max(self.most, self.open), address
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        await asyncio.sleep(0.1)
        self.open -= 1
        return "221 Bye"


def test_a_connection_counts_until_it_has_closed(new_gate, stack):
    server = stack.enter_context(Counting())
    gate = new_gate(by_mail(server.url, "concurrency = 1"))
    for request in [approved(gate) for _ in range(4)]:
        gate.agent.until(request, "sent")
    assert server.most == 1


def test_notices_and_sign_in_links_take_a_token_too(new_gate, stack, receiver):
    provider = Provider(receiver)
    server = stack.enter_context(TokenSmtp(provider))
    mail = f'url = "{server.url}"\nfrom = "Visto <visto@example.com>"\n'
    channel = f'[channels.mail]\ntype = "email"\nto = ["team@example.com"]\n{mail}'
    tables = f"{channel}{provider.table()}\n[identity.email]\n{mail}{provider.table()}\n"
    copies = f'{MAIL}\ncc = "cc@example.com"\nbcc = "blind@example.com"\nreply_to = "help@example.com"'
    gate = new_gate(tables + '[destinations.box]\ntype = "mailbox"' + action("ask", "box", 'notify = ["mail"]', copies))
    admin = gate.add_person("approve", admin=True)
    assert admin.post("/v1/people", {"email": "new@example.com"})["url"] is None
    request = gate.agent.propose("ask", offer())
    [card] = eventually(lambda: server.received("team@example.com"))
    for line in ["Cc: cc@example.com", "Bcc: blind@example.com", "Reply to: help@example.com"]:
        assert line in card.get_content()
    page = gate.sign_in(admin).open(request["url"])
    letter = {row.dt.text: row.dd.text for row in page.html.select(".letter dl > div")}
    printed = gate.cli("requests", "show", request["id"], env={"VISTO_URL": gate.url, "VISTO_TOKEN": admin.token})
    for label, address in [("Cc", "cc@example.com"), ("Bcc", "blind@example.com"), ("Reply to", "help@example.com")]:
        assert letter[label] == address
        assert re.search(rf"(?im)^\s*{label.replace(' ', '.')}\W+{address}$", printed.stdout), printed.stdout
    assert (len(server.received("new@example.com")), set(server.users)) == (1, {"visto@example.com"})

    gate.kill().configure(channel + provider.refreshing())
    assert "oauth.refresh_token` can be used only with a destination" in gate.cli("check", fails=True).stderr
