"""`zuno status`."""

import os

import click

from zuno_cli.connection import asynchronous, connect, local_server
from zuno_cli.output import json_option, say, say_json
from zuno_proto import team
from zuno_proto.base import Empty
from zuno_proto.errors import ZunoError
from zuno_proto.settings import Paths
from zuno_proto.subjects import SERVICES

MODES = {
    "solo": "solo: the services run inside each command",
    "local": "this machine's `zuno serve`",
    "team": "connected to a team's server",
}


@click.command()
@json_option
@asynchronous
async def status(as_json: bool) -> None:
    """Say which server or store is in use. Fails if a service is down."""
    facts: dict[str, object] = {}
    replicas: dict[str, int] = {}
    async with connect() as zuno:
        facts["mode"] = zuno.mode
        if zuno.mode == "solo":
            from zuno_host import store

            facts["store"] = store.describe(os.environ, store.chosen(os.environ))
        else:
            facts["url"] = zuno.url
            if zuno.mode == "local" and (server := await local_server(Paths.of(os.environ))):
                facts |= {"store": server.store, "split": server.split, "pid": server.pid}
            try:
                me = await zuno.bus.call(team.ME, Empty())
                facts |= {"member": me.name, "admin": me.admin}
                if me.admin:
                    health = await zuno.bus.call(team.SERVICES_HEALTH, Empty())
                    ready = [each.service for each in health.data if each.ready]
                    replicas = {service: ready.count(service) for service in SERVICES}
            except ZunoError as error:
                facts["error"] = error.message
    if as_json:
        say_json(facts | ({"replicas": replicas} if replicas else {}))
    else:
        _print(facts, replicas)
    if "error" in facts or not all(replicas.values()):
        raise click.exceptions.Exit(1)


def _print(facts: dict[str, object], replicas: dict[str, int]) -> None:
    lines = facts | {"mode": MODES[str(facts["mode"])]}
    if replicas:
        lines["replicas"] = ", ".join(f"{name} {n or 'DOWN'}" for name, n in replicas.items())
    for name, value in lines.items():
        say(f"{name:<9} {('yes' if value else 'no') if isinstance(value, bool) else value}")
    if facts["mode"] != "solo":
        say("Provider keys and proxy variables come from the server, not from this shell.")
