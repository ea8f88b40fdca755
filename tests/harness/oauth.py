"""An OAuth 2 token endpoint, as RFC 6749 and RFC 7523 describe one, on a receiver, and a mail server for its tokens."""

import json
import threading
from base64 import b64decode, b64encode
from functools import cache
from urllib.parse import parse_qsl, unquote_plus

import jwt
from aiosmtpd.smtp import AuthResult
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from harness.names import unique
from harness.receiver import Answer
from harness.smtp import ScriptedSmtp

CLIENT_ID, SECRET = "visto", "s3cr+t/of:9f8e7d"
ACCOUNT = "gate@shop.iam.gserviceaccount.com"


@cache
def private_key():
    return rsa.generate_private_key(65537, 2048)


def service_account(token_url):
    """The key, as Google gives it to download."""
    pem = private_key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {"type": "service_account", "private_key_id": "key-1", "private_key": pem.decode()}
    return json.dumps(key | {"client_email": ACCOUNT, "token_uri": token_url}, indent=2)


def refusal(status, error, description=None):
    return Answer(status, {"error": error} | ({"error_description": description} if description else {}))


class Provider:
    """It replaces a refresh token on each use, and ends the whole grant if a spent one comes back.

    `secret_in` is where it looks for the client's secret: "basic" or "body". `more` is added to its answers.
    """

    def __init__(self, receiver, path=None, *, secret_in="basic", more=None):
        self.receiver, self.path = receiver, path or f"/{unique('token-')}"
        self.url, self.secret_in, self.more = receiver.url + self.path, secret_in, more or {}
        self.first_refresh_token = self.refresh_token = unique("refresh-")
        self.grants, self.tokens, self.is_revoked, self.lock = [], [], False, threading.Lock()
        self.issued = [self.refresh_token]
        receiver.script(self.path, self.answer)

    def table(self, more=""):
        return f'oauth = {{ token_url = "{self.url}", client_id = "{CLIENT_ID}", client_secret = "{SECRET}"{more} }}'

    def refreshing(self, more=""):
        return self.table(f', refresh_token = "{self.first_refresh_token}"{more}')

    def takes(self, token):
        return token in self.tokens and not self.is_revoked

    def guard(self, answer=200):
        """An API's answer to those who have a token."""

        def guarded(entry):
            if not self.takes(entry.headers.get("Authorization", "").removeprefix("Bearer ")):
                return refusal(401, "invalid_token")
            return answer(entry) if callable(answer) else answer

        return guarded

    def answer(self, entry):
        assert (entry.method, entry.headers["Content-Type"]) == ("POST", "application/x-www-form-urlencoded")
        form, granted = dict(parse_qsl(entry.body.decode())), {}
        with self.lock:
            if form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
                form |= jwt.decode(form["assertion"], private_key().public_key(), ["RS256"], audience=self.url)
                assert (form["iss"], form["exp"] - form["iat"] <= 3600) == (ACCOUNT, True)
            elif self.client_of(entry, form) != [CLIENT_ID, SECRET]:
                return refusal(401, "invalid_client")
            if form["grant_type"] == "refresh_token":
                self.is_revoked |= form["refresh_token"] != self.refresh_token
                if self.is_revoked:
                    return refusal(400, "invalid_grant", f"{form['refresh_token']} is spent")
                self.refresh_token = granted["refresh_token"] = unique("refresh-")
                self.issued.append(self.refresh_token)
                self.tokens.clear()
            token = unique("access-")
            self.tokens.append(token)
            self.issued.append(token)
            self.grants.append(form)
        return Answer(200, granted | {"access_token": token, "token_type": "Bearer", "expires_in": 3600} | self.more)

    def client_of(self, entry, form):
        if self.secret_in == "body":
            return [form.get("client_id"), form.get("client_secret")]
        basic = b64decode(entry.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        return [unquote_plus(part) for part in basic.split(":")]


class TokenSmtp(ScriptedSmtp):
    """Takes only the provider's tokens. It refuses one as Microsoft 365 does or, with `challenges`, as Google does."""

    def __init__(self, provider, *, challenges=False, **options):
        super().__init__(auth_required=True, auth_require_tls=False, **options)
        self.provider, self.challenges, self.users, self.refusals = provider, challenges, [], 0

    async def auth_XOAUTH2(self, server, arguments):
        user, bearer, *_ = b64decode(arguments[1]).decode().split("\x01")
        if self.provider.takes(bearer.removeprefix("auth=Bearer ")):
            self.users.append(user.removeprefix("user="))
            return AuthResult(success=True)
        self.refusals += 1
        if self.challenges:
            await server.push("334 " + b64encode(b'{"status":"401","schemes":"bearer"}').decode())
            assert await server._reader.readline() == b"\r\n"
        return AuthResult(success=False, handled=False, message=f"535 5.7.3 Not accepted: {arguments[1]} {bearer}")

    async def auth_PLAIN(self, server, arguments):
        refusal = "550 5.7.30 Basic authentication is not supported for Client Submission."
        return AuthResult(success=False, handled=False, message=refusal)
