"""`zuno debug`."""

import os

import click

from zuno_cli.connection import asynchronous, connect
from zuno_cli.output import json_option, note, say, say_json
from zuno_proto import config
from zuno_proto.base import Empty
from zuno_proto.errors import Code, ZunoError
from zuno_proto.settings import Paths


@click.group()
def debug() -> None:
    """Show the merged config, or where the files are."""


@debug.command("config")
@json_option
@asynchronous
async def show_config(as_json: bool) -> None:
    """Print the config in force as JSON: every layer merged, with secrets masked."""
    async with connect() as zuno:
        view = await zuno.bus.call(config.SHOW, Empty())
    say_json(view.effective)
    if zuno.remote:
        note(f"This is the config of the server at {zuno.url}.")
        for name in filter(os.environ.get, ("ZUNO_CONFIG", "ZUNO_CONFIG_CONTENT")):
            note(f"{name} in this shell does not reach it.")
    if not view.sources:
        note(f"There is no {view.path} yet.")
    for warning in view.warnings:
        note(f"Warning: {warning}")
    if view.fault:
        raise ZunoError(
            Code.MISCONFIGURED, f"{view.fault} The last good config, above, is in force."
        )


@debug.command()
@json_option
def paths(as_json: bool) -> None:
    """Print where this machine's files are."""
    found = Paths.of(os.environ)
    commented = found.config / "zuno.jsonc"
    places = {
        "config": found.config,
        "config_file": commented if commented.exists() else found.config / "zuno.json",
        "vault_key": os.environ.get("ZUNO_VAULT_KEY_FILE") or found.vault_key,
        "data": found.data,
        "store": found.store,
        "cache": found.cache,
    }
    if as_json:
        say_json(places)
        return
    for name, path in places.items():
        say(f"{name:<13}{path}")
