"""An authenticator in software, and a person who does with it what the inbox's script does."""

import base64
import hashlib
import json
import os
from urllib.parse import urljoin, urlsplit

import cbor2
import webauthn
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

from harness.browser import Browser

# A line for `server`.
ON_LOCALHOST = 'public_url = "localhost"'
PRESENT, VERIFIED, HAS_CREDENTIAL, HAS_EXTENSIONS = 0x01, 0x04, 0x40, 0x80


def by_name(gate):
    """Has a gate's callers reach it as `localhost`."""
    gate.url = f"http://localhost:{gate.port}"
    return gate


def encode(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def decode(text):
    return base64.urlsafe_b64decode(text + "==")


def sha256(data):
    return hashlib.sha256(data).digest()


class Key:
    """One credential. With `counts`, its counter rises as a security key's does, and otherwise stays at 0."""

    def __init__(self, algorithm="ES256", *, counts=False, bits=2048):
        self.credential, self.counts, self.counter = os.urandom(32), counts, 0
        if algorithm == "ES256":
            private = ec.generate_private_key(ec.SECP256R1())
            point = private.public_key().public_numbers()
            self.cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
            self.sign = lambda data: private.sign(data, ec.ECDSA(hashes.SHA256()))
        elif algorithm == "EdDSA":
            private = ed25519.Ed25519PrivateKey.generate()
            self.cose, self.sign = {1: 1, 3: -8, -1: 6, -2: private.public_key().public_bytes_raw()}, private.sign
        else:
            private = rsa.generate_private_key(65537, bits)
            self.cose = {1: 3, 3: -257, -1: private.public_key().public_numbers().n.to_bytes(bits // 8), -2: b"\1\0\1"}
            self.sign = lambda data: private.sign(data, padding.PKCS1v15(), hashes.SHA256())

    @property
    def id(self):
        return sha256(cbor2.dumps(self.cose)).hex()[:16]

    def answer(self, step, origin, *, flags=PRESENT | VERIFIED, party=None, client=None, **changes):
        """`client` changes the client data before it is signed, and `changes` the answer afterwards."""
        call, self.counter = step["call"], self.counter + self.counts
        said = {"type": f"webauthn.{call}", "challenge": step["options"]["challenge"], "origin": origin}
        client_data = json.dumps(said | (client or {})).encode()
        flags |= HAS_CREDENTIAL | HAS_EXTENSIONS if call == "create" else 0
        data = sha256((party or urlsplit(origin).hostname).encode()) + bytes([flags]) + self.counter.to_bytes(4)
        if call == "create":
            data += bytes(16) + len(self.credential).to_bytes(2) + self.credential + cbor2.dumps(self.cose)
            data += cbor2.dumps({"credProtect": 2})
            parts = {"attestationObject": cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})}
        else:
            parts = {"authenticatorData": data, "signature": self.sign(data + sha256(client_data))}
        parts |= {"id": self.credential, "clientDataJSON": client_data}
        return json.dumps({"ticket": step["ticket"]} | {name: encode(part) for name, part in parts.items()} | changes)


def challenges(form, **fields):
    """What the script would be asked to sign on a press of the form's button."""
    browser, url = form.page.browser, urljoin(form.page.url, form.html.select_one("[data-passkey]")["data-passkey"])
    asked = browser.client.post(url, data=form.fields | fields, headers={"Origin": browser.origin})
    return asked.json() if asked.is_success else []


def answers(form, key, fields=None, **options):
    steps = challenges(form, **fields or {})
    assert steps, "no touch was asked for"
    return {step["field"]: key.answer(step, form.page.browser.origin, **options) for step in steps}


def sign_in_form(gate, query=""):
    """The script enables this button."""
    page = Browser(gate.url).open(f"/sign-in{query}")
    del page.html.select_one("[data-passkey]")["disabled"]
    return page.form("Sign in with a passkey")


class Holder:
    """A person who is signed in, with a first passkey that is confirmed unless `confirmed` is false."""

    def __init__(self, gate, person, key=None, *, confirmed=True):
        self.gate, self.person, self.email, self.key = gate, person, person.email, key or Key()
        self.browser = gate.sign_in(person)
        assert self.add(self.key).status == 200
        if confirmed:
            gate.cli("people", "confirm-passkey", self.email, self.key.id)

    def form(self, url, label):
        return self.browser.open(url).form(label)

    def add(self, key, voucher=None, **options):
        form = self.form("/account", "Add a passkey")
        created = answers(form, key, **options)
        return form.submit(**created, **answers(form, voucher, created) if voucher else {})

    def removal(self, key):
        [form] = [form for form in self.browser.open("/account").forms("Remove") if key.id in form.action]
        return form

    def press(self, form, key=None, **options):
        return form.submit(**answers(form, key or self.key, **options))

    def approve(self, request, **options):
        return self.press(self.form(request["url"], "Approve"), **options)

    def preview(self, request, **fields):
        """The form that approves an edit."""
        editing = self.form(f"{request['url']}/edit?digest={request['digest']}", "Preview")
        return editing.submit(**{f"field.{name}": value for name, value in fields.items()}).form("Approve")

    def passkeys(self):
        """Whether each is confirmed, by id."""
        listed = self.gate.cli_json("people", "passkeys", self.email)["items"]
        return {passkey["id"]: passkey["confirmed_by"] is not None for passkey in listed}


def verify_independently(assertion, origin):
    """Has a library that knows nothing of Visto check an assertion on record, and gives what was signed."""
    response = {
        "clientDataJSON": assertion["client_data_json"],
        "authenticatorData": assertion["authenticator_data"],
        "signature": assertion["signature"],
    }
    credential = assertion["credential_id"]
    webauthn.verify_authentication_response(
        credential={"id": credential, "rawId": credential, "type": "public-key", "response": response},
        expected_challenge=sha256(assertion["statement"].encode()),
        expected_rp_id=urlsplit(origin).hostname,
        expected_origin=origin,
        credential_public_key=decode(assertion["public_key"]),
        credential_current_sign_count=0,
        require_user_verification=True,
    )
    return json.loads(assertion["statement"])
