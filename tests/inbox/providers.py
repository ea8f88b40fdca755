"""A real OpenID provider, and signing in through it."""

import json
import os
import subprocess
from pathlib import Path

from harness.browser import Browser
from harness.names import is_listening, unique
from harness.waiting import eventually


def provider(name, port, settings=""):
    return f"""
[identity.oidc.{name}]
label = "{name.title()}"
issuer = "http://127.0.0.1:{port}"
client_id = "visto"
client_secret = "s3cret: +/&"
{settings}
"""


def start_provider(stack, port, gate, *names, **env):
    """Unless it runs already. `names` are those under which the gate knows it."""
    if not is_listening(port):
        callbacks = [f"{gate.url}/oidc/{name}/callback" for name in names]
        command = ["node", Path(__file__).with_name("provider.mjs"), str(port), *callbacks]
        process = stack.enter_context(subprocess.Popen(command, env=os.environ | env))
        stack.callback(process.kill)
        eventually(lambda: is_listening(port), timeout=60)


def account(**claims):
    name = unique("staff-")
    return {"sub": name, "email": f"{name}@example.com", "email_verified": True} | claims


def sign_in(gate, claims, name="work"):
    """In a browser without scripts. Gives the page on which it ends."""
    return Browser(gate.url).open(f"/oidc/{name}?next=/account").form().submit(claims=json.dumps(claims))
