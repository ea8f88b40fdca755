"""Replaces a gate's secret key, and does what the holder of an old one could do."""

import hmac
import json
import subprocess

from harness.gate import BINARY, environment


def key_of(gate):
    return gate.key_file.read_bytes().strip()


def rotate(gate, *flags):
    return gate.cli_json("key", "rotate", *flags)


def kill_rotation_at(gate, stage, *flags):
    """Kills the command when it says `stage`. If an earlier kill came too late for that, the next rotation will do."""
    for _ in range(2):
        command = [BINARY, "key", "rotate", *flags, "--config", gate.config_file]
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment(gate.env), **streams) as process:
            said = []
            for line in process.stderr:
                said.append(line)
                if line.startswith(stage):
                    process.kill()
                    return
        assert process.returncode == 0, "".join(said)
    raise AssertionError(f"it never said {stage!r}: {said}")


def keyed_hash(key, purpose, *parts):
    message = b"".join(len(part).to_bytes(8) + part for part in (purpose.encode(), *parts))
    return hmac.new(key, message, "sha256").hexdigest()


def record_under(key, purpose, value):
    body = json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()
    return keyed_hash(key, purpose, body)[:32].encode() + body
