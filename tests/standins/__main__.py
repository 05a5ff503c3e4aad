"""Serve a stand-in provider on loopback until interrupted: `python -m tests.standins [PORT]`."""

import signal
import sys

from tests.standins import Answer, Provider

STOP = {signal.SIGINT, signal.SIGTERM}

signal.pthread_sigmask(signal.SIG_BLOCK, STOP)
with Provider(port=int(sys.argv[1]) if len(sys.argv) > 1 else 0) as provider:
    provider.respond = lambda request: Answer(f"echo: {request.text}", delay=0.02)
    print(provider.url, flush=True)
    signal.sigwait(STOP)
