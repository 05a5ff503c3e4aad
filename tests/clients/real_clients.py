"""The real Codex CLI and opencode, each doing a task with tools through `zuno serve`.

    python -m tests.clients.real_clients [PART OF A TASK'S NAME]

It installs both from npm into `.scratch/`, then runs itself again in a network namespace that has
only loopback. The model is the strict stand-in, and the settings are `zuno connect --print`'s.
"""

import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.clients.gateway import OUTBOUND, configuration
from tests.harness import Home, Served
from tests.standins import Answer, Provider

PACKAGES = ("@openai/codex@0.177.4", "opencode-ai@1.19.5")
MODULES = Path(__file__).resolve().parents[2] / ".scratch" / "clients" / "node_modules"
INSIDE = "ZUNO_REAL_CLIENTS_INSIDE"
PROMPT = "Copy the word in word.txt to copy.txt, and tell me the word."
COPY = "cp word.txt copy.txt && cat copy.txt"
# Codex chooses its tools by the model's name: functions, a custom patch tool, or namespaces.
CODEX_MODELS = ("m", "gpt-5.5", "gpt-6.3-astra")
OPENCODE_PACKAGES = {
    "responses": "@ai-sdk/openai",
    "chat": "@ai-sdk/openai-compatible",
    "messages": "@ai-sdk/anthropic",
}


@dataclass
class Task:
    tool: str
    inbound: str
    outbound: str
    model: str = "m"

    def __str__(self):
        return f"{self.tool} on {self.inbound} -> {self.outbound}/{self.model}"

    def calls(self, word):
        if self.tool == "opencode":
            shell = {"command": COPY, "description": "Copy the word"}
            return [("bash", shell), ("read", {"filePath": "word.txt"})]
        if self.model == "m":
            return [("exec_command", {"cmd": COPY}), ("exec_command", {"cmd": "ls"})]
        if self.model == "gpt-5.5":
            patch = f"*** Begin Patch\n*** Add File: copy.txt\n+{word}\n*** End Patch\n"
            text = patch if self.outbound == "responses" else {"input": patch}
            return [("apply_patch", text), ("exec_command", {"cmd": "cat word.txt"})]
        script = f"text(await tools.exec_command({json.dumps({'cmd': COPY})}))"
        return [("functions__exec", {"input": script})]


TASKS = [
    *(Task("codex", "responses", outbound) for outbound in OUTBOUND),
    *(Task("codex", "responses", outbound, "gpt-5.5") for outbound in ("responses", "messages")),
    Task("codex", "responses", "gemini", "gpt-6.3-astra"),
    *(Task("opencode", wire, wire) for wire in OPENCODE_PACKAGES),
    Task("opencode", "responses", "messages"),
    Task("opencode", "chat", "gemini"),
    Task("opencode", "chat", "converse"),
    Task("opencode", "messages", "responses"),
]


def codex(settings, _task, user):
    quiet = "check_for_update_on_startup = false\nanalytics.enabled = false\n"
    (user / ".codex").mkdir()
    (user / ".codex" / "config.toml").write_text(quiet + settings)
    # The commands are this file's own, so the run need not depend on Codex's sandbox.
    options = ["--skip-git-repo-check", "--sandbox", "danger-full-access"]
    return [MODULES / ".bin" / "codex", "exec", *options, PROMPT], {}


def opencode(settings, task, user):
    config = json.loads(settings) | {"autoupdate": False, "share": "disabled"}
    config["provider"]["zuno"]["npm"] = OPENCODE_PACKAGES[task.inbound]
    (user / "opencode.json").write_text(json.dumps(config))
    env = {"OPENCODE_CONFIG": str(user / "opencode.json"), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    return [
        min(MODULES.glob("opencode-linux-*/bin/opencode"), key=str),
        "run",
        "--pure",
        PROMPT,
    ], env


def perform(task, home, token, provider):
    """What went wrong, or None."""
    user = Path(tempfile.mkdtemp(dir=home.root.parent))
    project, word = user / "project", secrets.token_hex(6)
    project.mkdir()
    (project / "word.txt").write_text(word)
    steps = []

    def respond(request):
        if not (request.body.get("tools") or "toolConfig" in request.body):
            return Answer("A title")
        steps.append(request)
        if len(steps) == 1:
            return Answer("On it.", reasoning="Copy it, then look.", calls=task.calls(word))
        seen = re.search(word, request.raw.decode())
        return Answer(f"The word is {seen and seen[0]}.", reasoning="I have seen it.")

    provider.requests.clear()
    provider.respond = respond
    provider.arguments_by_value = task.tool == "opencode"
    model = f"{task.outbound}/{task.model}"
    settings = home.zuno("connect", "--print", task.tool, "--model", model).stdout
    command, env = {"codex": codex, "opencode": opencode}[task.tool](settings, task, user)
    env |= {"HOME": str(user), "PATH": os.environ["PATH"], "ZUNO_TOKEN": token}
    done = subprocess.run(
        command, cwd=project, env=env, input="", capture_output=True, text=True, timeout=300
    )
    copy = project / "copy.txt"
    checks = {
        f"the provider refused a request: {provider.refusals}": not provider.refusals,
        f"it exited with {done.returncode}": done.returncode == 0,
        f"it took {len(steps)} steps, not 2": len(steps) == 2,
        "the tool did not run": copy.exists() and copy.read_text().strip() == word,
        "the answer was not shown": f"The word is {word}." in done.stdout,
        "a seal was lost": steps and steps[0].issued and steps[-1].seals == steps[0].issued,
    }
    fault = next((fault for fault, held in checks.items() if not held), None)
    return fault and f"{fault}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"


def inside(wanted):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    tasks = [task for task in TASKS if wanted in str(task)]
    failed = 0
    with tempfile.TemporaryDirectory() as root, Provider() as provider:
        home, config = Home(Path(root) / "server"), configuration(provider)
        for block in config["provider"].values():
            block["models"] = dict.fromkeys(CODEX_MODELS, block["models"]["m"])
        home.configure(config)
        server = Served(home)
        try:
            home.zuno("team", "add", "ana")
            token = home.zuno("team", "token", "ana").stdout.strip()
            for task in tasks:
                fault = perform(task, home, token, provider)
                failed += bool(fault)
                print(f"FAILED  {task}: {fault}" if fault else f"ok      {task}", flush=True)
        finally:
            server.stop()
    print(f"{len(tasks) - failed} of {len(tasks)} tasks were finished.")
    return 1 if failed or not tasks else 0


def main():
    if INSIDE in os.environ:
        return inside(" ".join(sys.argv[1:]))
    quiet = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
    subprocess.run(["npm", "install", "--prefix", MODULES.parent, *quiet, *PACKAGES], check=True)
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    again = [sys.executable, "-m", __spec__.name, *sys.argv[1:]]
    env = os.environ | {INSIDE: "1", "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    return subprocess.run([*unshare, *again], env=env).returncode


if __name__ == "__main__":
    sys.exit(main())
