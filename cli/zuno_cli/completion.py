"""`zuno completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script. Load it from the shell's start-up file:

    \b
      eval "$(zuno completion bash)"
      eval "$(zuno completion zsh)"
      zuno completion fish | source
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(ctx.find_root().command, {}, "zuno", "_ZUNO_COMPLETE").source())
