"""`zuno models`."""

import click

from zuno_cli.connection import asynchronous, connect
from zuno_cli.output import json_option, note, say, say_json
from zuno_proto import config


@click.command()
@click.argument("provider", required=False)
@click.option(
    "--verbose", is_flag=True, help="Follow each model with its route, limits and prices."
)
@click.option("--refresh", is_flag=True, help="Download the model catalog first.")
@json_option
@asynchronous
async def models(provider: str | None, verbose: bool, refresh: bool, as_json: bool) -> None:
    """List the models and aliases that you can use, or those of one PROVIDER."""
    name = provider and provider[:200].encode(errors="replace").decode()
    async with connect() as zuno:
        found = await zuno.bus.call(
            config.MODELS, config.ModelsQuery(provider=name, refresh=refresh)
        )
    for line in found.notes:
        note(line)
    if as_json:
        say_json(found.model_dump(exclude={"notes"}))
        return
    for model in found.models:
        say(model.full_name)
        if verbose:
            say_json(model)
    for alias in found.aliases:
        say(alias.name)
        if verbose:
            say_json(alias)
    if not (found.providers or found.aliases):
        note(
            "There is no model that you may use. Ask an admin."
            if zuno.mode == "team"
            else "There are no models yet. Run `zuno auth login`, or check `zuno debug config`."
        )
