"""Starts and stops the other services. It is the only package that imports them.

A service is a module `zuno_NAME.service` with an async context manager `run(bus, settings)`. It
registers its handlers on entry, and needs no other service in order to start. The host then starts
the bus. At the end the host drains the bus before it leaves the context, where the service can
still call the services that stop after it.
"""
