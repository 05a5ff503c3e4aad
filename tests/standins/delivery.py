"""Put a reply on the socket, with the delays, stalls and cuts that it asks for."""

import asyncio
from itertools import pairwise

from aiohttp import web


async def _stall(reply):
    while not (reply.resume and reply.resume.is_set()):
        await asyncio.sleep(0.01)


async def begin(reply):
    await asyncio.sleep(reply.header_delay)
    if reply.hold:
        await _stall(reply)


def pieces(body, reply, size=None):
    """A body as (bytes, weight) frames that break wherever the reply is to be interrupted."""
    marks = {reply.stall_after, reply.cut_after, reply.end_after, len(body)} - {None}
    marks = sorted(marks.union(range(0, len(body), size or len(body) or 1)))
    spans = [body[start:end] for start, end in pairwise(marks)]
    return [(span, len(span)) for span in spans if span]


def _position(frames, after):
    """The index of the first frame that is not sent once `after` of the weight has been."""
    if after is None:
        return None
    weighty = [index for index, (_, weight) in enumerate(frames) if weight]
    if not weighty:
        return 0
    if after == 0:
        return weighty[0]
    for index in weighty:
        after -= frames[index][1]
        if after <= 0:
            break
    return index + 1


async def stream(http, reply, status, headers, frames, failure=b""):
    """Send (bytes, weight) frames; the reply's `*_after` fields count the weights."""
    end_after = float("inf") if failure and reply.end_after is None else reply.end_after
    stall, cut, end = (
        _position(frames, n) for n in (reply.stall_after, reply.cut_after, end_after)
    )
    response = web.StreamResponse(status=status, headers=headers)
    await response.prepare(http)
    for index, (data, weight) in enumerate([*frames, (b"", 0)]):
        if index == stall:
            await _stall(reply)
        if index == cut:
            # The peer gets time to read what was sent, since a client that learns of both at once
            # may report only the broken connection.
            await asyncio.sleep(0.05)
            http.transport.close()
            return response
        if index == end:
            break
        if weight and reply.delay:
            await asyncio.sleep(reply.delay)
        await response.write(data)
    await response.write_eof(failure)
    return response
