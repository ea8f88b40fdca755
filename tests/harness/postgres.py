"""A PostgreSQL or a PgBouncer of a test's own."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from harness.names import free_port
from harness.waiting import eventually


def through(url, port, query=""):
    """The same database, reached at another port."""
    parts = urlsplit(url)
    user, at, _ = parts.netloc.rpartition("@")
    return parts._replace(netloc=f"{user}{at}127.0.0.1:{port}", query=query).geturl()


class Daemon:
    """Runs in a folder of its own, and as `nobody` in place of root, which both programs refuse."""

    def __init__(self):
        self.port, self.process = free_port(), None
        self.folder = Path(tempfile.mkdtemp(prefix="visto-test-"))
        user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
        self.hand_over(self.folder)

    def hand_over(self, path):
        if self.identity:
            os.chown(path, self.identity["user"], self.identity["group"])

    def write(self, name, text):
        file = self.folder / name
        file.write_text(text)
        file.chmod(0o600)
        self.hand_over(file)
        return file

    def spawn(self, *command):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self.identity)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        self.process = self.spawn(*self.command)
        eventually(lambda: self.process.poll() is not None or self.answers(), timeout=60)
        assert self.process.poll() is None, self.log
        return self

    def answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True

    def crash(self):
        """Ends it at once, with nothing written."""
        if self.process:
            self.process.send_signal(self.end_at_once)
            self.process.wait(60)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)


class Postgres(Daemon):
    """`certificate` is the pair of files that turns TLS on."""

    # SIGKILL would leave its other processes behind.
    end_at_once = signal.SIGQUIT

    def __init__(self, certificate=None, **settings):
        super().__init__()
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"
        options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync"]
        assert self.spawn("initdb", *options, "data").wait() == 0, self.log
        settings |= {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        if certificate:
            files = [self.write(file.name, file.read_text()) for file in certificate]
            settings |= {"ssl": "on", "ssl_cert_file": files[0], "ssl_key_file": files[1]}
        self.command = ["postgres", "-D", "data", *(f"--{name}={value}" for name, value in settings.items())]


class PgBouncer(Daemon):
    end_at_once = signal.SIGKILL

    def __init__(self, database, mode, pool_size):
        super().__init__()
        self.url = through(database.url, self.port)
        target = " ".join(
            f"{name}={value}" for name, value in conninfo_to_dict(database.url).items() if name != "sslmode"
        )
        settings = (
            f"[databases]\n{database.name} = {target}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {mode}\ndefault_pool_size = {pool_size}\n"
            # Otherwise a quiet client would keep getting the same connection, as in session mode.
            "server_round_robin = 1\n"
        )
        self.command = ["pgbouncer", self.write("pgbouncer.ini", settings)]
