"""A program that the gate starts is kept from the gate's own files and process, and from little else."""

import ctypes
import json
import os
import subprocess
import sys

import pytest

from harness.database import PostgresDatabase
from harness.gate import BINARY
from harness.mcp import PEERS, Client, text_of
from harness.postgres import Postgres

# landlock_create_ruleset, asked for its version.
LANDLOCK = ctypes.CDLL(None).syscall(444, None, 0, 1)
# Runs a command on what looks like a kernel without Landlock: a seccomp filter answers that call with ENOSYS.
WITHOUT_LANDLOCK = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc, number = ctypes.CDLL(None), ctypes.c_ulong
assert libc.prctl(38, number(1), number(0), number(0), number(0)) == 0
assert libc.prctl(22, number(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def upstream(new_upstream):
    upstream = new_upstream("command")
    upstream.arguments[1] = str(PEERS / "nosy.py")
    return upstream


def what_works(gate, upstream, attempts, wrapper=()):
    (upstream.folder / "attempts.json").write_text(json.dumps(attempts))
    client = Client(gate.start(wrapper).agent)
    client.until_offered("write")
    assert text_of(client.call("read")) == "Done."
    return json.loads((upstream.folder / "worked.json").read_text())


def test_the_key_the_database_the_configuration_and_the_process_are_out_of_reach(new_gate, upstream):
    schema = '[actions.a]\npermission = "approve"\nschema = "schemas/a.json"\n'
    gate = new_gate(upstream.exposed(more='env.HOME = "."\nenv.KEY = "${file:keys/crm}"') + schema, start=False)
    gate.configure(gate.config.replace('"."', f'"{gate.folder}"'))
    for name in ["schemas/a.json", "work/notes", "notes", "visto.toml.bak", "visto-a.mark-1", "data/later/backup.db"]:
        (gate.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (gate.folder / name).write_text('{"type": "object"}')
    (gate.folder / "keys").mkdir()
    (gate.folder / "keys/crm").write_text("a-secret")
    os.link(gate.config_file, gate.folder / "second-name")
    (gate.folder / "shortcut").symlink_to("data")

    secret = ["visto.toml", "visto.toml.bak", "second-name", "shortcut/secret.key", "data/later/backup.db"]
    secret += ["visto-a.mark-1", "keys/crm"]
    secret += [f"data/{name}" for name in ["secret.key", "visto.db", "visto.db-wal", "visto.db-shm"]]
    denied = [f"open('{name}', 'rb')" for name in secret]
    for name in [*secret, "schemas/a.json"]:
        denied += [f"open('{name}', 'ab')", f"os.truncate('{name}', os.stat('{name}').st_size)"]
        denied += [f"os.link('{name}', own / 'hard')", f"os.rename('{name}', own / 'moved')"]
    denied += [
        "os.symlink(os.path.abspath('data/secret.key'), own / 'soft'); open(own / 'soft')",
        "open('data/visto.db-journal', 'x')",
        "os.rename('data', 'other')",
        "os.rename(os.getcwd(), os.getcwd() + '-other')",
        f"open('{BINARY}.new', 'x'); os.remove('{BINARY}.new')",
        "open(f'/proc/{gate}/environ', 'rb').read()",
        "open(f'/proc/{gate}/mem', 'rb')",
        "os.readlink(f'/proc/{gate}/fd/0')",
        "open(f'/proc/self/root{os.getcwd()}/visto.toml')",
        *["os.kill(gate, 0)"] * (LANDLOCK >= 6),
    ]
    allowed = [
        "open('notes', 'a').write('a')",
        "open('schemas/a.json').read()",
        "open('work/new', 'x'); os.rename('work/new', own / 'new')",
        "os.listdir('.')",
        "assert os.environ['KEY'] == 'a-secret'",
        "os.makedirs(Path.home() / '.npm/_npx'); os.makedirs(Path.home() / '.cache/uv')",
        "tempfile.TemporaryFile(dir=os.environ.get('TMPDIR', '/tmp'))",
        "open('/dev/null', 'w'); open('/proc/self/status').read()",
        f"assert os.system('{BINARY} --version > /dev/null') == 0",
    ]
    assert what_works(gate, upstream, denied + allowed) == allowed
    assert "`files` is confined. It cannot add files" in gate.cli("check").stdout


def test_a_working_folder_of_its_own_takes_new_files_and_a_link_to_the_key_stays(new_gate, upstream, tmp_path):
    gate = new_gate(upstream.exposed(more='cwd = "work"'), start=False)
    for name in ["links", "vault"]:
        (tmp_path / name).mkdir()
    (tmp_path / "vault/real").write_text("k" * 64)
    (tmp_path / "links/current").symlink_to("../vault")
    gate.key_file = tmp_path / "links/current/real"
    attempts = ["open('new', 'x')", f"open('{tmp_path}/vault/real')", f"os.remove('{tmp_path}/links/current')"]
    assert what_works(gate.configure(), upstream, attempts) == attempts[:1]
    assert (gate.folder / "work/new").exists()


@pytest.mark.skipif(LANDLOCK < 9, reason="this kernel cannot shut a Unix socket")
def test_a_database_that_asks_for_no_password_cannot_be_reached(new_gate, upstream, stack, receiver):
    server = Postgres()
    server.command.append(f"--unix_socket_directories={server.folder}")
    database = stack.enter_context(PostgresDatabase(stack.enter_context(server).url))
    gate = new_gate(upstream.exposed(), database=database, start=False)
    gate.database_url = f"postgres://postgres@/{database.name}?host={server.folder}&port={server.port}"
    attempts = [
        f"socket.create_connection(('127.0.0.1', {receiver.port}))",
        f"socket.create_connection(('127.0.0.1', {server.port}))",
        f"socket.socket(socket.AF_UNIX).connect('{server.folder}/.s.PGSQL.{server.port}')",
    ]
    assert what_works(gate.configure(), upstream, attempts) == attempts[:1]


def test_without_landlock_a_program_runs_only_if_the_operator_says_so(new_gate, upstream):
    gate, wrapper = new_gate(upstream.exposed(), start=False), [sys.executable, "-c", WITHOUT_LANDLOCK]
    for command in ["check", "serve"]:
        line = [*wrapper, BINARY, command, "--config", gate.config_file]
        done = subprocess.run(line, capture_output=True, text=True, timeout=60)
        assert (done.returncode, "`files` cannot be confined" in done.stderr) == (1, True), done.stderr
    assert not upstream.lines("starts")

    gate.configure(upstream.exposed(more="unconfined = true"))
    assert what_works(gate, upstream, ["open('data/secret.key')"], wrapper) == ["open('data/secret.key')"]
    assert "Warning: the tool server `files` is unconfined" in gate.cli("check").stdout
    assert gate.cli_json("check")["tool_servers"] == [{"name": "files", "confined": False}]
