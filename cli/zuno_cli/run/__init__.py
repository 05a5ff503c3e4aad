"""`zuno run`: one turn. `zuno session` reads its arguments and follows a turn in the same way."""

from zuno_cli.run.command import run

__all__ = ["run"]
