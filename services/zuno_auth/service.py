"""The auth service on the bus."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from zuno_auth.changes import Changes
from zuno_auth.diagnosis import Doctor
from zuno_auth.logins import Logins
from zuno_auth.refresh import Refresher
from zuno_auth.reports import Reports
from zuno_auth.resolver import Resolver
from zuno_auth.sources import Sources
from zuno_bus import Bus
from zuno_proto import auth, config
from zuno_proto.base import Empty
from zuno_proto.settings import Settings


@asynccontextmanager
async def run(bus: Bus, settings: Settings) -> AsyncIterator[None]:
    sources, changes = Sources(bus, settings.env), Changes(bus)
    refresher = Refresher(bus, sources)
    resolver = Resolver(sources, refresher)
    # A machine that has served before may have a team, although this command runs alone.
    shared = not settings.solo or settings.paths.bus.exists()
    logins, reports = Logins(sources, changes, shared=shared), Reports(sources)

    bus.serve(auth.CREDENTIAL, resolver.credential)
    bus.serve(auth.HOLDINGS, resolver.holdings)
    bus.serve(auth.PROVIDERS, reports.providers)
    bus.serve(auth.METHODS, reports.methods)
    bus.serve(auth.KEY_VARIABLES, reports.key_variables)
    bus.serve(auth.LIST, reports.listing)
    bus.serve(auth.DIAGNOSE, Doctor(bus, sources, reports, shared=shared).diagnose)
    bus.serve(auth.LOGIN_KEY, logins.with_key)
    bus.serve(auth.LOGIN_URL, logins.with_url)
    bus.serve(auth.AUTHORIZE, logins.authorize)
    bus.serve(auth.LOGIN_BROWSER, logins.with_browser)
    bus.serve(auth.LOGIN_DEVICE, logins.with_device)
    bus.serve(auth.IMPORT, logins.import_file)
    bus.serve(auth.LOGOUT, logins.log_out)
    bus.serve(auth.ROTATE_KEY, lambda call, _: changes.rotate_key(call.member))
    bus.serve(auth.ERASE, lambda _, removed: changes.erase(removed.member_id))
    # An edit to `apiKey` or `env` changes credentials too.
    bus.listen(config.CHANGED, lambda _: bus.publish(auth.CHANGED, Empty()))
    try:
        yield
    finally:
        await refresher.finish()
