"""The real `visto` program: its configuration file, its command line and its server."""

import os
import signal
import subprocess
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import httpx

from harness import digits
from harness.api import Agent, Caller, Person, http
from harness.browser import Browser
from harness.names import free_port, unique
from harness.waiting import eventually

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("VISTO_BIN", ROOT / "target/debug/visto")).resolve()
# A line for `server`, where a test waits for a takeover. A busy machine could let a shorter one lapse too soon.
SHORT_LEASE = 'lease = "3s"'


def environment(more=None):
    return {name: value for name, value in os.environ.items() if not name.startswith("VISTO_")} | (more or {})


def visto(*arguments, cwd=None, env=None, stdin="", fails=False):
    """Runs a command to its end, and asserts that it succeeds or, with `fails`, that it fails without a panic."""
    command = [BINARY, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=environment(env), input=stdin, capture_output=True, text=True, timeout=90
    )
    assert done.returncode in ((1, 2) if fails else (0,)), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class Gate:
    """One node. `config` is all of visto.toml but `[server]`, to which `server` adds lines."""

    open: ClassVar[list] = []

    def __init__(self, folder, database, config, *, server="", env=None):
        self.folder, self.database, self.server, self.env = folder, database, server, env or {}
        self.port, self.process = free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        self.database_url, self.key_file = database.url, folder / "data/secret.key"
        self.config_file, self.log_file = folder / "visto.toml", folder / "serve.log"
        self.log_file.touch()
        self.configure(config)

    def __enter__(self):
        Gate.open.append(self)
        return self

    def __exit__(self, *_):
        Gate.open.remove(self)
        self.kill()
        assert "panicked" not in self.log, self.log

    def configure(self, config=None):
        """Writes visto.toml, which the server reads at its next start."""
        self.config = self.config if config is None else config
        self.config_file.write_text(
            f'[server]\nlisten = "127.0.0.1:{self.port}"\ndatabase = "{self.database_url}"\n'
            # Many gates share one PostgreSQL.
            f'secret_key_file = "{self.key_file}"\ndatabase_connections = 4\n{self.server}\n{self.config}'
        )
        return self

    def cli(self, *arguments, env=None, **options):
        return visto(*arguments, "--config", self.config_file, env=self.env | (env or {}), **options)

    def cli_json(self, *arguments, **options):
        return digits.loads(self.cli(*arguments, "--json", **options).stdout)

    def add_agent(self, *flags, name=None):
        name = name or unique("agent_")
        printed = self.cli_json("agents", "add", name, *flags)
        return Agent(self.url, name, printed["key"], printed["webhook_secret"])

    def add_person(self, *grants, email=None, admin=False, admin_of=None):
        email = email or f"{unique('reviewer-')}@example.com"
        roles = ["--admin"] * admin + [f"--admin-of={admin_of}"] * bool(admin_of)
        self.cli("people", "add", email, *(f"--grant={grant}" for grant in grants), *roles)
        return Person(self.url, email, self.cli_json("people", "token", email)["token"])

    def add_management_key(self, name=None):
        return Caller(self.url, self.cli_json("keys", "add", name or unique("key_"))["key"])

    @cached_property
    def agent(self):
        """An agent that may propose anything."""
        return self.add_agent()

    @cached_property
    def reviewer(self):
        """A person who holds the permission `approve` everywhere."""
        return self.add_person("approve")

    @property
    def stranger(self):
        return Caller(self.url, None)

    def link(self, person):
        return self.cli_json("people", "link", person.email)["url"]

    def sign_in(self, person):
        """A browser without scripts in which `person` is signed in."""
        browser = Browser(self.url)
        browser.open(self.link(person)).form().submit()
        return browser

    def launch(self, wrapper=()):
        """Starts the server without waiting for it. `wrapper` is a command that runs it in its own place."""
        assert not self.is_running
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                [*wrapper, BINARY, "serve", "--config", self.config_file],
                env=environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_until_ready(self):
        eventually(lambda: not self.is_running or self.is_ready, timeout=60)
        assert self.is_running, self.log
        return self

    def start(self, wrapper=()):
        return self.launch(wrapper).wait_until_ready()

    def stop(self):
        """SIGTERM, which must end in a clean exit."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(60) == 0, self.log
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        return self

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def is_ready(self):
        try:
            return http.get(f"{self.url}/readyz").status_code == 200
        except httpx.TransportError:
            return False

    @property
    def log(self):
        """All that the server has printed, over all of its starts."""
        return self.log_file.read_text(errors="replace")
