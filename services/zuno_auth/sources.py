"""Gathers what precedence decides on: the config's rules, the vault and ZUNO_AUTH_CONTENT."""

import os
from collections.abc import Mapping
from functools import cached_property

from zuno_auth import entries
from zuno_auth.entries import Held, OAuth
from zuno_auth.methods import OFFICIAL_OPENAI, Rules
from zuno_auth.precedence import OPENAI
from zuno_bus import Bus
from zuno_proto import config, vault
from zuno_proto.base import Empty
from zuno_proto.errors import Code, ZunoError
from zuno_proto.team import OWNER

INJECTED = "ZUNO_AUTH_CONTENT"
HIDDEN = f"{INJECTED} is set for the services, so requests use it and nothing in the vault."


class Sources:
    """Nothing is cached here. Workers cache the result, and must not be handed a stale one."""

    def __init__(self, bus: Bus, env: Mapping[str, str]) -> None:
        self.env = env
        self.injecting = bool(env.get(INJECTED, "").strip())
        self._bus = bus

    async def rules(self) -> Rules:
        reply = await self._bus.call(config.CREDENTIAL_RULES, Empty())
        return {OPENAI: OFFICIAL_OPENAI} | reply.providers

    async def rules_if_any(self) -> tuple[Rules, list[str]]:
        """For what must work while the config is broken. The list holds its error."""
        try:
            return await self.rules(), []
        except ZunoError as error:
            return {}, [error.message]

    async def in_effect(self, member: str) -> list[Held]:
        """What this member's requests can use."""
        if self.injecting:
            return self.injected_for(member)
        return await self.stored([member, vault.TEAM])

    async def stored(self, owners: list[str] | None) -> list[Held]:
        return (await self.located(owners))[0]

    async def located(self, owners: list[str] | None) -> tuple[list[Held], str]:
        reply = await self._bus.call(vault.READ, vault.Read(owners=owners))
        records = sorted(reply.records, key=lambda each: (each.slot.provider, each.slot.owner))
        return [_held(record) for record in records], reply.location

    def injected_for(self, member: str) -> list[Held]:
        """A ChatGPT login is never shared, so an injected one is the machine owner's alone."""
        everything = self.injected.values()
        return [each for each in everything if member == OWNER or not isinstance(each.entry, OAuth)]

    @cached_property
    def injected(self) -> dict[str, Held]:
        """A refresh replaces its entry here, and nowhere else."""
        if not self.injecting:
            return {}
        try:
            values = entries.parse_file(os.fsencode(self.env[INJECTED]), INJECTED)
        except ZunoError as error:
            raise ZunoError(Code.MISCONFIGURED, error.message) from None
        return {name: Held(name, "injected", entries.decode(v)) for name, v in values.items()}


def _held(record: vault.Record) -> Held:
    entry = None if record.secret is None else entries.decode(record.secret)
    if record.slot.owner == vault.TEAM:
        return Held(record.slot.provider, "team", entry, record)
    return Held(record.slot.provider, "personal", entry, record)
