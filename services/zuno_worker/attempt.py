"""One HTTP exchange with a provider, under its timers. It ends in a `Result`, and never raises
for anything that the provider or the network did."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import closing

from aiohttp import ClientResponse

from zuno_net.faults import NetworkError
from zuno_net.pool import Destination, Pool, read_some
from zuno_proto.errors import Failure, FailureKind
from zuno_proto.stream import Delta, Event, Failed, Finish, Metered, PartEnd
from zuno_wire.failures import http_failure, request_id
from zuno_worker.pacing import Pace, Pacer
from zuno_worker.receiver import Receiver, Result
from zuno_worker.timers import Limits, Watchdog
from zuno_worker.upstream import Upstream

MAX_STREAM_BYTES = 256 * 2**20
MAX_WHOLE_BYTES = 32 * 2**20
MAX_ERROR_BYTES = 256 * 2**10
LINGER_SECONDS = 1.0


class Attempt:
    _watchdog: Watchdog

    def __init__(self, upstream: Upstream, to: Destination, result: Result, began: float) -> None:
        self._upstream = upstream
        self._to = to
        self._result = result
        self._began = began
        self._scope = asyncio.timeout(None)
        self._response: ClientResponse | None = None
        self._cut: Failure | None = None  # why the body ended before the provider ended it

    async def run(
        self,
        pool: Pool,
        pacer: Pacer,
        headers: Mapping[str, str],
        body: bytes,
        deadline: float,
        receiver: Receiver | None,
    ) -> None:
        """Stream the answer to `receiver`; without one, leave its whole body in the result."""
        result = self._result
        self._watchdog = Watchdog(self._limits, deadline, self._interrupt)
        finished = False
        try:
            response = await self._open(pool, headers, body)
            if response is None:
                return
            if not 200 <= response.status < 300:
                await self._read_error(response)
            elif receiver is None:
                result.body = await self._read_whole(response, MAX_WHOLE_BYTES)
                result.failure = self._cut
            else:
                await self._read_stream(response, pacer, receiver)
            if failure := result.failure:
                failure.status = response.status
                failure.request_id = failure.request_id or request_id(response.headers)
            finished = not (failure or self._cut)
        finally:
            self._watchdog.stop()
            self._release(finished)

    @property
    def _limits(self) -> Limits:
        return self._upstream.limits

    async def _open(
        self, pool: Pool, headers: Mapping[str, str], body: bytes
    ) -> ClientResponse | None:
        result = self._result
        try:
            async with self._scope:
                response = self._response = await pool.request("POST", self._to, headers, body)
        except TimeoutError:
            result.failure = self._limits.failure(self._watchdog.expired or "unknown")
        except NetworkError as error:
            kind = FailureKind.FATAL if error.lasting else FailureKind.TRANSIENT
            result.failure = Failure(kind=kind, phase="response_headers", reason=str(error))
        else:
            result.status, result.headers = response.status, response.headers
            if self._watchdog.expired:  # in the very turn of the loop that brought the headers
                self._interrupt()
            return response
        return None

    async def _read_stream(self, response: ClientResponse, pacer: Pacer, to: Receiver) -> None:
        decoder = to.decoder(self._upstream.route)
        with closing(Pace(pacer, response)) as pace:
            while chunk := await self._read(response, MAX_STREAM_BYTES):
                await to.receive(self._note(decoder.feed(chunk)))
                if decoder.done:
                    return
                if self._result.produced_output:
                    pace.after_output()
        # What cuts a stream after its answer is whole does no harm, and only the decoder knows.
        events = decoder.close()
        if self._cut and not (events and type(events[-1]) is Finish):
            events = [*(event for event in events if type(event) is Metered), Failed(self._cut)]
        await to.receive(self._note(events))

    def _note(self, events: list[Event]) -> list[Event]:
        result = self._result
        for event in events:
            if type(event) is Delta or type(event) is PartEnd:
                if not result.produced_output:
                    result.produced_output = True
                    result.first_token_ms = round((time.monotonic() - self._began) * 1000)
            elif type(event) is Metered:
                result.usage = event.usage
            elif type(event) is Failed:
                result.failure = event.failure
                return events[:-1]
        return events

    async def _read_error(self, response: ClientResponse) -> None:
        body = await self._read_whole(response, MAX_ERROR_BYTES)
        headers = {name.lower(): value for name, value in response.headers.items()}
        failure = self._result.failure = http_failure(response.status, headers, body, time.time())
        if self._cut:
            failure.phase = self._cut.phase
            failure.reason = f"Status {response.status}, and no whole body. {self._cut.reason}"
        self._result.body = self._upstream.redactor.body(body)

    async def _read_whole(self, response: ClientResponse, limit: int) -> bytes:
        """Empty unless it all came: a part could end in half a secret, which no search finds."""
        chunks = []
        while chunk := await self._read(response, limit):
            chunks.append(chunk)
        return b"" if self._cut else b"".join(chunks)

    async def _read(self, response: ClientResponse, limit: int) -> bytes:
        """Empty at the end of the body, or once `_cut` says why there is no more."""
        self._watchdog.reading()
        try:
            chunk = await read_some(response, self._to)
        except NetworkError as error:
            if phase := self._watchdog.expired:
                self._cut = self._limits.failure(phase)
            else:
                code = "upstream_stream_incomplete"
                self._cut = Failure(kind=FailureKind.STREAM, code=code, reason=str(error))
            return b""
        self._watchdog.busy()
        if response.content.total_bytes > limit:
            reason = f"The provider's answer is larger than the limit of {limit / 2**20:g} MB."
            self._cut = Failure(kind=FailureKind.PROTOCOL, reason=reason)
            return b""
        return chunk

    def _interrupt(self) -> None:
        if self._response is None:
            self._scope.reschedule(0)
        elif not self._response.content.is_eof():
            # This fails the next read. Cancelling the task could tear a frame that it is sending.
            self._response.close()

    def _release(self, finished: bool) -> None:
        response = self._response
        if response is None or response.closed:
            return
        if finished:
            # The body's own end is usually just behind the last event, and frees the connection
            # for the next request.
            asyncio.get_running_loop().call_later(LINGER_SECONDS, response.close)
        else:
            response.close()
