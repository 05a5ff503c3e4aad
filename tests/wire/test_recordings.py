"""The decoders against real traffic."""

import random
from collections import defaultdict

import pytest

from tests.recordings import assert_expected, assert_failure, cases
from tests.wire.support import decode, joined, parts_of, route
from zuno_proto.conversation import Native, ToolCall
from zuno_proto.errors import FailureKind
from zuno_proto.stream import Delta, Failed
from zuno_wire.failures import http_failure

STREAMS = cases(where=lambda case: case.status == 200)
ANSWERS = cases(where=lambda case: "error" not in case.expect)


@pytest.mark.parametrize("case", STREAMS)
def test_a_stream_gives_what_is_expected_however_it_is_split(case):
    body, target = case.body, route(case.wire)
    whole = joined(decode(target, body))
    assert_expected(case, whole)
    assert joined(decode(target, *(body[i : i + 1] for i in range(len(body))))) == whole
    rng = random.Random(case.name)
    for _ in range(5):
        cuts = sorted(rng.sample(range(len(body)), rng.randint(1, 60)))
        reads = [body[a:b] for a, b in zip([0, *cuts], [*cuts, len(body)], strict=True)]
        assert joined(decode(target, *reads)) == whole


@pytest.mark.parametrize("case", ANSWERS)
def test_the_deltas_of_a_part_add_up_to_it(case):
    events = decode(route(case.wire), case.body)
    streamed = defaultdict(str)
    for event in events:
        if isinstance(event, Delta):
            streamed[event.index] += event.text
    for index, part in enumerate(parts_of(events)):
        if not isinstance(part, Native):
            assert streamed[index] == (part.arguments if isinstance(part, ToolCall) else part.text)


@pytest.mark.parametrize("case", ANSWERS)
def test_a_cut_stream_fails_as_retryable_or_has_the_whole_answer(case):
    body, target = case.body, route(case.wire)
    whole = parts_of(decode(target, body))
    rng = random.Random(case.name)
    for cut in [0, *rng.sample(range(len(body)), 25), *range(len(body) - 12, len(body))]:
        events = decode(target, body[:cut])
        if isinstance(events[-1], Failed):
            assert events[-1].failure.kind is FailureKind.STREAM, cut
        else:
            assert parts_of(events) == whole, cut


@pytest.mark.parametrize("case", cases(where=lambda case: case.status != 200))
def test_an_http_error_keeps_its_status_code_and_message(case):
    failure = http_failure(case.status, case.headers, case.body, now=0)
    assert_failure(case, failure)
    too_long = "context-length" in case.name or "too-long" in case.name
    by_status = {401: FailureKind.AUTH, 403: FailureKind.AUTH, 429: FailureKind.RATE_LIMIT}
    if too_long and case.status == 400:
        assert failure.kind is FailureKind.CONTEXT_LIMIT
    else:
        assert failure.kind is by_status.get(case.status, FailureKind.FATAL)
