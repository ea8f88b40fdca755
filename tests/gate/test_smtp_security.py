"""When mail and its password travel under TLS."""

import socket

import pytest
from aiosmtpd.smtp import AuthResult

from harness.certificates import Authority
from harness.gate import visto
from harness.offers import MAIL, action, approved
from harness.smtp import ScriptedSmtp
from harness.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
# It leads to the loopback too, but the gate takes it for the name of another machine.
ELSEWHERE = "127.1"
PASSWORD = "p@ss/w?rd#100%"


class Server(ScriptedSmtp):
    """Offers to sign in with or without TLS, and notes which it was."""

    def __init__(self, tls=None):
        super().__init__(tls_context=tls, auth_require_tls=False, authenticator=self.sign_in)
        self.sign_ins, self.sessions = [], []

    def sign_in(self, server, session, envelope, mechanism, credentials):
        self.sign_ins.append((credentials.password.decode(), session.ssl is not None))
        return AuthResult(success=True)

    async def handle_DATA(self, server, session, envelope):
        self.sessions.append(session)
        return await super().handle_DATA(server, session, envelope)


def test_starttls_is_used_when_offered_and_a_password_leaves_the_machine_only_under_it(new_gate, stack, tmp_path):
    authority = Authority(tmp_path)
    trusting = f'ca_file = "{authority.file}"'
    # Whether STARTTLS is offered, the URL, more settings, and whether it goes encrypted or why it does not go.
    cases = [
        (True, "u:${PASSWORD}@127.0.0.1:PORT", trusting, True),
        (True, "u:${PASSWORD}@127.0.0.1:PORT", "", "certificate"),
        (True, "127.0.0.1:PORT", "", True),
        (True, "127.0.0.1:PORT", f'ca_file = "{Authority(tmp_path).file}"', "certificate"),
        (True, "u:${PASSWORD}@127.0.0.1:PORT?tls=off", "", False),
        (False, "u:${PASSWORD}@localhost:PORT", "", False),
        (False, f"{ELSEWHERE}:PORT", "", False),
        (False, f"u:${{PASSWORD}}@{ELSEWHERE}:PORT", "", "only under TLS"),
        (False, f"u:${{PASSWORD}}@{ELSEWHERE}:PORT?tls=opportunistic", "", "only under TLS"),
    ]
    servers = [stack.enter_context(Server(authority.server_context() if offers else None)) for offers, *_ in cases]
    config = "".join(
        f'[destinations.m{n}]\ntype = "smtp"\nfrom = "sales@example.com"\n{settings}\n'
        f'url = "smtp://{url.replace("PORT", str(servers[n].port))}"\n' + action(f"m{n}", f"m{n}", send=MAIL)
        for n, (_, url, settings, _) in enumerate(cases)
    )
    gate = new_gate(config, env={"PASSWORD": PASSWORD})
    for n, (server, (_, url, _, expected)) in enumerate(zip(servers, cases, strict=True)):
        request = approved(gate, action=f"m{n}")
        if isinstance(expected, str):
            assert expected in eventually(lambda request=request: gate.agent.read(request)["delivery"]["error"])
            assert (server.sign_ins, server.ledger) == ([], []), url
            continue
        gate.agent.until(request, "sent")
        [session] = server.sessions
        assert (session.ssl is not None, server.sign_ins) == (expected, [(PASSWORD, expected)] * ("@" in url)), url
        assert session.host_name in ("example.com", socket.gethostname().lower())


def test_the_gates_own_mail_keeps_the_same_rule(stack, tmp_path):
    server = stack.enter_context(Server())
    url = f"smtp://u:password@{ELSEWHERE}:{server.port}"
    tables = {
        "[identity.email]": "",
        "[channels.a]": 'type = "email"\nto = ["a@example.com"]',
        "[destinations.a]": 'type = "smtp"',
    }
    for table, more in tables.items():
        (tmp_path / "visto.toml").write_text(f'{table}\n{more}\nfrom = "a@example.com"\nurl = "{url}?tls=off"')
        assert "only under TLS" in visto("check", cwd=tmp_path, fails=True).stderr
    (tmp_path / "visto.toml").write_text(
        f'[channels.a]\n{tables["[channels.a]"]}\nfrom = "a@example.com"\nurl = "{url}"'
    )
    checked = visto("check", "--channels", cwd=tmp_path, fails=True)
    assert ("only under TLS" in checked.stdout + checked.stderr, server.sign_ins) == (True, [])
