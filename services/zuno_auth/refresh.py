"""Keeps ChatGPT logins fresh, spending each single-use refresh token exactly once.

Within a replica, the callers of one login share one task, which outlives them. Between replicas,
the vault's lease on that version of the record covers the exchange and the write. New tokens are
used only after they have been read back from the vault.
"""

import asyncio
import logging
import time
from dataclasses import replace

from zuno_auth import entries
from zuno_auth.entries import Held, OAuth
from zuno_auth.issuer import REQUEST_SECONDS, Issuer, Refused
from zuno_auth.sources import INJECTED, Sources
from zuno_bus import Bus
from zuno_proto import auth, vault
from zuno_proto.base import Empty, new_id, now_ms
from zuno_proto.errors import Code, ZunoError

log = logging.getLogger(__name__)

EARLY_MS = 60_000
LEASE_SECONDS = 2 * REQUEST_SECONDS
POLL_SECONDS = 0.1
STORE_SECONDS = 3600


def is_due(login: OAuth) -> bool:
    return login.expires - EARLY_MS <= now_ms()


def ended(reason: str) -> ZunoError:
    message = f"Your ChatGPT login has ended ({reason}). Log in again: `zuno auth login openai`."
    return ZunoError(Code.MISCONFIGURED, message)


class Refresher:
    def __init__(self, bus: Bus, sources: Sources) -> None:
        self._bus = bus
        self._sources = sources
        self._running: dict[object, asyncio.Task[None]] = {}

    async def renew(self, held: Held, login: OAuth, issuer: Issuer) -> None:
        """Return once `held` has been replaced, by whomever. The caller then looks again."""
        key = held.record.version if held.record else login.refresh
        task = self._running.get(key)
        if task is None:
            if held.record:
                work = self._renew_stored(held.record, login, issuer)
            else:
                work = self._renew_injected(held, login, issuer)
            task = self._running[key] = asyncio.create_task(work)
            task.add_done_callback(
                lambda done: self._running.pop(key).cancelled() or done.exception()
            )
        await asyncio.shield(task)

    async def finish(self) -> None:
        """An exchange under way may hold the only copy of a login."""
        if running := list(self._running.values()):
            await asyncio.wait(running, timeout=LEASE_SECONDS)
            for task in running:
                task.cancel()

    async def _renew_injected(self, held: Held, login: OAuth, issuer: Issuer) -> None:
        renewed = await _exchange(login, issuer)
        self._sources.injected[held.provider] = replace(held, entry=renewed)
        if renewed.refresh != login.refresh:
            log.warning(
                "The ChatGPT login in %s was refreshed in memory only. The refresh token in the "
                "variable is now spent: replace it before the next start.",
                INJECTED,
            )

    async def _renew_stored(self, record: vault.Record, login: OAuth, issuer: Issuer) -> None:
        slot, lease = record.slot, new_id("lease")
        claim = vault.Claim(slot=slot, version=record.version, lease=lease, seconds=LEASE_SECONDS)
        while not (await self._bus.call(vault.CLAIM, claim)).done:
            stored = await self._sources.stored([slot.owner])
            if not any(each.record and each.record.version == record.version for each in stored):
                return
            await asyncio.sleep(POLL_SECONDS)
        try:
            renewed = await _exchange(login, issuer)
        except ZunoError:
            await self._bus.call(vault.SETTLE, vault.Settle(slot=slot, lease=lease))
            raise
        await self._store(vault.Settle(slot=slot, lease=lease, secret=entries.encode(renewed)))
        self._bus.publish(auth.CHANGED, Empty())

    async def _store(self, settle: vault.Settle) -> None:
        """The old token is spent, so wait out a vault that is restarting."""
        deadline = time.monotonic() + STORE_SECONDS
        while True:
            try:
                await self._bus.call(vault.SETTLE, settle)
                return
            except ZunoError as error:
                if time.monotonic() > deadline:
                    raise
                log.warning("A refreshed login is waiting to be stored. %s", error.message)
                await asyncio.sleep(1)


async def _exchange(login: OAuth, issuer: Issuer) -> OAuth:
    """A refusal for good is remembered in the entry, so the issuer is not asked again."""
    try:
        return await issuer.refresh(login)
    except Refused as refusal:
        if refusal.for_good:
            return login.model_copy(update={"refused": refusal.reason})
        raise ended(refusal.reason) from None
