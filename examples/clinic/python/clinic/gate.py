"""Runs the real gate on a free loopback port, with its data in a folder."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx

T = TypeVar("T")
ROOT = Path(__file__).parents[4]


def until(check: Callable[[], T], what: str, seconds: float = 60) -> T:
    """Poll until `check` gives something true."""
    end = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > end:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.05)
    return value


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Gate:
    def __init__(self, config: Path, folder: Path, **variables: str) -> None:
        self._program = Path(os.environ.get("VISTO_BIN", ROOT / "target/debug/visto"))
        if not self._program.is_file():
            raise FileNotFoundError(f"There is no gate at {self._program}. Run `cargo build`, or set VISTO_BIN.")
        listen = f"127.0.0.1:{free_port()}"
        self.url, self._config, self._log = f"http://{listen}", config, folder / "gate.log"
        self._environment = {
            **os.environ,
            "VISTO_LISTEN": listen,
            "VISTO_DATABASE": f"sqlite:{folder / 'visto.db'}",
            "VISTO_SECRET_KEY_FILE": str(folder / "secret.key"),
            **variables,
        }

    def command(self, *words: str) -> str:
        line = [self._program, *words, "--config", self._config]
        return subprocess.run(line, env=self._environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    def add_agent(self, name: str, *options: str) -> dict[str, Any]:
        return json.loads(self.command("agents", "add", name, *options, "--json"))

    def start(self) -> None:
        with self._log.open("a") as log:
            line = [self._program, "serve", "--config", self._config]
            self._process = subprocess.Popen(line, env=self._environment, stdout=log, stderr=log)
        try:
            with httpx.Client(trust_env=False) as http:
                until(lambda: self._is_ready(http), "the gate")
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _is_ready(self, http: httpx.Client) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError(f"The gate stopped:\n{self._log.read_text()}")
        try:
            return http.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
