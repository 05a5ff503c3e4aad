"""An alias moves on only after a retryable failure that came before any output."""

import pytest

from tests.standins import Answer, Fault
from tests.team.gate import NANOS


@pytest.mark.parametrize("stream", [False, True])
async def test_a_retryable_failure_falls_back_and_leaves_one_row(gate, stream):
    ana = await gate.member(models=["best"])
    failures = [Fault(503), Fault(429), Answer("a", end_after=0, error=Fault(503))]
    for failure in failures:
        gate.provider.script(failure, Answer("rescued"))
        answer = await ana.ask("best", stream=stream)
        assert answer.status_code == 200 and "rescued" in answer.text and "error" not in answer.text
    assert gate.reached == ["p", "q"] * 3
    for row in await gate.rows(3):
        assert (row.model, row.alias, row.status) == ("q/m", "best", "ok")
        assert (row.attempts, row.cost_nanos) == (2, NANOS)


async def test_a_final_failure_or_one_after_output_never_falls_back(gate):
    ana = await gate.member()
    for failure in (
        Fault(401),
        Fault(400, code="invalid_encrypted_content"),
        Fault(400, code="context_length_exceeded"),
        Answer("a b c", cut_after=2),
    ):
        gate.provider.script(failure)
        assert "error" in (await ana.ask("best", stream=True)).text
    assert gate.reached == ["p"] * 4
    rows = await gate.rows(4)
    assert {(row.model, row.status) for row in rows} == {("p/m", "failed")}
    assert [row.error for row in rows][::2] == ["auth", "context_limit"]


async def test_when_every_model_fails_the_client_gets_the_last_failure(gate):
    ana = await gate.member()
    gate.provider.script(Fault(503, message="first"), Fault(503, message="second"))
    assert "second" in (await ana.ask("best")).text
    [row] = await gate.rows(1)
    assert (row.status, row.error, row.attempts) == ("failed", "transient", 2)


async def test_a_conversation_stays_with_its_fallback_on_every_replica(gate):
    ana, bob = await gate.member(), await gate.member("bob")
    gate.provider.script(Fault(503))
    for _ in range(12):
        await ana.ask("best", {"session-id": "one"})
    await ana.ask("best", {"session-id": "two"})
    await bob.ask("best", {"session-id": "one"})
    assert gate.reached == ["p", *["q"] * 12, "p", "p"]

    gate.provider.script(Fault(503))
    for _ in range(3):
        await ana.ask("best", {"session-id": "one"})
    assert gate.reached[15:] == ["q", "p", "p", "p"]
