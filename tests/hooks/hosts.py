"""The real coding agents, each driven by a scripted model on the loopback.

A story is a generator. It yields the tool calls that the model makes, and is sent what the host told the model of each.
"""

import json
import os
import platform
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MODULES = Path(__file__).parent / "programs/node_modules"
PROCESSOR = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
PROMPT = "Do the work."


class Host:
    """A subclass says how the program is started, what its tools are called, and how its model speaks."""

    def __init__(self, home, project):
        self.home, self.project = home, project
        self.calls, self.failure, self.is_over = 0, None, False

    def play(self, story):
        """Runs the program once, until the story is over."""
        self.story = story
        with ThreadingHTTPServer(("127.0.0.1", 0), self.handler()) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            command, variables = self.launch(f"http://127.0.0.1:{server.server_port}")
            variables |= {"HOME": str(self.home), "PATH": os.environ["PATH"], "SHELL": "/bin/bash"}
            done = subprocess.run(
                command, cwd=self.project, env=variables, input="", capture_output=True, text=True, timeout=500
            )
            server.shutdown()
        if self.failure:
            raise self.failure
        assert self.is_over, f"the program ended after {self.calls} calls\n{done.stdout}\n{done.stderr}"

    def next_call(self, request):
        """Nothing, once the story is over or has failed."""
        try:
            call = self.story.send(json.dumps(self.told(request), ensure_ascii=False) if self.calls else None)
        except StopIteration:
            self.is_over = True
        except Exception as failure:
            self.failure = failure
        else:
            self.calls += 1
            return call

    def handler(host):
        class Model(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                # A host also asks its model for titles and the like, and then offers it no tools.
                events = host.answer(host.next_call(request) if request.get("tools") else None)
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                for event in events:
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

            def log_message(self, *_):
                pass

        return Model


class ClaudeCode(Host):
    name, settings = "claude-code", ".claude/settings.json"

    def launch(self, url):
        program = MODULES / f"@anthropic-ai/claude-code-linux-{PROCESSOR}/claude"
        # The program itself asks about none of these, so only the hook can stop them.
        return [program, "--print", PROMPT, "--allowedTools", "Bash,Read,Write,Edit", "--permission-mode", "default"], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def shell(self, command):
        return "Bash", {"command": command, "description": f"Step {self.calls}"}

    def write(self, path, text):
        return "Write", {"file_path": str(path), "content": text}

    def edit(self, path, old, new):
        return "Edit", {"file_path": str(path), "old_string": old, "new_string": new}

    def told(self, request):
        messages = request["messages"]
        return messages[max(at for at, message in enumerate(messages) if message["role"] == "assistant") + 1 :]

    def answer(self, call):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{self.calls}", "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{self.calls}_{bool(call)}", "type": "message", "role": "assistant", "model": "scripted"}
        return [
            {"type": "message_start", "message": message | {"content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]


class Codex(Host):
    name, settings = "codex", ".codex/hooks.json"

    def launch(self, url):
        (self.home / ".codex").mkdir(exist_ok=True)
        (self.home / ".codex/config.toml").write_text(f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            model_providers.scripted = {{ name = "Scripted", base_url = "{url}/v1", wire_api = "responses" }}
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.plugins = false
        """)
        [program] = MODULES.glob(f"@openai/codex-linux-{PROCESSOR}/vendor/*/bin/codex")
        # The flag stands for the person who trusts the hook once, in /hooks.
        return [program, "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", PROMPT], {}

    def shell(self, command):
        return "exec_command", {"cmd": command}

    def write(self, path, text):
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\n"

    def edit(self, path, old, new):
        return "apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"

    def told(self, request):
        items = request["input"]
        return items[max(at for at, item in enumerate(items) if item.get("type", "").endswith("_call")) + 1 :]

    def answer(self, call):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if call and isinstance(call[1], str):
            item = {"type": "custom_tool_call", "call_id": f"call_{self.calls}", "name": call[0], "input": call[1]}
        elif call:
            arguments = json.dumps(call[1])
            item = {"type": "function_call", "call_id": f"call_{self.calls}", "name": call[0], "arguments": arguments}
        response = {"id": f"resp_{self.calls}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


class Gemini(Host):
    name, settings = "gemini", ".gemini/settings.json"

    def __init__(self, home, project):
        super().__init__(home, project)
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"disableLoopDetection": True},
        }
        (home / ".gemini").mkdir()
        (home / self.settings).write_text(json.dumps(settings))

    def launch(self, url):
        program = MODULES / "@google/gemini-cli/bundle/gemini.js"
        return ["node", program, "--yolo", "--model", "gemini-2.5-flash", "--prompt", PROMPT], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def shell(self, command):
        return "run_shell_command", {"command": command, "description": f"Step {self.calls}"}

    def write(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}

    def edit(self, path, old, new):
        return "replace", {"file_path": str(path), "instruction": "Reword", "old_string": old, "new_string": new}

    def told(self, request):
        return request["contents"][-1]

    def answer(self, call):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done."}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


HOSTS = {host.name: host for host in (ClaudeCode, Codex, Gemini)}
