"""`make demo`: every service on NATS in a scratch folder, a login, and a short conversation."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

ZUNO = str(Path(sys.executable).with_name("zuno"))
# A small, cheap model of each provider whose key may be in the environment.
KNOWN_KEYS = {
    "OPENAI_API_KEY": "openai/gpt-5-mini",
    "ANTHROPIC_API_KEY": "anthropic/claude-haiku-4-5",
    "GEMINI_API_KEY": "google/gemini-flash-latest",
    "OPENROUTER_API_KEY": "openrouter/openai/gpt-5-mini",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-chat",
}
Env = dict[str, str]


def choose_provider(stack: ExitStack, env: Env) -> tuple[dict[str, Any], str]:
    """The config and the key. The key leaves the environment, so that the vault must supply it."""
    for variable, model in KNOWN_KEYS.items():
        if key := env.pop(variable, ""):
            model = env.get("ZUNO_DEMO_MODEL", model)
            print(f"Using your {variable} with {model}. ZUNO_DEMO_MODEL picks another model.")
            return {"model": model, "provider": {model.partition("/")[0]: {}}}, key

    from tests.standins import Answer, Provider

    print(f"None of {', '.join(KNOWN_KEYS)} is set.")
    print("Using a local stand-in, which speaks OpenAI's protocol but is not a model.")
    provider = stack.enter_context(Provider())
    provider.respond = lambda request: Answer(
        f"I am the stand-in. You said: {request.text} "
        f"You sent back {len(request.seals)} of my sealed thoughts, and I checked each one.",
        reasoning="Repeat the question.",
        delay=0.03,
    )
    env |= {"ZUNO_DISABLE_MODELS_FETCH": "1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    block = provider.block("openai", "responses", reasoningReplay="encrypted")
    return {"model": "standin/m", "provider": {"standin": block}}, "test-key"


@contextmanager
def serving(env: Env, folder: Path) -> Iterator[None]:
    print("\n$ zuno serve --split &", flush=True)
    command = [ZUNO, "serve", "--split", "--port=0", "--bus-port=0", "--log-level=warning"]
    with subprocess.Popen(command, env=env) as server:
        try:
            while not (folder / "zuno/server.json").exists():
                if server.poll() is not None:
                    sys.exit("The server did not start.")
                time.sleep(0.1)
            time.sleep(0.1)
            yield
        finally:
            server.terminate()


def zuno(env: Env, *args: str, key: str = "") -> None:
    print(f"\n$ {'printf %s $KEY | ' if key else ''}zuno {shlex.join(args)}", flush=True)
    if subprocess.run([ZUNO, *args], env=env, input=key, text=True).returncode:
        sys.exit("The demo stopped there.")


def main() -> None:
    env = {k: v for k, v in os.environ.items() if k == "ZUNO_DEMO_MODEL" or "ZUNO_" not in k}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="zuno-demo-")))
        env |= {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "DATA", "CACHE")}
        config, key = choose_provider(stack, env)
        env["ZUNO_CONFIG_CONTENT"] = json.dumps(config)
        stack.enter_context(serving(env, folder / "DATA"))
        zuno(env, "auth", "login", *config["provider"], "--team", key=key)
        zuno(env, "run", "Name one moon of Jupiter.")
        zuno(env, "run", "--continue", "And who discovered it?")
        zuno(env, "session", "list")
        zuno(env, "usage")
    print("\nThe services have stopped and the scratch folder is gone.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
