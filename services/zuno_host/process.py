"""A long-running process: its event loop, its limits and its signals."""

import asyncio
import ctypes
import gc
import resource
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

OPEN_FILES = 65_536
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
SPARE_BYTES = 16 * 2**20
TRIM_SECONDS = 10


def run_until_signalled(main: Coroutine[Any, Any, None]) -> None:
    """The first signal cancels `main`, which then stops in order. Later ones are ignored."""
    # Every stream holds a socket, and the usual soft limit is 256 or 1024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    uvloop.run(_cancel_on_signal(main))


def settle() -> None:
    """Call once started: the collector need never walk the imported modules again."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    # glibc gives a large body's pages back at once, and faults them in again for the next.
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt") and hasattr(libc, "malloc_trim"):
        libc.mallopt(M_TRIM_THRESHOLD, SPARE_BYTES)
        libc.mallopt(M_MMAP_THRESHOLD, SPARE_BYTES // 4)
        _keep_trimming(libc)


def _keep_trimming(libc: ctypes.CDLL) -> None:
    """Now and then, give back every free page, so that a burst's memory does not stay."""
    libc.malloc_trim(ctypes.c_size_t(0))
    asyncio.get_running_loop().call_later(TRIM_SECONDS, _keep_trimming, libc)


async def _cancel_on_signal(main: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(main)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: task.cancelling() or task.cancel()
        )
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
