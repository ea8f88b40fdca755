"""The files in deploy/ and the release workflow, as far as they can be tried with no Docker engine and no systemd."""

import json
import os
import re
import subprocess
from urllib.parse import urlsplit

import pytest

from harness.database import PostgresDatabase
from harness.gate import BINARY, ROOT, visto
from harness.manual import Terminal, filled, snippets
from harness.names import free_port
from harness.waiting import eventually

DEPLOY = ROOT / "deploy"


def run(*command, **env):
    return subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)


def test_the_workflow_passes_actionlint():
    linted = run("actionlint", ".github/workflows/release.yml")
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_the_unit_passes_systemds_own_check(tmp_path):
    unit = tmp_path / "visto.service"
    unit.write_text(filled((DEPLOY / unit.name).read_text(), {"/usr/local/bin/visto": BINARY}))
    checked = run("systemd-analyze", "verify", unit)
    # An unknown key is only a warning.
    assert (checked.returncode, unit.name in checked.stderr) == (0, False), checked.stderr


def test_the_images_command_starts_a_gate_that_logs_a_sign_in_link(tmp_path, stack):
    lines = re.findall(r"^(?:ENTRYPOINT|CMD) (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    command = " ".join(word for line in lines for word in json.loads(line))
    shell, port = stack.enter_context(Terminal(tmp_path, {})), free_port()
    shell.run(filled(command, {"0.0.0.0:7420": f"127.0.0.1:{port}"}) + " &")
    eventually(lambda: f"http://localhost:{port}/sign-in/" in shell.log)
    assert visto("people", "list", cwd=tmp_path).stdout


@pytest.mark.only("postgres")
def test_the_compose_file_needs_a_password_and_its_gate_serves_on_postgresql(tmp_path, stack):
    compose = ["docker-compose", "--file=deploy/compose.yaml", "--env-file=/dev/null", "config", "--format=json"]
    assert "DATABASE_PASSWORD" in run(*compose, DATABASE_PASSWORD="").stderr
    address = f"127.0.0.1:{free_port()}"
    service = json.loads(run(*compose, DATABASE_PASSWORD="p@ss/word", PUBLIC_URL=f"http://{address}").stdout)[
        "services"
    ]["visto"]
    assert (ROOT / service["build"]["context"] / service["build"]["dockerfile"]).is_file()

    # A folder stands for the container, and the tests' own PostgreSQL for the other one.
    url = urlsplit(stack.enter_context(PostgresDatabase(os.environ["VISTO_TEST_POSTGRES"])).url)
    own = {"0.0.0.0:7420": address, "//visto:": f"//{url.username}:", '/visto"': f'{url.path}"'}
    (tmp_path / "visto.toml").write_text(filled((DEPLOY / "visto.toml").read_text(), own))
    variables = service["environment"] | {"DATABASE_HOST": f"{url.hostname}:{url.port}"}
    shell = stack.enter_context(Terminal(tmp_path, variables))
    shell.run(filled(" ".join(["visto", *service["command"], "&"]), {"/visto/": f"{tmp_path}/"}))
    shell.run(f"curl --fail --noproxy '*' --retry 60 --retry-delay 1 --retry-all-errors http://{address}/readyz")
    [steps] = snippets("docs/operation/deployment.md", "shell")
    inside = [line.removeprefix("docker compose exec visto ") for line in steps.splitlines() if " exec " in line]
    assert f"http://{address}/sign-in/" in shell.run("\n".join(inside))
