"""Each thing that a mail server can do, and what the gate makes of it."""

import pytest

from harness.certificates import Authority
from harness.mailpit import Mailpit
from harness.offers import MAIL, action, approved, by_mail, offer, types_of
from harness.proxy import Proxy
from harness.smtp import CUT, SILENCE, ScriptedSmtp
from harness.waiting import eventually, throughout


@pytest.fixture(scope="module")
def server():
    with ScriptedSmtp() as server:
        yield server


@pytest.fixture
def gate(shared_gate, server):
    to_both = MAIL.replace('"{{ recipient }}"', '["archive@example.com", "{{ recipient }}"]')
    return shared_gate(by_mail(server.url) + action("send_to_both", "mail", send=to_both))


def scripted(gate, server, action="send_offer", **script):
    content = offer()
    server.script(content["recipient"], **script)
    return approved(gate, content, action)


def copies(server, request):
    return server.received(request["content"]["recipient"])


def test_250_after_the_data_is_sent(gate, agent, server):
    sent = agent.until(scripted(gate, server, data=["250 2.0.0 Queued as 42"]), "sent")
    assert (sent["delivery"]["status"], sent["delivery"]["response"]) == (250, "2.0.0 Queued as 42")
    [mail] = copies(server, sent)
    assert (mail.envelope.mail_from, mail.envelope.rcpt_tos) == ("sales@example.com", [sent["content"]["recipient"]])
    assert sent["delivery"]["idempotency_key"] in mail["Message-ID"]


def test_a_forced_retry_keeps_its_message_id_and_bytes(gate, agent, server):
    sent = agent.until(scripted(gate, server, data=["451 4.3.0 Try later"]), "sent")
    refused, accepted = copies(server, sent)
    assert refused.raw == accepted.raw
    assert sent["delivery"]["attempts"] == 2


def test_4xx_or_a_cut_before_the_data_is_retried(gate, agent, server):
    for request in [scripted(gate, server, rcpt=[reply]) for reply in ("450 4.2.0 Greylisted", "421 Closing", CUT)]:
        assert agent.until(request, "sent")["delivery"]["attempts"] == 2
        assert len(copies(server, request)) == 1


def test_a_cut_between_data_and_the_text_never_sends_twice(new_gate, server, stack):
    proxy = stack.enter_context(Proxy(server.port))
    proxy.lose_answer(to=b"DATA\r\n", until=b"\r\n")
    gate = new_gate(by_mail(f"smtp://127.0.0.1:{proxy.port}"))
    sent = gate.agent.until(approved(gate), "sent")
    assert proxy.has_struck.is_set()
    assert (sent["delivery"]["attempts"], len(copies(server, sent))) == (2, 1)


def test_no_connection_is_retried_until_the_server_is_up(new_gate):
    late = ScriptedSmtp()
    gate = new_gate(by_mail(late.url))
    request = approved(gate)
    eventually(lambda: "attempt_failed" in types_of(gate.agent.events(request)))
    with late:
        gate.agent.until(request, "sent")
        assert len(late.ledger) == 1


def test_5xx_fails_for_good(gate, agent, server):
    at_rcpt = agent.until(scripted(gate, server, rcpt=["550 5.1.1 No such user"]), "failed")
    at_dot = agent.until(scripted(gate, server, data=["554 5.7.1 Looks like spam"]), "failed")
    assert (at_rcpt["delivery"]["status"], at_dot["delivery"]["status"]) == (550, 554)
    assert "No such user" in at_rcpt["delivery"]["error"]
    throughout(2, lambda: (len(copies(server, at_rcpt)), len(copies(server, at_dot))) == (0, 1))


def test_one_refused_recipient_means_that_nobody_gets_the_mail(gate, agent, server):
    failed = agent.until(scripted(gate, server, "send_to_both", rcpt=["550 No such user"]), "failed")
    assert [mail for mail in server.ledger if failed["content"]["order"] in mail["Subject"]] == []


def test_a_cut_after_the_final_dot_is_unknown_and_never_repeated(gate, agent, server):
    unknown = agent.until(scripted(gate, server, data=[CUT]), "unknown")
    throughout(2, lambda: len(copies(server, unknown)) == 1)


def test_a_time_out_is_unknown_after_the_final_dot_and_retried_before_it(new_gate, server):
    gate = new_gate(by_mail(server.url, 'timeout = "3s"'))
    after, before = scripted(gate, server, data=[SILENCE]), scripted(gate, server, rcpt=[SILENCE])
    gate.agent.until(after, "unknown")
    gate.agent.until(before, "sent")
    assert (len(copies(server, after)), len(copies(server, before))) == (1, 1)


def test_a_doubt_is_retried_where_the_server_deduplicates_and_a_5xx_does_not_end_it(new_gate, server):
    gate = new_gate(by_mail(server.url, 'dedupes_for = "1h"'))
    accepted, refused = scripted(gate, server, data=[CUT]), scripted(gate, server, data=[CUT, "554 No"])
    first, second = copies(server, gate.agent.until(accepted, "sent"))
    assert first.raw == second.raw
    assert gate.agent.until(refused, "unknown")["delivery"]["attempts"] == 2


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def guarded(authority, tmp_path, stack):
    """A Mailpit that takes mail only over `starttls` or `tls`, and only from a user who has signed in."""

    def guarded(security):
        certificate, key = authority.issue()
        (tmp_path / "users").write_text("sales:p@ss/word\n")
        flags = ["--smtp-tls-cert", certificate, "--smtp-tls-key", key, "--smtp-auth-file", tmp_path / "users"]
        return stack.enter_context(Mailpit(tmp_path, *flags, f"--smtp-require-{security}"))

    return guarded


SECURE = [("starttls", "smtp://{}?tls=required"), ("starttls", "smtp://{}?tls=opportunistic"), ("tls", "smtps://{}")]


@pytest.mark.parametrize(("security", "url"), SECURE)
def test_mail_goes_out_encrypted_and_signed_in(new_gate, guarded, authority, security, url):
    mailpit = guarded(security)
    url = url.format(f"sales:p%40ss%2Fword@127.0.0.1:{mailpit.port}")
    gate = new_gate(by_mail(url, f'ca_file = "{authority.file}"'))
    sent = gate.agent.until(approved(gate), "sent")
    assert [mail["To"] for mail in mailpit.received()] == [sent["content"]["recipient"]]


@pytest.mark.parametrize(("security", "url"), SECURE)
def test_no_mail_goes_to_a_certificate_that_cannot_be_trusted(new_gate, guarded, tmp_path, security, url):
    mailpit = guarded(security)
    url = url.format(f"sales:p%40ss%2Fword@127.0.0.1:{mailpit.port}")
    gate = new_gate(by_mail(url, f'ca_file = "{Authority(tmp_path).file}"'))
    request = approved(gate)
    assert "certificate" in eventually(lambda: gate.agent.read(request)["delivery"]["error"])
    assert mailpit.received() == []


def test_a_wrong_password_is_tried_again_and_is_not_shown(new_gate, guarded, authority):
    mailpit = guarded("starttls")
    url = f"smtp://sales:marker-password@127.0.0.1:{mailpit.port}?tls=required"
    gate = new_gate(by_mail(url, f'ca_file = "{authority.file}"'))
    request = approved(gate)
    eventually(lambda: "attempt_failed" in types_of(gate.agent.events(request)))
    waiting = gate.agent.until(request, "approved")
    assert waiting["delivery"]["status"] == 535
    assert "marker-password" not in repr([waiting, gate.agent.events(waiting), gate.log])
    assert mailpit.received() == []
    gate.stop().configure(gate.config.replace("marker-password", "p%40ss%2Fword")).start().agent.until(request, "sent")


def test_required_starttls_never_falls_back_to_plain_text(new_gate, server):
    gate = new_gate(by_mail(f"{server.url}?tls=required"))
    request = approved(gate)
    assert "STARTTLS" in eventually(lambda: gate.agent.read(request)["delivery"]["error"])
    assert copies(server, request) == []
