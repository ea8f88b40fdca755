"""A receipt's assertions are checked offline, and held to the keys that an auditor pinned."""

import copy
import hashlib
import json

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from harness.gate import visto
from harness.manual import Terminal, filled, snippets
from harness.offers import order_of
from harness.passkeys import Holder, verify_independently
from passkeys.support import propose


@pytest.fixture
def verify(tmp_path):
    """Checks a statement as if whoever wrote it had the installation's key."""
    key = ed25519.Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    (tmp_path / "key").write_bytes(public)

    def verify(said, pins, **options):
        (tmp_path / "receipt").write_text(jwt.encode(said, key, "EdDSA", {"typ": "visto-receipt+jwt"}))
        (tmp_path / "pins").write_text("\ufeff" + json.dumps({"passkeys": pins}, indent=1).replace("\n", "\r\n"))
        flags = [] if pins is None else ["--passkeys", "pins"]
        done = visto("audit", "verify-receipt", "receipt", "--key", "key", *flags, cwd=tmp_path, **options)
        return done.stdout + done.stderr

    return verify


def statement_of(gate, request):
    gate.agent.until(request, "sent")
    return jwt.decode(gate.cli("audit", "receipt", request["id"]).stdout.strip(), options={"verify_signature": False})


def pins_of(gate):
    return json.loads(gate.cli("audit", "passkeys").stdout)["passkeys"]


def resealed(said, old, new):
    assert old in said["sealed"]
    sealed = said["sealed"].replace(old, new)
    return said | {"sealed": sealed, "digest": "sha256:" + hashlib.sha256(sealed.encode()).hexdigest()}


def test_the_manual_s_commands_confirm_pin_and_verify(gate, stack):
    confirm, pin, check = snippets("docs/reference/passkeys.md", "sh")
    ana, shell = (
        Holder(gate, gate.add_person("approve"), confirmed=False),
        stack.enter_context(Terminal(gate.folder, {})),
    )
    assert ana.key.id not in [pin["id"] for pin in pins_of(gate)]
    shell.run(filled(confirm, {"you@example.com": ana.email, "3f9a1c0e7b2d4856": ana.key.id}))
    shell.run(pin)
    request = propose(gate)
    ana.approve(request)
    said = statement_of(gate, request)
    printed = shell.run(filled(check, {"req_…": request["id"]}))
    assert f"{ana.email} signed `approve` for this revision, with the key {ana.key.id}, which is pinned" in printed
    assert verify_independently(said["decisions"][0]["passkey"], gate.url)["digest"] == said["digest"]


def test_whoever_has_the_secret_key_cannot_make_an_approval_up(gate, ana, verify):
    ben = Holder(gate, gate.add_person("approve"))
    request, other = propose(gate, "wire_by_two"), propose(gate)
    for holder, one in [(ana, request), (ben, request), (ana, other)]:
        holder.approve(one)
    said, pins = statement_of(gate, request), pins_of(gate)
    first, last = said["decisions"]
    assert verify(said, pins).count("which is pinned") == 2
    assert verify(said, None).count("which is not pinned") == 2

    altered = copy.deepcopy(last)
    altered["passkey"]["statement"] = last["passkey"]["statement"].replace('"nonce":"', '"nonce":"0')
    unsigned = {name: value for name, value in last.items() if name != "passkey"}
    forgeries = [
        ("other content", resealed(said, "5000", "9000")),
        ("another request", said | {"decisions": statement_of(gate, other)["decisions"]}),
        ("another challenge", said | {"decisions": [first, altered]}),
        ("does not match", said | {"decisions": [first, last | {"passkey": last["passkey"] | {"signature": "AAAA"}}]}),
        ("another's name", said | {"decisions": [first, first | {"actor": ben.email}]}),
        ("1 of the 2", said | {"decisions": [first, first]}),
        ("0 of the 2", said | {"decisions": [first | {"revision": 0}, last | {"revision": 0}]}),
        ("no passkey signed", said | {"decisions": [first, unsigned]}),
        ("no passkey signed", resealed(said, ',"passkey":true', "") | {"decisions": [unsigned]}),
    ]
    for words, forged in forgeries:
        assert words in verify(forged, pins, fails=True)
    for change in [{"person": "eve@example.com"}, {"installation": "0" * 32}, {"origin": "https://example.com"}]:
        assert "not pinned" in verify(said, [pin | change for pin in pins], fails=True)
    assert "not pinned" in verify(said, [pin for pin in pins if pin["person"] != ben.email], fails=True)


def test_an_edit_and_a_resend_are_proven_and_an_erasure_leaves_who_signed(gate, ana, receiver, verify):
    request = propose(gate)
    receiver.script(order_of(request), 500, 200)
    ana.press(ana.preview(request, amount=6000))
    gate.agent.until(request, "unknown")
    [form] = [one for one in ana.browser.open(request["url"]).forms() if one.fields.get("resolution") == "retry"]
    ana.press(form)
    said, pins = statement_of(gate, request), pins_of(gate)
    printed = verify(said, pins)
    assert "as their edit" in printed
    assert "signed `retry` for this revision" in printed
    edit = said | {"decisions": said["decisions"][:1]}
    for old, new in [("6000", "9000"), ("/pay/", "/steal/")]:
        assert "other content" in verify(resealed(edit, old, new), pins, fails=True)

    gate.cli("erase", "--request", request["id"], "--yes")
    erased = statement_of(gate, request)
    assert "edit_salt" in said["decisions"][0]
    assert "edit_salt" not in erased["decisions"][0]
    assert "whose content is not in this receipt" in verify(erased, pins)
