"""`zuno providers`, also called `zuno auth`: logging in and out, and listing credentials."""

from zuno_cli.providers.commands import providers

__all__ = ["providers"]
