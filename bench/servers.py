"""A server under test, with everything that it starts, and what those processes cost."""

import asyncio
import os
import signal
import subprocess
import time
from contextlib import suppress

import aiohttp
import psutil

from tests.harness import free_port

START_SECONDS = 180
SETTLE_SECONDS = 0.3  # work that follows an answer, such as storing its usage, is charged too


class Server:
    name = ""
    ready_path = "/"

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self._process = None
        folder.mkdir(parents=True, exist_ok=True)

    def command(self):
        raise NotImplementedError

    async def start(self):
        """The seconds until it was ready."""
        command, log = list(map(str, self.command())), self.folder / "output.log"
        began = time.monotonic()
        with log.open("w") as output:
            self._process = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        async with aiohttp.ClientSession() as http, asyncio.timeout(START_SECONDS):
            while not await self.is_ready(http):
                assert self._process.poll() is None, f"{self.name} ended:\n{log.read_text()}"
                await asyncio.sleep(0.02)
        return time.monotonic() - began

    async def is_ready(self, http):
        with suppress(aiohttp.ClientError):
            async with http.get(self.url + self.ready_path) as response:
                return response.status == 200
        return False

    def stop(self):
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(30)
            self._process.kill()
            self._process.wait()

    def processes(self):
        parent = psutil.Process(self._process.pid)
        return [parent, *parent.children(recursive=True)]

    def pss_mb(self):
        return sum(process.memory_full_info().pss for process in self.processes()) / 1e6

    async def cpu_ms(self, work):
        """Its CPU while `work` ran, user and system, in every thread, and what `work` gave."""
        processes = self.processes()
        before = sum(map(cpu_seconds, processes))
        result = await work
        await asyncio.sleep(SETTLE_SECONDS)
        spent = sum(map(cpu_seconds, processes)) - before
        assert set(self.processes()) == set(processes), f"{self.name}'s processes changed."
        return spent * 1000, result


def cpu_seconds(process):
    # This is clock_getcpuclockid(3), which Python lacks. /proc counts only in steps of 10 ms.
    return time.clock_gettime(~process.pid << 3 | 2)
