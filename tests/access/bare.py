"""A plain NATS client with someone's credentials, which asks the server what it allows."""

import re
from contextlib import asynccontextmanager

import nats

from tests.access.rules import SERVICES
from zuno_bus import keys

VIOLATION = re.compile(r'permissions violation for (?:publish|subscription) to "([^"]+)"', re.I)


class Bare:
    def __init__(self, connection, errors):
        self.connection = connection
        self._errors = errors

    async def may_publish(self, subjects):
        for subject in subjects:
            await self.connection.publish(subject, b"{}")
        return await self._unrefused(subjects)

    async def may_hear(self, subjects):
        for subject in subjects:
            await (await self.connection.subscribe(subject)).unsubscribe()
        return await self._unrefused(subjects)

    async def settle(self):
        # nats-py writes its PING ahead of buffered commands, so only the second is a barrier.
        await self.connection.flush()
        await self.connection.flush()

    async def _unrefused(self, subjects):
        await self.settle()
        assert self.connection.is_connected, self._errors
        refused = {VIOLATION.search(error)[1].lower() for error in self._errors}
        self._errors.clear()
        return {subject for subject in subjects if subject.lower() not in refused}


@asynccontextmanager
async def bare(server, credentials, jwt=None):
    errors = []

    async def note(error):
        errors.append(str(error))

    connection = await nats.connect(
        server.address.url,
        user_jwt_cb=(jwt or credentials.jwt).encode,
        signature_cb=lambda nonce: keys.sign(credentials.seed, nonce.encode()),
        error_cb=note,
        allow_reconnect=False,
    )
    try:
        yield Bare(connection, errors)
    finally:
        await connection.close()


def credentials_of(server, name):
    """A service's, or those of the member token with this id."""
    if name in SERVICES:
        return server.authority.service_credentials(name)
    return keys.member_credentials(server.authority.member_signer, name, None)
