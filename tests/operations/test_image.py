"""What the Dockerfile is given to build from."""

import subprocess

from harness.gate import ROOT


def test_the_build_context_holds_the_whole_workspace(tmp_path):
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            link = tmp_path / line[1:]
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(ROOT / line[1:])
    # Cargo reads every member's manifest, even to build only the server.
    command = ["cargo", "metadata", "--offline", "--no-deps", "--format-version=1"]
    read = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert read.returncode == 0, read.stderr
