"""Installs the peers, then measures inside a network namespace that has only loopback."""

import os
import socket
import subprocess
import sys
from importlib import import_module

import click
import uvloop

from bench import peers, report
from bench.rig import rig

SECTIONS = ("gateways", "pairs", "commands", "scale")


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--runs", default=3, type=click.IntRange(1), help="Of each measurement.")
@click.option("--docs", is_flag=True, help="Put the figures in docs/performance.md.")
@click.option("--inside", is_flag=True, hidden=True)
def main(sections, runs, docs, inside):
    """Measure these sections, or all of them."""
    if not inside:
        peers.install()
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        again = [sys.executable, "-m", "bench", "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", *as_root, *again])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise click.ClickException("The peers may run only where loopback is the only network.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for name in sections or SECTIONS:
        tables = uvloop.run(_measure(name, runs))
        print(report.text(name, tables), end="\n\n", flush=True)
        if docs:
            report.write_docs(name, tables)


async def _measure(name, runs):
    async with rig(runs) as ready:
        return await import_module(f"bench.{name}").measure(ready)


main()
