"""`zuno vault`."""

import click

from zuno_cli.connection import asynchronous, connect
from zuno_cli.output import note, say
from zuno_proto import auth
from zuno_proto.base import Empty


@click.group()
def vault() -> None:
    """Rotate the vault's key."""


@vault.command("rotate-key")
@asynchronous
async def rotate_key() -> None:
    """Seal every credential under a new key. Safe while serving, and if interrupted."""
    async with connect() as zuno:
        rotated = await zuno.bus.call(auth.ROTATE_KEY, Empty())
    say(f"The vault's key is now {rotated.key_id}. Credentials resealed: {rotated.credentials}.")
    if rotated.damaged:
        note(f"Damaged, and left alone: {rotated.damaged}. See `zuno auth list --all`.")
    note(
        f"Back up {rotated.key_source} again. "
        "The earlier keys stay in it, and open only earlier backups."
    )
